import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { Agent } from "../lib/agent.mjs";
import { keepsCommitsApart } from "../lib/commits.mjs";
import { Peer } from "../lib/peer.mjs";
import { DENIED, LINES, keepsThePromises, otherServer, steps } from "../lib/promises.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { QUIET, configure, copilot } from "./dialect.mjs";

const trust = (scratch) => configure(scratch, "config.json", { trustedFolders: [scratch.root] });
function other(scratch) {
  const [command, ...args] = otherServer(scratch);
  return { mcpServers: { other: { command, args } } };
}

keepsThePromises({
  ...copilot,
  configure(scratch) {
    configure(scratch, "mcp-config.json", other(scratch));
    return { args: ["--allow-all-tools", "--deny-tool=shell(touch)"] };
  },
  otherTool: ["other-wipe", {}],
  allowOther: "other-*",
  scratchFile: (scratch) => path.join(scratch.tmp, "note.txt"),
  readOnly: { args: ["--allow-all-tools", "--plan"] },
  settings: { ".github/copilot/settings.local.json": '{ "includeCoAuthoredBy": false }\n' },
  trust,
  quiet: QUIET,
  compact: (agent) => agent.call(...copilot.shell("true"), { tokens: 900_000 }),
});

keepsCommitsApart(copilot, {
  barred: {
    "unasked, where only edits are allowed": { args: ["--allow-tool=write"] },
    "past a rule on git commit": { args: ["--allow-all-tools", "--deny-tool=shell(git commit)"] },
  },
});

test("Copilot CLI's rules allow onepen's edit just where they allow its own", async (t) => {
  const files = ["sub/a.txt", "sub/deep/.env", "sub/x.env", "sub/gen/b.txt", "sub/c.lock", "above.txt"];
  async function edited(args, stock) {
    const scratch = await Scratch.create(t, Object.fromEntries(files.map((file) => [file, LINES])));
    // Rules on the command line hold after `setup` too.
    trust(scratch);
    if (!stock) await scratch.onepen("setup", "copilot");
    const agent = await Agent.start(t, copilot, scratch, { stock, bare: true, args, cwd: scratch.path("sub") });
    for (const file of files) await agent.edit(scratch.path(file), "one", "ONE");
    return files.filter((file) => scratch.read(file) !== LINES);
  }
  for (const [args, count] of [
    [["--allow-all-tools", "--deny-tool", "write(.env)", "write(gen),write(*.lock)"], 3],
    [["--allow-tool=write(gen/*)", "--allow-tool=write(above.txt)", "--add-dir", ".."], 2],
  ]) {
    const [stock, guarded] = await Promise.all([edited(args, true), edited(args, false)]);
    assert.deepEqual([guarded, stock.length], [stock, count]);
  }
});

test("Copilot CLI with a model that patches, and a list of tools", async (t) => {
  const secret = `one\ntoken=ghp_${"a1B2".repeat(9)}\n`;
  const scratch = await Scratch.create(t, { "a.txt": LINES, "secret.txt": secret });
  const args = ["--allow-all-tools", "--available-tools=view,apply_patch,bash,read_bash"];
  const agent = await Agent.start(t, copilot, scratch, { name: "ann", model: "gpt-5.4", args });
  const peer = await Peer.join(scratch, "bob");
  const step = steps(t);

  await step("its own apply_patch is denied, and onepen's lands", async () => {
    const patch = "*** Begin Patch\n*** Add File: b.txt\n+b\n*** End Patch\n";
    assert.match(await agent.call("apply_patch", { input: patch }), DENIED);
    await agent.onepen("apply_patch", { patch });
    assert.equal(scratch.read("b.txt"), "b\n");
  });
  await step("a secret that the model saw masked is not written over", async () => {
    const shown = await agent.read("secret.txt");
    assert.equal(shown, "one\ntoken=******\n");
    assert.match(await agent.write("secret.txt", shown), /READ_REQUIRED/);
    await agent.replace("secret.txt", "one", "ONE");
    assert.equal(scratch.read("secret.txt"), secret.replace("one", "ONE"));
  });
  await step("a view that the model has not seen yet allows no overwrite", async () => {
    await agent.together(agent.fileCall("read", "a.txt"), agent.fileCall("write", "a.txt", "blind\n"));
    assert.equal(scratch.read("a.txt"), LINES);
  });
  await step("a file that was too large to view does not count as read", async () => {
    scratch.write("long.txt", LINES.repeat(1000));
    assert.match(await agent.call("view", { path: scratch.path("long.txt") }), /too large/);
    assert.match(await agent.write("long.txt", ""), /READ_REQUIRED/);
  });
  await step("a command that outlives its call is settled when it ends", async () => {
    await peer.edit("a.txt", "seven", "SEVEN");
    const command = `until [ -e ${scratch.tmp}/go ]; do sleep 0.1; done; git checkout a.txt`;
    await agent.call("bash", { command, description: "a command", mode: "async", shellId: "late" });
    scratch.write(`${scratch.tmp}/go`, "");
    assert.match(await agent.call("read_bash", { shellId: "late", delay: 60 }), /bob/);
    assert.match(scratch.read("a.txt"), /SEVEN/);
  });
});

test("Copilot CLI beside a set-up of Claude Code, whose files it reads", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES });
  const step = steps(t);
  trust(scratch);
  const toolsOf = async (agent) => (await agent.request()).tools.filter((name) => name.includes("-"));

  await step("it works as it does alone, and keeps the project's servers", async () => {
    scratch.write(".github/mcp.json", JSON.stringify(other(scratch)));
    await scratch.onepen("setup", "claude");
    const agent = await Agent.start(t, copilot, scratch, { stock: true });
    assert.deepEqual(await toolsOf(agent), ["other-wipe"]);
    await agent.edit("a.txt", "one", "ONE");
    assert.equal(scratch.read("a.txt"), LINES.replace("one", "ONE"));
  });
  await step("Claude Code's entry for onepen gives it no tools", async () => {
    await scratch.onepen("off");
    await scratch.git("clean", "-qfd");
    await scratch.onepen("setup", "claude");
    assert.match(scratch.read(".mcp.json"), /onepen/);
    assert.deepEqual(await toolsOf(await Agent.start(t, copilot, scratch, { stock: true })), []);
  });
  await step("once it is set up too, that entry serves it as itself", async () => {
    await scratch.onepen("setup", "copilot");
    const agent = await Agent.start(t, copilot, scratch, { bare: true });
    await agent.edit("a.txt", "two", "TWO");
    assert.match((await scratch.log())[0].session, /^copilot/);
  });
  await step("in another project it is as it was", async () => {
    const cwd = path.join(scratch.base, "other");
    await scratch.git("init", "-q", cwd);
    assert.deepEqual(await toolsOf(await Agent.start(t, copilot, scratch, { stock: true, cwd })), []);
  });
});
