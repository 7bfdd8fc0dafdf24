// The Web profile: one process with many agents, each in its own folder and with its own preset.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Peer } from "../lib/peer.mjs";
import { DEADLINE_MS, until } from "../lib/process.mjs";
import { ONEPEN, Scratch, requireInstalled } from "../lib/scratch.mjs";
import { CANNOT_PAUSE, assertWaitsFor, serveWorkspace } from "./coordinator.mjs";
import { Dsh, SHELL, step } from "./dsh.mjs";
import { OLDEST } from "./model.mjs";

/** Chromium from PATH, or else the Chrome that Windows and macOS keep elsewhere. */
async function openPage(t, url) {
  const executablePath = process.env.PATH.split(path.delimiter).map((folder) => path.join(folder, "chromium")).find(fs.existsSync);
  const which = executablePath ? { executablePath } : { channel: "chrome" };
  const browser = await requireInstalled("playwright-core").chromium.launch({ ...which, timeout: DEADLINE_MS });
  t.after(() => browser.close());
  const page = await browser.newPage({ locale: "en-US" });
  page.setDefaultTimeout(DEADLINE_MS);
  await page.goto(url);
  return page;
}

test("dsh's Web profile", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": "one\ntwo\n", "held.txt": "", "resumed.txt": "old\n" });
  const coordinator = await serveWorkspace(scratch);
  const dsh = await Dsh.web(t, scratch);
  // The page needs this, and PyPI's build lacks a package for it.
  if (OLDEST) await dsh.api("workspace.create", { path: scratch.root });
  const sessionOf = async ({ id }) => (await scratch.status()).sessions.find((session) => session.id === id);

  if (!CANNOT_PAUSE) coordinator.kill("SIGSTOP");
  await dsh.prompt((await dsh.api("session.create", { cwd: scratch.root })).sessionId);
  await step(t, "the model is not asked while the coordinator is late", () => assertWaitsFor(coordinator, dsh), { skip: CANNOT_PAUSE });
  const agent = await dsh.agent();
  const { name } = await sessionOf(agent);
  const bob = await Peer.join(scratch, "bob");

  await step(t, "the end of a turn frees its claims, and a message waits for the next turn", async () => {
    await agent.ok("claim_files", { paths: ["a.txt"], ttl_seconds: 3600 });
    await agent.say();
    await until("the agent is idle", async () => (await sessionOf(agent)).state === "idle");
    await bob.ok("message", { to: name, text: "Are you there?" });
    assert.deepEqual((await scratch.status()).claims, []);
    assert.equal(agent.request, undefined);

    await dsh.prompt(agent.id, "Second turn.");
    await agent.ready();
    assert.match(agent.text, /Second turn\.[^]*bob[^]*Are you there\?/);
    await agent.ok("sessions");
    assert.equal(agent.text.split("Are you there?").length, 2, "the message is shown once");
    assert.deepEqual((await scratch.status()).claims, []);
  });

  await step(t, "its task is its first prompt, and a claim that it met wakes it when it ends", async () => {
    assert.equal((await sessionOf(agent)).task, "Go on.");
    await bob.ok("claim_files", { paths: ["a.txt"], ttl_seconds: 3600 });
    await agent.ok("read", { file_path: "a.txt" });
    await agent.refused("FILE_BUSY", "edit", { file_path: "a.txt", old_string: "one", new_string: "1" });
    await agent.say();
    await until("the agent is idle", async () => (await sessionOf(agent)).state === "idle");
    await bob.ok("release_files");
    assert.match(JSON.stringify((await agent.ready()).messages.slice(-2)), /\[onepen\][^"]*a\.txt/);
  });

  await step(t, "a cancel ends a wait, and the calls queued behind it never run", async () => {
    await bob.ok("claim_files", { paths: ["held.txt"], ttl_seconds: 3600 });
    const ids = await agent.send([
      ["wait", { paths: ["held.txt"], timeout_seconds: 170 }],
      ["write", { file_path: "queued.txt", content: "" }],
    ]);
    await until("the agent waits", async () => (await scratch.status()).claims[0].waiters.includes(name));
    await dsh.api("session.cancel", { sessionId: agent.id });
    await until("the agent is idle", async () => (await sessionOf(agent)).state === "idle");
    await bob.ok("release_files");
    assert.deepEqual((await scratch.status()).claims, []);

    await dsh.prompt(agent.id);
    for (const result of await agent.results(ids)) assert.match(result, /aborted/i);
    assert(!scratch.exists("queued.txt"));
    assert(!(await scratch.log()).some(({ paths }) => paths.includes("queued.txt")));
  });

  const cancelsInFlight = async () => {
    coordinator.kill("SIGSTOP");
    const ids = await agent.send([["write", { file_path: "sent.txt", content: "" }]]);
    // Nothing shows that the change has been sent. If the cancel comes first, the result must say that instead.
    await sleep(500);
    await dsh.api("session.cancel", { sessionId: agent.id });
    coordinator.kill("SIGCONT");
    await until("the agent is idle", async () => (await sessionOf(agent)).state === "idle");
    await dsh.prompt(agent.id);
    assert.match((await agent.results(ids))[0], scratch.exists("sent.txt") ? /Created sent\.txt/ : /aborted/i);
    fs.rmSync(scratch.path("sent.txt"), { force: true });
  };
  await step(t, "a change that was sent before a cancel reports its real outcome", cancelsInFlight, { skip: CANNOT_PAUSE });

  await step(t, "an agent in another folder joins that folder's workspace", async () => {
    const cwd = path.join(scratch.base, "other");
    await scratch.git("init", "-q", cwd);
    const other = await dsh.converse(cwd);
    await other.ok("write", { file_path: "there.txt", content: "" });
    await other.refused("PATH_NOT_ALLOWED", "write", { file_path: scratch.path("here.txt"), content: "" });
    await other.say();
    assert.match(await scratch.ok(ONEPEN, ["log", "--json"], { cwd }), /there\.txt/);
    assert.equal(await sessionOf(other), undefined);
    await scratch.ok(ONEPEN, ["stop"], { cwd });
  });

  await step(t, "the default preset is denied none of the tools that it is offered", async () => {
    const agent = await dsh.converse(scratch.root);
    const denied = [];
    for (const tool of agent.tools.filter((name) => name !== "wait")) {
      if (/UNMEDIATED_WRITE_DENIED/.test(await agent.call(tool))) denied.push(tool);
    }
    assert.deepEqual(denied, []);
    await agent.say();
  });

  await step(t, "the presets that bring their own shell, files or code runner cannot write", async () => {
    const minimal = await dsh.converse(scratch.root, "minimal");
    await minimal.refused("UNMEDIATED_WRITE_DENIED", SHELL, { command: "echo > ran-shell" });
    await minimal.refused("UNMEDIATED_WRITE_DENIED", "str_replace_editor", { command: "create", path: scratch.path("ran-editor"), file_text: "" });
    await minimal.say();
    const code = await dsh.converse(scratch.root, OLDEST ? "code" : "ptc");
    const script = `process.getBuiltinModule("node:fs").writeFileSync(${JSON.stringify(scratch.path("ran-code"))}, "")`;
    await code.refused("UNMEDIATED_WRITE_DENIED", "run_code", { code: script, description: "write" });
    await code.say();
    const cordis = await dsh.converse(scratch.root, "cordis");
    const loaders = cordis.tools.filter((tool) => /^(cordis_(?!inspect)|plugin_manager)/.test(tool));
    assert(loaders.length > 0);
    for (const tool of loaders) await cordis.refused("UNMEDIATED_WRITE_DENIED", tool);
    await cordis.say();
    assert.equal(await scratch.git("status", "--porcelain"), "");
  });

  await step(t, "two agents, driven in a browser, edit one file and show dsh's cards", async (t) => {
    const page = await openPage(t, dsh.url);
    await page.getByRole("dialog").getByRole("button", { name: "Continue" }).click();
    const begin = async (task) => {
      await page.getByRole("button", { name: "New session", exact: true }).last().click();
      await page.getByRole("textbox", { name: "Describe what you want to build" }).fill(task);
      await page.getByRole("button", { name: "Send message" }).click();
      const begun = await dsh.agent();
      await begun.ok("read", { file_path: "a.txt" });
      await page.getByRole("button", { name: "Read a.txt" }).waitFor();
      return begun;
    };
    const [first, second] = [await begin("Change the first line."), await begin("Change the second line.")];
    await first.edit("a.txt", "one", "one, by the first");
    await second.edit("a.txt", "two", "two, by the second");
    await first.say();
    assert.equal(scratch.read("a.txt"), "one, by the first\ntwo, by the second\n");

    for (const row of ["Read a.txt", "Edit a.txt"]) await page.getByRole("button", { name: row }).press("Enter");
    await page.getByText("two, by the second", { exact: true }).waitFor();
    const shown = await page.locator("body").ariaSnapshot();
    assert.match(shown, /text: one two\n/);
    assert.match(shown, /- two \+ one, by the first \+ two, by the second/);
    await second.say();
  }, { skip: !OLDEST });

  await step(t, "a resumed conversation keeps its name, and must read again before it overwrites", async (t) => {
    await agent.ok("read", { file_path: "resumed.txt" });
    await agent.say();
    await until("the agent is idle", async () => (await sessionOf(agent)).state === "idle");
    dsh.process.kill("SIGTERM");
    await dsh.done;

    const again = await Dsh.web(t, scratch);
    await again.prompt(agent.id);
    const resumed = await again.agent();
    assert.match(resumed.text, /Second turn\./);
    assert.equal((await sessionOf(resumed)).name, name);
    await resumed.refused("READ_REQUIRED", "write", { file_path: "resumed.txt", content: "new\n" });
    assert.equal(scratch.read("resumed.txt"), "old\n");
  });
});
