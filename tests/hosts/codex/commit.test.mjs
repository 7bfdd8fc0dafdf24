import { keepsCommitsApart } from "../lib/commits.mjs";
import { codex } from "./dialect.mjs";

keepsCommitsApart(codex, {
  free: { args: ["-s", "danger-full-access"] },
  barred: { "unasked, where its sandbox keeps git from one": {} },
  // The home folder and onepen's state lie in /tmp.
  sandboxed: { settings: "sandbox_workspace_write.exclude_slash_tmp=true" },
});
