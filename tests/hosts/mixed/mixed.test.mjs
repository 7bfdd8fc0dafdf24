// Three different hosts in one checkout, on one file.
import assert from "node:assert/strict";
import { test } from "node:test";

import { claude } from "../claude/dialect.mjs";
import { codex } from "../codex/dialect.mjs";
import { Dsh, finish } from "../dsh/dsh.mjs";
import { Agent } from "../lib/agent.mjs";
import { snapshot, steps } from "../lib/promises.mjs";
import { ONEPEN, Scratch } from "../lib/scratch.mjs";

const NAMES = ["dora", "carl", "cody"];
const ROUNDS = [1, 2, 3, 4, 5];
const file_path = "shared.txt";

test("dsh, Claude Code and Codex work on one file at once", async (t) => {
  const lines = ROUNDS.flatMap((round) => NAMES.map((name) => `${name} ${round}: open\n`)).join("");
  const notes = NAMES.map((name) => `\n\n\nnote of ${name}: none\n`).join("");
  const scratch = await Scratch.create(t, { [file_path]: lines + notes });
  const [dora, carl, cody] = await Promise.all([
    Dsh.headless(t, scratch, { name: "dora" }),
    Agent.start(t, claude, scratch, { name: "carl" }),
    Agent.start(t, codex, scratch, { name: "cody" }),
  ]);
  const own = { read: "Read", edit: "Edit", write: "Write" };
  const carls = (name, args) => (own[name] ? carl.call(own[name], { ...args, file_path: scratch.path(file_path) }) : carl.onepen(name, args));
  const tools = { dora: dora.call.bind(dora), carl: carls, cody: cody.onepen.bind(cody) };
  const together = (act) => Promise.all(NAMES.map((name) => act(tools[name], name)));
  const done = lines.replaceAll("open", "done");
  const step = steps(t);

  await step("each sees the others, with their hosts and tasks", async () => {
    await together((call, name) => call("sessions", { task: `the lines of ${name}` }));
    for (const shown of await together((call) => call("sessions", {}))) {
      for (const word of ["dsh", "claude", "codex", ...NAMES.map((name) => `the lines of ${name}`)]) assert(shown.includes(word), shown);
    }
  });

  await step("edits of neighbouring lines all land, from one read", async () => {
    await together((call) => call("read", { file_path }));
    await together(async (call, name) => {
      for (const round of ROUNDS) await call("edit", { file_path, old_string: `${name} ${round}: open`, new_string: `${name} ${round}: done` });
    });
    assert.equal(scratch.read(file_path), done + notes);
  });

  await step("whole-file writes from one version are merged", async () => {
    await together((call) => call("read", { file_path }));
    await together((call, name) => call("write", { file_path, content: done + notes.replace(`${name}: none`, `${name}: written`) }));
    assert.equal(scratch.read(file_path), done + notes.replaceAll("none", "written"));
  });

  await step("a claim in one host binds the others, and a message crosses hosts", async () => {
    await cody.onepen("claim_files", { paths: [file_path] });
    assert.match(await dora.call("edit", { file_path, old_string: "dora 1: done", new_string: "x" }), /FILE_BUSY.*cody/);
    await carl.onepen("message", { to: "cody", text: "let go, please" });
    assert.match(await cody.onepen("release_files"), /carl[^]*let go, please/);
  });

  await step("git checkout in one host leaves the others' work", async () => {
    assert.match(await carl.shell("git checkout ."), /cody/);
    const linesOf = (text, names) => text.split("\n").filter((line) => names.some((name) => line.includes(name)));
    const others = ["dora", "cody"];
    assert.deepEqual(linesOf(scratch.read(file_path), others), linesOf(done + notes.replaceAll("none", "written"), others));
    assert.match(scratch.read(file_path), /note of carl: none/);
  });

  await Promise.all([finish(dora), carl.finish(), cody.finish()]);
});

test("setup with no host named protects those that are installed, and off undoes it", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": "a\n", ".mcp.json": '{"mcpServers": {"db": {"command": "true"}}}' });
  const before = snapshot(scratch);
  const { stdout } = await scratch.run(ONEPEN, ["setup"]);
  assert.deepEqual(stdout.match(/^.* is set up\.$/gm), ["Claude Code", "Codex", "DeepSeek Harness"].map((title) => `${title} is set up.`));
  await scratch.onepen("off");
  assert.deepEqual(snapshot(scratch), before);
});
