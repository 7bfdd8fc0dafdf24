import { keepsCommitsApart } from "../lib/commits.mjs";
import { gemini } from "./dialect.mjs";

function denyCommits(scratch) {
  const rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "git commit"\ndecision = "deny"\npriority = 100\n';
  scratch.write(`${scratch.home}/.gemini/policies/mine.toml`, rule);
}

keepsCommitsApart(gemini, {
  barred: {
    "unasked, where only edits are accepted": { args: ["--approval-mode", "auto_edit"] },
    "past a policy on git commit": denyCommits,
  },
});
