import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { Agent } from "../lib/agent.mjs";
import { Peer } from "../lib/peer.mjs";
import { until } from "../lib/process.mjs";
import { LINES, keepsThePromises, losesNothingBesideABusyPeer, otherServer, steps } from "../lib/promises.mjs";
import { ONEPEN, Scratch } from "../lib/scratch.mjs";
import { claude } from "./dialect.mjs";

const ACCEPT = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"];
const MANUAL = ["--permission-mode", "manual"];
const permissions = (rules) => ["--settings", JSON.stringify({ permissions: rules })];

keepsThePromises({
  ...claude,
  configure(scratch) {
    const [command, ...args] = otherServer(scratch);
    const servers = JSON.stringify({ mcpServers: { other: { command, args, alwaysLoad: true } } });
    const rules = permissions({ deny: ["Bash(touch:*)"], allow: ["mcp__other"] });
    return { args: [...ACCEPT, ...rules, "--mcp-config", servers, "--add-dir", scratch.tmp] };
  },
  otherTool: ["mcp__other__wipe", {}],
  allowOther: "mcp__other__*",
  scratchFile: (scratch) => path.join(scratch.tmp, "note.txt"),
  readOnly: { args: ["--permission-mode", "plan", "--allowedTools", "mcp__onepen"] },
  settings: { ".claude/settings.local.json": '{\r\n\t"permissions": { "allow": ["Bash(ls:*)"] }\r\n}' },
});

losesNothingBesideABusyPeer(claude);

test("Claude Code's rules for paths hold for its own tools, and for onepen's where no module loads", async (t) => {
  const files = { ".env": "KEY=1\n", "src/a.txt": LINES, "src/gen/b.txt": LINES, "d.txt": LINES };
  const untrusted = JSON.stringify({ permissions: { allow: ["Edit(/d.txt)"], deny: ["Read(.env)", "Edit(/src/gen/**)"] } });
  const scratch = await Scratch.create(t, { ...files, ".claude/settings.json": untrusted });
  await scratch.ok("ln", ["-s", ".env", "innocent"]);
  let agent = await Agent.start(t, claude, scratch, { args: [...MANUAL, "--allowedTools", "Edit(src/**),Bash(cd:*)"] });
  const step = steps(t);

  await step("only an edit that a trusted rule allows needs no approval", async () => {
    for (const file of ["src/a.txt", "src/gen/b.txt", "d.txt"]) await agent.edit(file, "one", "ONE");
    assert.deepEqual(["src/a.txt", "src/gen/b.txt", "d.txt"].map((file) => scratch.read(file)), [LINES.replace("one", "ONE"), LINES, LINES]);
  });
  await step("a model cannot call the tools that it is not offered", async () => {
    const write = { file_path: scratch.path("new.txt"), content: "x\n" };
    await agent.onepen("write", write);
    await agent.onepen("host_adapter", { op: "change", tool: "write", arguments: write, _onepen: { id: "x" } });
    assert(!scratch.exists("new.txt"));
  });
  await step("wrapping a command does not approve it, and cd persists", async () => {
    await agent.shell("python3 -c 'open(\"new.txt\", \"w\")'");
    assert(!scratch.exists("new.txt"));
    await agent.shell("cd src");
    assert.match(await agent.shell("pwd"), /repo\/src/);
    await agent.finish();
  });
  await step("without the module its writers are denied, and onepen's take their place", async () => {
    await scratch.onepen("setup", "claude");
    scratch.write(`${scratch.home}/.claude/skills/onepen/hooks/onepen.mjs`, "broken(");
    agent = await Agent.start(t, claude, scratch, { bare: true });
    assert.match(await agent.edit("d.txt", "one", "ONE"), /UNMEDIATED_WRITE_DENIED.*mcp__onepen__edit/);
    await agent.onepen("read", { file_path: "d.txt" });
    await agent.onepen("edit", { file_path: "d.txt", old_string: "two", new_string: "TWO" });
    assert.equal(scratch.read("d.txt"), LINES.replace("two", "TWO"));
  });
  await step("they keep to its denials, by any name and in a patch, and ask for a protected name", async () => {
    for (const file_path of [".env", "src/../.env", "innocent"]) {
      assert.match(await agent.onepen("read", { file_path }), /PERMISSION_DENIED.*Read\(\.env\)/);
    }
    const patch = "*** Begin Patch\n*** Add File: src/ok.txt\n+x\n*** Add File: src/gen/new.txt\n+x\n*** End Patch";
    assert.match(await agent.onepen("apply_patch", { patch }), /PERMISSION_DENIED/);
    await agent.onepen("write", { file_path: ".npmrc", content: "x\n" });
    assert(!scratch.exists("src/ok.txt") && !scratch.exists(".npmrc"));
    await agent.shell("cd src");
    assert.match(await agent.onepen("read", { file_path: "a.txt" }), /Give an absolute path/);
  });
});

