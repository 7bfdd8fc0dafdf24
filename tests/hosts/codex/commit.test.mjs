import { keepsCommitsApart } from "../lib/commits.mjs";
import { codex } from "./dialect.mjs";

const free = { args: ["-s", "danger-full-access"] };

keepsCommitsApart(codex, {
  free,
  barred: {
    "unasked, where its sandbox keeps git from one": {},
    "past a rule on git commit"(scratch) {
      scratch.write(`${scratch.home}/.codex/rules/default.rules`, 'prefix_rule(pattern=["git", "commit"], decision="forbidden")\n');
      return free;
    },
  },
  // The home folder and onepen's state lie in /tmp.
  sandboxed: { settings: "sandbox_workspace_write.exclude_slash_tmp=true" },
});
