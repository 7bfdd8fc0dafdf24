// Every way for a model to write that is not onepen's.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Peer } from "../lib/peer.mjs";
import { until } from "../lib/process.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { Dsh, SHELL, finish, mcpServer, plugin, step } from "./dsh.mjs";
import { OLDEST } from "./model.mjs";

const DENIED = "UNMEDIATED_WRITE_DENIED";

test("with full access, only onepen writes", async (t) => {
  const settings = 'shell = "deny"\nallow_tools = ["overwrite", "through_fs", "mcp__listed__*"]\n';
  const scratch = await Scratch.create(t, { "a.txt": "one\ntwo\n", ".onepen.toml": settings });
  const agent = await Dsh.headless(t, scratch, {
    name: "alice",
    env: { DSH_PERMISSION_MODE: "danger-full-access" },
    rows: [plugin("others"), mcpServer("listed", scratch.root), mcpServer("unlisted", scratch.root), { id: "approval", config: { policy: "ask" } }, { id: "permission", disabled: true }],
  });
  const untouched = async () => assert.equal(await scratch.git("status", "--porcelain"), "");
  const script = `process.getBuiltinModule("node:fs").writeFileSync(${JSON.stringify(scratch.path("ran-code"))}, "")`;

  for (const [name, args] of [
    ["workflow", { script, meta: { name: "write", description: "write" } }],
    ["str_replace_editor", { command: "create", path: scratch.path("ran-editor"), file_text: "" }],
    [SHELL, { command: "echo > ran-shell", description: "write" }],
    ["scribble", {}],
    ["mcp__unlisted__touch", {}],
    ["no_such_tool", {}],
  ]) {
    await step(t, `${name} is denied`, async () => {
      await agent.refused(DENIED, name, args);
      await untouched();
    });
  }

  await step(t, "a denial gives the line that allows the tool", async () => {
    assert.match(await agent.call("scribble"), /allow_tools = \["overwrite","through_fs","mcp__listed__\*","scribble"\]/);
  });

  await step(t, "dsh's own writers are not offered, and its harmless tools work", async () => {
    assert.deepEqual(agent.tools.filter((name) => ["str_replace_editor", "workflow"].includes(name)), []);
    assert.match(await agent.ok("grep", { pattern: "two" }), /a\.txt/);
    for (const name of ["job_list", "list_agents", "get_goal"]) await agent.ok(name);
  });

  await step(t, "an approval does not override the guard", async () => {
    const ids = await agent.send([["approved"]]);
    (await agent.dsh.event("approval")).answer("allowed-once");
    assert.match((await agent.results(ids))[0], /^Error: UNMEDIATED_WRITE_DENIED: /);
    await untouched();
  });

  await step(t, "a tool that takes an allowed name is denied, even while a wrapper awaits", async () => {
    for (const name of ["write", "read", "grep", "overwrite"]) {
      for (const shadow of ["early", "late"]) await agent.refused(DENIED, name, { shadow });
    }
    await untouched();
  });

  await step(t, "ctx.fs refuses to write or edit a workspace's file", async () => {
    for (const method of ["writeText", "editText"]) await agent.refused(DENIED, "through_fs", { method, file: "a.txt" });
    await untouched();
  });

  await step(t, "the settings that load the plugin cannot be written", async () => {
    for (const name of ["cordis.patch.yml", "Cordis.Patch.yml"]) {
      const file_path = path.join(scratch.home, ".dsh", name);
      await agent.refused("PATH_NOT_ALLOWED", "write", { file_path, content: "- { id: onepen, disabled: true }\n" });
      assert(!fs.existsSync(file_path));
    }
  });

  await step(t, "a file in no workspace is read and written by dsh's own tools", async () => {
    const file_path = path.join(scratch.tmp, "notes.txt");
    assert.match(await agent.ok("write", { file_path, content: "one\n" }), /<content>\nCreated file/);
    assert.match(await agent.ok("read", { file_path }), /1: one\n\n\(End of file/);
    await agent.edit(file_path, "one", "1");
    assert.equal(scratch.read(file_path), "1\n");
    assert.deepEqual((await scratch.log()).filter(({ outcome }) => outcome === "applied"), []);
  });

  await step(t, "text that is not well formed is refused, and the session goes on", async () => {
    await agent.refused("INVALID_ARGUMENT", "write", { file_path: "b.txt", content: "half a pair: \ud83d" });
    await untouched();
  });

  await step(t, "an allowed tool runs, and its change is on record as the session's", async () => {
    await agent.ok("mcp__listed__touch");
    const [{ session, paths }] = await scratch.log();
    assert.deepEqual({ session, paths }, { session: "alice", paths: ["ran-listed"] });
  });

  await step(t, "what an allowed tool drops of another's work is put back", async () => {
    await (await Peer.join(scratch, "bob")).edit("a.txt", "two", "two, by bob");
    assert.match(await agent.call("overwrite", { file: "a.txt", text: "one\ntwo\n" }), /bob/);
    assert.equal(scratch.read("a.txt"), "one\ntwo, by bob\n");
  });

  await step(t, "ralph's agents are under the guard too", async () => {
    const ids = await agent.send([["ralph", { objective: "Help.", maxRounds: 1 }]]);
    const child = await agent.dsh.agent();
    await child.refused(DENIED, "scribble");
    await child.send([["structured_output", { status: "complete", summary: "Helped.", evidence: ["It is so."], nextSteps: [], blocker: "" }]]);
    assert.match((await agent.results(ids))[0], /Helped\./);
  }, { skip: !OLDEST });

  await step(t, "a subagent is a session of its own, under the same guard", async () => {
    const ids = await agent.send([["subagent", { description: "help", prompt: "Help.", ...(OLDEST && { run_in_background: false }) }]]);
    const child = await agent.dsh.agent();
    await child.refused(DENIED, "scribble");
    await child.ok("write", { file_path: "child.txt", content: "by the child\n" });
    const { parent, name } = (await scratch.status()).sessions.find(({ id }) => id === child.id);
    assert.equal(parent, agent.id);
    assert.equal((await scratch.log())[0].session, name);
    await child.say("The child is done.");
    assert.match((await agent.results(ids))[0], /The child is done|started subagent/);
    await until("the child's session has ended", async () => !(await scratch.status()).sessions.some(({ id, state }) => id === child.id && state !== "offline"));
    await agent.refused("READ_REQUIRED", "write", { file_path: "child.txt", content: "by the parent\n" });
  });

  await finish(agent);
});

test("dsh's sandbox modes and approvals apply to what onepen writes", async (t) => {
  const dot = Buffer.from("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==", "base64");
  const scratch = await Scratch.create(t, { "a.txt": "one\ntwo\n", "dot.png": dot });
  const agent = await Dsh.headless(t, scratch, {
    env: { DSH_PERMISSION_MODE: "read-only" },
    rows: [
      { id: "llm-deepseek", config: { models: [{ id: "deepseek-v4-flash", inputModalities: ["text", "image"] }] } },
    ],
  });
  await agent.ok("read", { file_path: "a.txt" });
  const edit = { file_path: "a.txt", old_string: "one", new_string: "1" };
  const escalate = () => agent.send([["edit", { ...edit, sandbox_permissions: "workspace-write", justification: "It needs to." }]]);

  await step(t, "in read-only mode none of them writes", async () => {
    const results = await agent.calls([
      ["write", { file_path: "b.txt", content: "" }],
      ["edit", edit],
    ]);
    for (const result of results) assert.match(result, /^Error: \[sandbox: file access denied under read-only mode\]/);
    assert.equal(await scratch.git("status", "--porcelain"), "");
  });

  await step(t, "an image in the workspace reaches the model", async () => {
    await agent.ok("read_image", { file_path: "dot.png" });
    assert.match(agent.text, /image\/png/);
  }, { skip: !OLDEST && "dsh 0.2 uploads images by an API that the scripted model lacks" });

  await step(t, "an escalation that the user rejects writes nothing", async () => {
    const ids = await escalate();
    (await agent.dsh.event("approval")).answer("rejected");
    assert.match((await agent.results(ids))[0], /the user rejected/);
    assert.equal(scratch.read("a.txt"), "one\ntwo\n");
  });

  await step(t, "waiting for approval drops the claims, and the approved change lands", async () => {
    await agent.ok("claim_files", { paths: ["other.txt"], ttl_seconds: 3600 });
    const ids = await escalate();
    const approval = await agent.dsh.event("approval");
    await agent.dsh.until("the session awaits approval", async () => (await scratch.status()).sessions[0].state === "awaitingApproval");
    assert.deepEqual((await scratch.status()).claims, []);
    approval.answer("allowed-once");
    assert.doesNotMatch((await agent.results(ids))[0], /^Error/);
    assert.equal(scratch.read("a.txt"), "1\ntwo\n");
    const { sessions, claims } = await scratch.status();
    assert.deepEqual([sessions[0].state, claims], ["running", []]);
  });

  await finish(agent);
});