test("Claude Code's own tools keep the promises that its own checks do not", async (t) => {
  const cell = (id, source) => ({ cell_type: "code", execution_count: 1, id, metadata: {}, outputs: [], source: [source] });
  const notebook = JSON.stringify({ cells: ["a", "b"].map((id) => cell(id, `${id} = 1`)), metadata: {}, nbformat: 4, nbformat_minor: 5 }, null, 1);
  const scratch = await Scratch.create(t, { "a.txt": LINES, "named.txt": LINES, "n.ipynb": notebook });
  const agent = await Agent.start(t, claude, scratch, { name: "ann", prompt: ["Work on @named.txt"] });
  const peer = await Peer.join(scratch, "bob");
  const step = steps(t);

  await step("a file that the prompt names counts as read", async () => {
    const shown = await agent.write("named.txt", "new\n");
    assert.equal(scratch.read("named.txt"), "new\n", shown);
  });
  await step("its shell finds the git that guards", async () => {
    assert.match(await agent.shell("command -v git"), new RegExp(`^${scratch.env.ONEPEN_HOME}/.*/git$`, "m"));
  });
  await step("a read that the model has not seen yet does not count for a write", async () => {
    await peer.edit("a.txt", "seven", "SEVEN");
    await agent.together(agent.fileCall("read", "a.txt"), agent.fileCall("write", "a.txt", LINES.replace("one", "ONE")));
    assert.equal(scratch.read("a.txt"), LINES.replace("seven", "SEVEN"));
  });
  await step("a notebook's cell is replaced beside a peer's change, and never over it", async () => {
    const replace = (cell_id, new_source) => agent.call("NotebookEdit", { notebook_path: scratch.path("n.ipynb"), cell_id, new_source });
    const sources = () => JSON.parse(scratch.read("n.ipynb")).cells.map(({ source }) => [source].flat().join(""));
    await agent.call("ToolSearch", { query: "select:NotebookEdit" });
    await agent.read("n.ipynb");
    await peer.edit("n.ipynb", "b = 1", "b = 2");
    await replace("a", "a = 3");
    assert.match(await replace("b", "b = 3"), /VERSION_CONFLICT/);
    assert.deepEqual(sources(), ["a = 3", "b = 2"]);
    assert.equal((await scratch.log())[0].session, "ann");
  });
  await step("in a worktree of its own it edits there, and not the main tree", async () => {
    await agent.call("ToolSearch", { query: "select:EnterWorktree" });
    await agent.call("EnterWorktree", { name: "side" });
    await agent.edit("a.txt", "two", "TWO");
    await agent.edit(".claude/worktrees/side/a.txt", "two", "TWO");
    assert.deepEqual([scratch.read("a.txt"), scratch.read(".claude/worktrees/side/a.txt")], [LINES.replace("seven", "SEVEN"), LINES.replace("two", "TWO")]);
  });
});

test("in Claude Code's sandbox a command is settled, and stays inside", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES });
  const sandbox = { enabled: true, failIfUnavailable: true };
  const agent = await Agent.start(t, claude, scratch, { args: [...ACCEPT, "--settings", JSON.stringify({ sandbox })] });
  await (await Peer.join(scratch, "bob")).edit("a.txt", "seven", "SEVEN");
  assert.match(await agent.shell("git checkout ."), /bob/);
  assert.match(scratch.read("a.txt"), /SEVEN/);
  await agent.shell(`echo x > ${scratch.home}/escaped.txt`);
  assert(!scratch.exists(`${scratch.home}/escaped.txt`));
});

