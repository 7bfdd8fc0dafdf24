// What dsh's source changes after the newest version that installs, played by a plugin on the real dsh.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Peer } from "../lib/peer.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { Dsh, finish, plugin, step } from "./dsh.mjs";
import { OLDEST } from "./model.mjs";

const hunk = (oldLines, newLines) => ({ lineNumber: 1, oldLines, newLines, isEndOfFile: false });

test("a dsh with its own apply_patch and more ways to change a file", { skip: OLDEST }, async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": "one\ntwo\nthree\nfour\nfive\n", "b.txt": "b\n" });
  const agent = await Dsh.headless(t, scratch, { name: "ann", rows: [plugin("later/index"), { id: "onepen", inject: ["later"] }] });
  const patch = (...input) => ["apply_patch", { input }];

  await step(t, "an unread file is not patched or deleted", async () => {
    await agent.refused("READ_REQUIRED", ...patch("patchText", "b.txt", [hunk(["b"], ["B"])]));
    await agent.refused("READ_REQUIRED", ...patch("deleteFile", "a.txt"));
    assert.equal(await scratch.git("status", "--porcelain"), "");
  });

  await step(t, "a patch lands through onepen, beside a peer's newer change", async () => {
    await agent.calls([["read", { file_path: "a.txt" }], ["read", { file_path: "b.txt" }]]);
    await (await Peer.join(scratch, "bob")).edit("a.txt", "five", "FIVE");
    const outcome = await agent.ok(...patch("patchText", "a.txt", [hunk(["one", "two", "three"], ["one", "TWO", "three"])]));
    assert.match(outcome, /"after":"one\\nTWO\\nthree\\nfour\\nFIVE\\n"/);
    assert.equal(scratch.read("a.txt"), "one\nTWO\nthree\nfour\nFIVE\n");
  });

  await step(t, "a move and a delete are the session's changes", async () => {
    assert.match(await agent.ok(...patch("moveFile", "b.txt", { to: "c.txt", hunks: [hunk(["b"], ["c"])] })), /"sourceDeleted":true/);
    await agent.ok(...patch("moveFile", "c.txt", { to: "d.txt", hunks: [] }));
    assert.deepEqual([scratch.exists("b.txt"), scratch.read("d.txt")], [false, "c\n"]);
    assert.match(await agent.ok(...patch("deleteFile", "d.txt")), /"before":"c\\n"/);
    assert(!scratch.exists("d.txt"));
    assert.deepEqual((await scratch.log()).slice(0, 4).map(({ session }) => session), ["ann", "ann", "ann", "ann"]);
  });

  await step(t, "a mutator or a tool that onepen does not know is denied", async () => {
    await agent.refused("UNMEDIATED_WRITE_DENIED", ...patch("truncateFile", "a.txt"));
    await agent.refused("UNMEDIATED_WRITE_DENIED", "format_tree");
    assert.deepEqual([scratch.read("a.txt"), scratch.exists("ran-format")], ["one\nTWO\nthree\nfour\nFIVE\n", false]);
  });

  await finish(agent);
});
