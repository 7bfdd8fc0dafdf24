// A whole file may be replaced only by a model that has all of it before its eyes.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Scratch } from "../lib/scratch.mjs";
import { Dsh, finish, step } from "./dsh.mjs";
import { OLDEST } from "./model.mjs";

const lines = (count) => Array.from({ length: count }, (_, n) => `this is line number ${n}\n`).join("");

test("only a read that the model still has whole allows an overwrite", async (t) => {
  const files = { "long.txt": lines(3000), "same.txt": lines(3), "pruned.txt": lines(600), "kept.txt": lines(3), "compacted.txt": lines(3) };
  const scratch = await Scratch.create(t, files);
  const agent = await Dsh.headless(t, scratch);
  const overwrite = (file_path) => ["write", { file_path, content: "replaced\n" }];
  const refusesUntilRead = async (file_path) => {
    await agent.refused("READ_REQUIRED", ...overwrite(file_path));
    assert.equal(scratch.read(file_path), files[file_path]);
    await agent.ok("read", { file_path });
    await agent.ok(...overwrite(file_path));
  };

  await step(t, "a read in the same response does not, until the next one", async () => {
    const [, written] = await agent.calls([["read", { file_path: "same.txt" }], overwrite("same.txt")]);
    assert.match(written, /^Error: READ_REQUIRED: /);
    assert.equal(scratch.read("same.txt"), files["same.txt"]);
    await agent.ok(...overwrite("same.txt"));
  });

  await step(t, "a pruned read does not, and the reads beside it still do", async () => {
    await agent.calls([["read", { file_path: "pruned.txt" }], ["read", { file_path: "kept.txt" }]]);
    assert.match(agent.text, /line number 300\n/);
    // Near the end of the context, dsh cuts the middle out of long results.
    await agent.call("sessions", {}, { promptTokens: 801_000 });
    assert.doesNotMatch(agent.text, /line number 300\n/);
    await agent.ok(...overwrite("kept.txt"));
    await refusesUntilRead("pruned.txt");
  });

  await step(t, "a compacted read does not", async () => {
    const [id] = await agent.send([["read", { file_path: "compacted.txt" }]]);
    await agent.ok("sessions");
    await agent.overflow();
    assert.deepEqual(await agent.results([id]), [undefined]);
    await refusesUntilRead("compacted.txt");
  });

  await step(t, "a capped read does not", async () => {
    assert.doesNotMatch(await agent.ok("read", { file_path: "long.txt" }), /line number 2999/);
    await agent.refused("READ_REQUIRED", ...overwrite("long.txt"));
    assert.equal(scratch.read("long.txt"), files["long.txt"]);
  });

  await finish(agent);
});

test("a read by the model's code allows an overwrite only if the code passes it on", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": lines(3), ".onepen.toml": 'allow_tools = ["run_code"]\n' });
  const agent = await Dsh.headless(t, scratch, { env: { DSH_TOOLS_MODE: OLDEST ? "both" : "ptc", DSH_PERMISSION_MODE: "danger-full-access" } });
  const run = (code) => agent.call("run_code", { code, description: "a test's code" });
  const [read, write] = ['const { lines } = await tools.read({ file_path: "a.txt" });', 'await tools.write({ file_path: "a.txt", content: "new" })'];
  await run(read);
  assert.match(await run(write), /READ_REQUIRED/);
  await run(`${read} console.log(lines.map(({ text }) => text).join("\\n"))`);
  await run(write);
  assert.equal(scratch.read("a.txt"), "new");
  await finish(agent);
});
