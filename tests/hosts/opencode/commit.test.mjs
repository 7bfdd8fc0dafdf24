import { keepsCommitsApart } from "../lib/commits.mjs";
import { opencode } from "./dialect.mjs";

keepsCommitsApart(opencode, {
  barred: { "past a rule on git commit": { settings: { permission: { bash: { "*": "allow", "git commit *": "deny" } } } } },
});
