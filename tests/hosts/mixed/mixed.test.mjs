// All seven hosts in one checkout, on one file.
import assert from "node:assert/strict";
import { test } from "node:test";

import { claude } from "../claude/dialect.mjs";
import { codex } from "../codex/dialect.mjs";
import { QUIET, copilot } from "../copilot/dialect.mjs";
import { dsh } from "../dsh/dialect.mjs";
import { gemini } from "../gemini/dialect.mjs";
import { Agent } from "../lib/agent.mjs";
import { snapshot, steps } from "../lib/promises.mjs";
import { ONEPEN, Scratch } from "../lib/scratch.mjs";
import { opencode } from "../opencode/dialect.mjs";
import { pi } from "../pi/dialect.mjs";

const DIALECTS = { dora: dsh, carl: claude, cody: codex, olga: opencode, gina: gemini, pete: copilot, pia: pi };
const NAMES = Object.keys(DIALECTS);
const ROUNDS = Array.from({ length: 10 }, (_, n) => n);
const FILE = "shared.txt";

test("all seven hosts work on one file at once, and lose nothing", async (t) => {
  const lines = ROUNDS.flatMap((round) => NAMES.map((name) => `${name} ${round}: open\n`)).join("");
  const notes = NAMES.map((name) => `\n\n\nnote of ${name}: none\n`).join("");
  const scratch = await Scratch.create(t, { [FILE]: lines + notes });
  const agents = Object.fromEntries(await Promise.all(NAMES.map(async (name) => [name, await Agent.start(t, DIALECTS[name], scratch, { name })])));
  const together = (act) => Promise.all(NAMES.map((name) => act(agents[name], name)));
  const [done, written] = [lines.replaceAll("open", "done"), notes.replaceAll("none", "written")];
  const step = steps(t);

  await step("each sees the others, with their hosts and tasks", async () => {
    await together((agent, name) => agent.onepen("sessions", { task: `the lines of ${name}` }));
    const words = [...Object.values(DIALECTS).map(({ name }) => name), ...NAMES.map((name) => `the lines of ${name}`)];
    for (const shown of await together((agent) => agent.onepen("sessions", {}))) {
      for (const word of words) assert.match(shown, new RegExp(`\\b${word}\\b`));
    }
  });

  await step("edits of neighbouring lines all land, from one read, each under its author", async () => {
    await together((agent) => agent.read(FILE));
    await together(async (agent, name) => {
      for (const round of ROUNDS) await agent.replace(FILE, `${name} ${round}: open`, `${name} ${round}: done`);
    });
    assert.equal(scratch.read(FILE), done + notes);
    const log = await scratch.log();
    assert.deepEqual(log.map(({ session, outcome }) => `${session} ${outcome}`).sort(), ROUNDS.flatMap(() => NAMES.map((name) => `${name} applied`)).sort());
  });

  await step("whole-file writes from one version are merged", async () => {
    await together((agent) => agent.read(FILE));
    // A read that only a hook has seen must be taken in before the file changes, as it is while a model thinks.
    await together((agent) => agent.onepen("sessions", {}));
    const replies = await together((agent, name) => agent.write(FILE, done + notes.replace(`${name}: none`, `${name}: written`)));
    assert.equal(scratch.read(FILE), done + written, replies.join("\n"));
  });

  await step("a claim in one host binds the others, and a message crosses hosts", async () => {
    await agents.cody.onepen("claim_files", { paths: [FILE] });
    await together(async (agent, name) => name === "cody" || assert.match(await agent.replace(FILE, `${name} 1: done`, "x"), /FILE_BUSY.*cody/));
    await agents.pia.onepen("message", { to: "cody", text: "let go, please" });
    assert.match(await agents.cody.onepen("release_files"), /pia[^]*let go, please/);
  });

  await step("git checkout in one host after another drops only that one's work", async () => {
    let expected = done + written;
    for (const name of ["carl", "pia", "pete", "dora"]) {
      assert.match(await agents[name].shell(`git checkout ${FILE}`), /cody/);
      expected = expected.replace(new RegExp(`(${name} \\d+): done`, "g"), "$1: open").replace(`${name}: written`, `${name}: none`);
      assert.equal(scratch.read(FILE), expected, name);
    }
  });

  await together((agent) => agent.finish());
});

test("setup with no host named protects those that are installed, and off undoes it", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": "a\n", ".mcp.json": '{"mcpServers": {"db": {"command": "true"}}}' });
  const before = snapshot(scratch);
  const { stdout } = await scratch.run(ONEPEN, ["setup"], { env: QUIET });
  const titles = ["Claude Code", "Codex", "OpenCode", "Gemini CLI", "Copilot CLI", "pi", "DeepSeek Harness"];
  assert.deepEqual(stdout.match(/^.* is set up\b/gm), titles.map((title) => `${title} is set up`));
  await scratch.onepen("off");
  assert.deepEqual(snapshot(scratch), before);
});
