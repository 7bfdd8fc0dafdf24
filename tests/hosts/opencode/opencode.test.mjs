import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { Agent } from "../lib/agent.mjs";
import { Peer } from "../lib/peer.mjs";
import { LINES, keepsThePromises, otherServer, steps } from "../lib/promises.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { QUIET, opencode } from "./dialect.mjs";

keepsThePromises({
  ...opencode,
  configure: (scratch) => ({
    settings: {
      permission: { bash: { "touch *": "deny" }, external_directory: "allow" },
      mcp: { other: { type: "local", command: otherServer(scratch) } },
    },
  }),
  otherTool: ["other_wipe", {}],
  allowOther: "other_*",
  scratchFile: (scratch) => path.join(scratch.tmp, "note.txt"),
  readOnly: { args: ["--agent", "plan"] },
  settings: {},
  quiet: QUIET,
  // OpenCode puts these in any folder of its own.
  litter: [".gitignore", "package.json", "node_modules"].map((name) => `.opencode/${name}`),
  compact: (agent) => agent.call(...opencode.shell("true"), { tokens: 200_000 }),
});

test("OpenCode's permissions hold for onepen's tools, in a project that is also set up", async (t) => {
  const scratch = await Scratch.create(t, { ".env": "KEY=1\n", "a.txt": LINES, "gen/b.txt": LINES });
  await scratch.onepen("setup", "opencode");
  const agent = await Agent.start(t, opencode, scratch, { name: "ann", settings: { permission: { edit: { "gen/*": "deny" } } } });
  const step = steps(t);

  await step("a rule for a path denies that path alone", async () => {
    assert.equal(JSON.stringify((await agent.request()).body).match(/share this checkout through onepen/g).length, 1);
    assert.match(await agent.edit("gen/b.txt", "one", "ONE"), /PERMISSION_DENIED/);
    await agent.edit("a.txt", "one", "ONE");
    assert.deepEqual([scratch.read("gen/b.txt"), scratch.read("a.txt")], [LINES, LINES.replace("one", "ONE")]);
  });
  await step("a file that it would ask about is not shown", async () => {
    assert.match(await agent.onepen("read", { file_path: ".env" }), /PERMISSION_DENIED/);
  });
  await step("a message comes with the next turn, and an edit that needs approval asks for it", async () => {
    await agent.finish();
    await (await Peer.join(scratch, "bob")).ok("message", { to: "ann", text: "mind the gap" });
    const again = await Agent.start(t, opencode, scratch, { args: ["--continue"], settings: { permission: { edit: "ask" } } });
    assert.match((await again.request()).userText, /Message from bob.*\n> mind the gap/);
    await again.onepen("read", { file_path: "a.txt" });
    await again.begin(opencode.tool("edit"), { file_path: "a.txt", old_string: "two", new_string: "TWO" });
    assert.match((await again.process.done).stderr, /permission requested: onepen_edit/);
    assert.doesNotMatch(scratch.read("a.txt"), /TWO/);
  });
});
