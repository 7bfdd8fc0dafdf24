import { keepsCommitsApart } from "../lib/commits.mjs";
import { claude } from "./dialect.mjs";

const accept = ["--permission-mode", "acceptEdits"];

keepsCommitsApart(claude, {
  barred: {
    "unasked, where only edits are accepted": { args: accept },
    "past a rule on git commit": { args: [...accept, "--allowedTools", "Bash", "--disallowedTools", "Bash(git commit:*)"] },
  },
  sandboxed: { args: [...accept, "--allowedTools", "Bash", "--settings", JSON.stringify({ sandbox: { enabled: true, failIfUnavailable: true } })] },
  commits: true,
});
