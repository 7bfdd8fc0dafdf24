// A process of its own, in which the binary under test is the installed one.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Dsh, finish } from "../dsh/dsh.mjs";
import { Scratch } from "../lib/scratch.mjs";

test("an edit of dsh's lands through onepen", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": "one\n" });
  const agent = await Dsh.headless(t, scratch, { name: "ann" });
  await agent.ok("read", { file_path: "a.txt" });
  await agent.edit("a.txt", "one", "ONE");
  await finish(agent);
  const [change] = await scratch.log();
  assert.deepEqual([change.session, change.paths, scratch.read("a.txt")], ["ann", ["a.txt"], "ONE\n"]);
});
