// The same conversation with dsh as it comes and with dsh protected.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Peer } from "../lib/peer.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { Dsh, finish, mcpServer, plugin, step } from "./dsh.mjs";
import { OLDEST } from "./model.mjs";

const FILES = { "a.txt": "one\r\ntwo\r\n", "empty.txt": "", "sub/b.txt": "1\n2\n3", "sub/AGENTS.md": "Mind the gap.\n", "locked.txt": "x\n" };

async function converse(t, options) {
  const scratch = await Scratch.create(t, FILES);
  const agent = await Dsh.headless(t, scratch, { ...options, rows: [plugin("hooks"), mcpServer("other", scratch.root)] });
  const { tools } = agent;
  const results = [];
  for (const call of [
    ["read", { file_path: "a.txt" }],
    ["edit", { file_path: "a.txt", old_string: "one\ntwo", new_string: "1\n2" }],
    ["read", { file_path: "sub/b.txt", offset: 2, limit: 1 }],
    ["read", { file_path: "empty.txt" }],
    ["read", { file_path: "missing.txt" }],
    ["read", { file_path: "sub" }],
    ["write", { file_path: "new/c.txt", content: "c\n" }],
    ["write", { file_path: "new/c.txt", content: "C\n" }],
    ["read", { file_path: "locked.txt" }],
    ["edit", { file_path: "locked.txt", old_string: "x", new_string: "y" }],
    ["mcp__other__touch"],
  ]) {
    results.push((await agent.call(...call)).replaceAll(scratch.root, ""));
  }
  const instructed = agent.text.includes("Mind the gap.");
  await finish(agent);
  const files = ["a.txt", "new/c.txt", "locked.txt", "ran-other"].map((name) => scratch.read(name));
  return { scratch, tools, seen: { results, files, instructed } };
}

test("the model and the user's plugins get from a protected dsh what they get from a stock one", async (t) => {
  const [stock, guarded] = await Promise.all([converse(t, { bare: true }), converse(t, { name: "ann" })]);
  assert.deepEqual(guarded.seen, stock.seen);
  assert(stock.seen.instructed);
  assert.match(stock.seen.results[1], /updated successfully[^]*The hook saw 1 hunk/);
  assert.match(stock.seen.results[9], /The hook forbids it/);
  assert.deepEqual((await guarded.scratch.log()).map(({ session, paths }) => `${session} ${paths}`), ["ann ran-other", "ann new/c.txt", "ann new/c.txt", "ann a.txt"]);
  assert.deepEqual(stock.tools.filter((name) => !guarded.tools.includes(name)), OLDEST ? ["str_replace_editor", "workflow"] : ["workflow"]);
});

test("the team tools and a worktree of dsh's own work under the guard", { skip: OLDEST }, async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": "one\ntwo\n" });
  const added = ["agent-team", "tool-agent-team", "worktree", "tool-worktree"].map((id) => ({ id, name: `@deepseek-ai/dsh-experimental-${id}` }));
  const replaced = ["control", "list-agents", "fork"].map((id) => ({ id: `tool-subagent-${id}`, disabled: true }));
  const agent = await Dsh.headless(t, scratch, { name: "ann", rows: [...replaced, { insert: added }], env: { DSH_PERMISSION_MODE: "danger-full-access" } });
  await (await Peer.join(scratch, "bob")).edit("a.txt", "two", "TWO");

  await step(t, "a teammate is a session of its own", async () => {
    await agent.ok("team_task_create", { subject: "Help", description: "Help." });
    await agent.ok("spawn_teammate", { name: "mate", description: "helps", prompt: "Help." });
    const mate = await agent.dsh.agent();
    await mate.refused("READ_REQUIRED", "write", { file_path: "a.txt", content: "" });
    await mate.ok("write", { file_path: "mate.txt", content: "" });
    assert.equal((await scratch.status()).sessions.find(({ id }) => id === mate.id).name, (await scratch.log())[0].session);
  });

  await step(t, "after a move into a new worktree, relative paths lead there", async () => {
    await agent.ok("create_worktree", { name: "side" });
    await agent.ok("read", { file_path: "a.txt" });
    await agent.edit("a.txt", "one", "ONE");
    assert.deepEqual([scratch.read(".agents/worktrees/side/a.txt"), scratch.read("a.txt")], ["ONE\ntwo\n", "one\nTWO\n"]);
    await scratch.ok("onepen", ["stop"], { cwd: scratch.path(".agents/worktrees/side") });
  });
});
