import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Agent } from "../lib/agent.mjs";
import { LINES, keepsThePromises, otherServer, steps } from "../lib/promises.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { gemini } from "./dialect.mjs";

const policy = (scratch, rule) => scratch.write(`${scratch.home}/.gemini/policies/mine.toml`, `[[rule]]\npriority = 100\n${rule}\n`);

keepsThePromises({
  ...gemini,
  configure(scratch) {
    policy(scratch, 'toolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"');
    const [command, ...args] = otherServer(scratch);
    // It compacts only up to a user's message, which this hook stands in for when `again` exists.
    const again = `rm ${scratch.tmp}/again 2>/dev/null || exit 0; echo Go on. >&2; exit 2`;
    const hooks = { AfterAgent: [{ hooks: [{ type: "command", command: again }] }] };
    return { settings: { hooks, mcpServers: { other: { command, args } }, context: { includeDirectories: [scratch.tmp] } } };
  },
  otherTool: ["mcp_other_wipe", {}],
  allowOther: "mcp_other_*",
  scratchFile: (scratch) => path.join(scratch.tmp, "note.txt"),
  readOnly: { args: ["--approval-mode", "plan"] },
  settings: { ".gemini/settings.json": '{\n  // mine\n  "ui": { "hideTips": true }\n}\n' },
  async compact(agent, scratch) {
    scratch.write(`${scratch.tmp}/again`, "");
    await agent.say("Done.", { tokens: 900_000 });
    assert.match((await agent.request()).userText, /<state_snapshot>/);
  },
});

test("Gemini CLI's approvals and policies hold for onepen's tools", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES, "gen/b.txt": LINES, "c.txt": LINES, ".geminiignore": "*.key\n", ".gitignore": "local/\n" });
  const secrets = ["sub/my.key", "local/notes.txt", ".env", ".env.local"];
  for (const secret of secrets) scratch.write(secret, "hush\n");
  policy(scratch, `toolName = ["write_file", "replace"]\nargsPattern = '"file_path":"[^"]*gen/'\ndecision = "deny"`);
  const step = steps(t);

  await step("where edits are accepted, all land but those that a policy denies", async () => {
    const agent = await Agent.start(t, gemini, scratch, { args: ["--approval-mode", "auto_edit"] });
    assert.match(await agent.edit("gen/b.txt", "one", "ONE"), /PERMISSION_DENIED/);
    await agent.edit("a.txt", "one", "ONE");
    assert.deepEqual([scratch.read("gen/b.txt"), scratch.read("a.txt")], [LINES, LINES.replace("one", "ONE")]);
    for (const file_path of secrets) {
      assert.match(await agent.call("read_file", { file_path }), /is ignored|not in workspace/);
      assert.match(await agent.onepen("read", { file_path }), /PERMISSION_DENIED/);
    }
    assert.doesNotMatch((await agent.finish()).stderr, /Policy file/);
  });
  await step("the run has kept its conversation in the user's folder, and nothing of onepen's", async () => {
    const names = fs.readdirSync(`${scratch.home}/.gemini`, { recursive: true });
    assert(names.some((name) => name.includes("session-")), names.join(" "));
    assert.deepEqual(names.filter((name) => /(^|\/)onepen/.test(name)), []);
  });
  await step("where edits need approval and nobody can give it, none lands, and --policy holds", async () => {
    // A set-up that has been wiped since must not pass for a guard.
    await scratch.onepen("setup", "gemini");
    fs.rmSync(scratch.path(".gemini"), { recursive: true });
    const given = path.join(scratch.base, "given.toml");
    scratch.write(given, `[[rule]]\npriority = 100\ntoolName = "read_file"\nargsPattern = 'c\\.txt'\ndecision = "deny"\n`);
    const agent = await Agent.start(t, gemini, scratch, { args: ["--policy", given] });
    assert.match(await agent.onepen("read", { file_path: "c.txt" }), /PERMISSION_DENIED/);
    assert.match(await agent.onepen("read", { file_path: "a.txt" }), /seven/);
    await agent.onepen("edit", { file_path: "a.txt", old_string: "two", new_string: "TWO" });
    assert.doesNotMatch(scratch.read("a.txt"), /TWO/);
  });
});