test("Claude Code's turns drive claims, messages and receipts", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES });
  const prompt = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];
  const agent = await Agent.start(t, claude, scratch, { name: "ann", prompt, keepStdin: true });
  const tell = (content) => agent.process.child.stdin.write(`${JSON.stringify({ type: "user", message: { role: "user", content } })}\n`);
  const turnsEnded = (count) => until("the turn ends", () => agent.process.output.stdout.split('"type":"result"').length > count);
  const peer = await Peer.join(scratch, "bob");
  const step = steps(t);

  await step("the end of a turn frees its claims", async () => {
    tell("Work.");
    await agent.read("a.txt");
    await agent.onepen("claim_files", { paths: ["a.txt"] });
    assert.equal((await scratch.status()).claims.length, 1);
    await agent.say();
    await until("it is idle", async () => (await scratch.status()).sessions.some(({ state }) => state === "idle"));
    assert.deepEqual((await scratch.status()).claims, []);
  });
  await step("a message comes with the next turn, once", async () => {
    await peer.ok("message", { to: "ann", text: "mind the gap" });
    tell("Go on.");
    assert.match(JSON.stringify((await agent.request()).body), /Message from bob.*> mind the gap/);
    assert.doesNotMatch(await agent.onepen("sessions"), /mind the gap/);
    await agent.say();
    await turnsEnded(2);
  });
  await step("compaction drops what was read", async () => {
    tell("/compact");
    await agent.say("<summary>A summary.</summary>");
    await turnsEnded(3);
    tell("Go on.");
    assert.match(await agent.write("a.txt", "blind\n"), /READ_REQUIRED/);
  });
  await step("a cleared conversation goes on with the session's work, and has read nothing", async () => {
    await agent.edit("a.txt", "one", "ONE");
    await agent.say();
    await turnsEnded(4);
    tell("/clear");
    await turnsEnded(5);
    tell("Another task.");
    assert.match(await agent.write("a.txt", "blind\n"), /READ_REQUIRED/);
    await agent.edit("a.txt", "seven", "SEVEN");
    await agent.shell("echo made > made.txt");
    await agent.shell("onepen commit -m both");
    assert.equal(await scratch.git("status", "--short"), "");
    assert.equal((await scratch.status()).sessions.find(({ name }) => name === "ann").task, "Another task.");
    await agent.say();
    await turnsEnded(6);
  });
  await step("a person's message wakes it", async () => {
    await scratch.tell("ann", "stop there");
    assert.match(JSON.stringify((await agent.request()).body), /Message from.*> stop there/);
  });
});

test("setup leaves a tracked list of servers alone, and run adds no second guard", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES, ".mcp.json": '{"mcpServers": {}}\n' });
  await scratch.onepen("setup", "claude");
  assert.equal(await scratch.git("status", "--short"), "");
  for (const [bare, word] of [[true, "one"], [false, "two"]]) {
    const agent = await Agent.start(t, claude, scratch, { bare });
    assert.equal(JSON.stringify((await agent.request()).body).match(/share this checkout through onepen/g).length, 1);
    await agent.edit("a.txt", word, "changed");
    assert.doesNotMatch(scratch.read("a.txt"), new RegExp(word));
    await agent.finish();
  }
});

test("Claude Code is guarded below the root, and in a linked worktree", async (t) => {
  const scratch = await Scratch.create(t, { "sub/a.txt": LINES });
  const [sub, linked] = [path.join(scratch.root, "sub"), path.join(scratch.base, "linked")];
  await scratch.git("worktree", "add", linked);
  for (const cwd of [scratch.root, linked]) await scratch.ok(ONEPEN, ["setup", "claude"], { cwd });
  for (const [cwd, bare] of [[sub, false], [sub, true], [linked, true]]) {
    const agent = await Agent.start(t, claude, scratch, { cwd, bare });
    const file = path.join(cwd, `${bare}.txt`);
    await agent.write(file, "through\n");
    assert.match(await scratch.ok(ONEPEN, ["log"], { cwd }), new RegExp(`write.*${bare}\\.txt`));
    await agent.finish();
  }
});
