import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { Agent } from "../lib/agent.mjs";
import { Peer } from "../lib/peer.mjs";
import { until } from "../lib/process.mjs";
import { LINES, keepsThePromises, otherServer, steps } from "../lib/promises.mjs";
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

test("Claude Code's rules for paths hold for onepen's tools", async (t) => {
  const files = { ".env": "KEY=1\n", "src/a.txt": LINES, "src/gen/b.txt": LINES, "c.txt": LINES, "d.txt": LINES };
  const untrusted = JSON.stringify({ permissions: { allow: ["Edit(/d.txt)"], deny: ["Read(.env)", "Edit(/src/gen/**)"] } });
  const scratch = await Scratch.create(t, { ...files, ".claude/settings.json": untrusted });
  await scratch.ok("ln", ["-s", ".env", "innocent"]);
  const agent = await Agent.start(t, claude, scratch, { args: [...MANUAL, "--allowedTools", "Edit(src/**),Bash(cd:*)"] });
  const step = steps(t);

  await step("an edit that a rule allows needs no approval", async () => {
    await agent.edit("src/a.txt", "one", "ONE");
    assert.match(scratch.read("src/a.txt"), /ONE/);
  });
  await step("any other edit needs it, whatever an untrusted project allows", async () => {
    for (const file of ["c.txt", "d.txt"]) {
      assert.match(await agent.edit(file, "one", "ONE"), /haven't granted/);
      assert.equal(scratch.read(file), LINES);
    }
  });
  await step("a denial beats an allowance, in a patch too", async () => {
    assert.match(await agent.edit("src/gen/b.txt", "one", "ONE"), /PERMISSION_DENIED.*src\/gen/);
    const patch = "*** Begin Patch\n*** Add File: src/ok.txt\n+x\n*** Add File: src/gen/new.txt\n+x\n*** End Patch";
    assert.match(await agent.onepen("apply_patch", { patch }), /PERMISSION_DENIED/);
    assert(!scratch.exists("src/ok.txt"));
  });
  await step("a file that may not be read is not shown, by any name", async () => {
    for (const file_path of [".env", "src/../.env", "innocent"]) {
      assert.match(await agent.onepen("read", { file_path }), /PERMISSION_DENIED.*Read\(\.env\)/);
    }
  });
  await step("wrapping a command does not approve it", async () => {
    await agent.shell("python3 -c 'open(\"new.txt\", \"w\")'");
    assert(!scratch.exists("new.txt"));
  });
  await step("cd persists, and a relative path is then refused", async () => {
    await agent.shell("cd src");
    assert.match(await agent.shell("pwd"), /repo\/src/);
    assert.match(await agent.onepen("read", { file_path: "a.txt" }), /Give an absolute path/);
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
    await agent.onepen("read", { file_path: "a.txt" });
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
    assert.match(await agent.onepen("write", { file_path: "a.txt", content: "blind\n" }), /READ_REQUIRED/);
  });
  await step("a cleared conversation is a new session, whose tools and shell are one", async () => {
    await agent.onepen("read", { file_path: "a.txt" });
    await agent.say();
    await turnsEnded(4);
    tell("/clear");
    await turnsEnded(5);
    tell("Go on.");
    assert.match(await agent.onepen("write", { file_path: "a.txt", content: "blind\n" }), /READ_REQUIRED/);
    await agent.edit("a.txt", "one", "ONE");
    await agent.shell("git checkout .");
    assert.equal(scratch.read("a.txt"), LINES);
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
    assert.match(await agent.call(...claude.write(file, "past\n")), /UNMEDIATED_WRITE_DENIED/);
    assert.match(await agent.onepen("write", { file_path: file, content: "through\n" }), /Created/);
    await agent.finish();
  }
});
