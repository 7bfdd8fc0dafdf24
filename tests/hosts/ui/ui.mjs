// A real `onepen ui` in a scratch checkout, open in a real Chromium.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { DatabaseSync } from "node:sqlite";
import { after } from "node:test";

import { Peer } from "../lib/peer.mjs";
import { DEADLINE_MS, until } from "../lib/process.mjs";
import { ONEPEN, Scratch, requireInstalled } from "../lib/scratch.mjs";

/** Chromium from PATH, or else the Chrome that Windows and macOS keep elsewhere. */
const executablePath = process.env.PATH.split(path.delimiter).map((folder) => path.join(folder, "chromium")).find(fs.existsSync);
const which = executablePath ? { executablePath } : { channel: "chrome" };
const browser = await requireInstalled("playwright-core").chromium.launch({ ...which, timeout: DEADLINE_MS });
after(() => browser.close());

/** Shorter than a process gets, since the steps after a failed one each wait it out too. */
const WAIT_MS = Number(process.env.ONEPEN_TEST_WAIT_MS ?? 60_000);

export const NOTES = "one\ntwo\nthree\nfour\nfive\n";

export class Ui {
  /** What went wrong in the page: an exception, a broken policy, an alert, a request for another host. */
  faults = [];

  /** Opens the page on a checkout of `files`. The test `t` fails if the page has any fault. */
  static async open(t, files, options = {}) {
    const ui = new Ui();
    ui.scratch = await Scratch.create(null, files);
    ui.page = await browser.newPage({ locale: "en-US", viewport: { width: 1440, height: 900 }, reducedMotion: "reduce", ...options });
    t.after(async () => {
      await ui.page.close();
      await ui.scratch.dispose();
      assert.deepEqual(ui.faults, []);
    });
    ui.server = ui.scratch.start(ONEPEN, ["ui"]);
    ui.url = await until("the address is printed", () => ui.server.output.stdout.match(/^(http:\S+)\n/)?.[1]);
    ui.page.setDefaultTimeout(WAIT_MS);
    ui.page.on("pageerror", (error) => ui.faults.push(error.stack));
    ui.page.on("dialog", (dialog) => ui.faults.push(`${dialog.type()}: ${dialog.message()}`));
    ui.page.on("request", (request) => request.url().startsWith(ui.url) || ui.faults.push(request.url()));
    ui.page.on("console", (message) => message.text().includes("net::ERR_") || ui.faults.push(message.text()));
    await ui.page.goto(ui.url);
    await ui.shows(".link", "Live");
    return ui;
  }

  /** An agent on a real `onepen mcp`, whose client calls itself `host`. */
  async join(name, host = "peer") {
    const started = this.scratch.start(ONEPEN, ["mcp", "--name", name], { keepStdin: true });
    const peer = new Peer(started);
    await peer.request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: host, version: "1" } });
    started.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", method: "notifications/initialized" })}\n`);
    await peer.ok("sessions");
    return peer;
  }

  panel(name) {
    return this.page.getByRole("region", { name, exact: true });
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  /** Waits until the elements that `selector` finds have these texts, in order. A pattern may stand for one. */
  async shows(selector, ...expected) {
    let texts;
    const fits = (wanted, index) => (wanted instanceof RegExp ? wanted.test(texts[index]) : wanted === texts[index]);
    const matches = async () => {
      texts = await this.page.locator(selector).allTextContents();
      return texts.length === expected.length && expected.every(fits);
    };
    await until(selector, matches, WAIT_MS).catch(() => assert.deepEqual(texts, expected, `${selector} ${JSON.stringify({ texts, faults: this.faults })}`));
  }

  /** Opens a session's work, by its card. */
  async review(name) {
    await this.panel("Sessions").getByRole("button", { name, exact: true, pressed: false }).click();
    await this.shows(".detail > header .who", name);
  }

  /** Waits until the cards, what needs a person, and the work on show are what the command line says. */
  async agrees(name) {
    const marks = ({ added, removed }) => `${added ? `+${added}` : ""}${removed ? `−${removed}` : ""}`;
    const { files } = JSON.parse(await this.scratch.onepen("diff", "--json", "--uncertain", "--session", name));
    await this.shows(".detail .toggle .path:last-child", ...files.map(({ path }) => path));
    await this.shows(".detail .file .counts", ...files.map(marks));
    const lines = files.flatMap(({ hunks }) => hunks.split("\n").filter((line) => /^[-+]/.test(line)));
    await this.shows(".detail :is(.added, .removed) bdi", ...lines.map((line) => line.slice(1)));
    const { work } = await this.scratch.status();
    for (const { session, files } of work) {
      await this.shows(`.session:has(.cover :text-is("${session}")) .work`, new RegExp(`^${files.length} file`));
    }
    await this.shows(".session:not([data-hue=person]) .work", ...work.map(() => /./));
    await this.needs(...(await this.scratch.status()).needsYou.map(({ kind }) => kind));
    return files;
  }

  /** Waits until `onepen status` has needs of these kinds, and the list and the tab's title have them too. */
  async needs(...kinds) {
    let needs;
    const hasThem = async () => (needs = (await this.scratch.status()).needsYou).map(({ kind }) => kind).join() === kinds.join();
    await until("status has the needs", hasThem, WAIT_MS).catch(() => assert.deepEqual(needs, kinds));
    await this.shows(".need > p", ...needs.map(({ text }) => text));
    assert.equal(await this.page.title(), `${kinds.length > 0 ? `(${kinds.length}) ` : ""}repo · onepen`);
    return needs;
  }

  /** Starts a command of a session's, which runs `script` and then waits. Returns how to end it. */
  async startCommand(name, script = "") {
    const { child, done, output } = this.scratch.start(ONEPEN, ["exec", "--session", name, "--", "node", "-e", `${script}; console.log('up'); process.stdin.resume()`], { keepStdin: true });
    await until(`the command of ${name} runs`, () => output.stdout.includes("up"));
    return () => {
      child.stdin.end();
      return done;
    };
  }

  /** The name of the element that has the focus. */
  focused() {
    return this.page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
  }

  /** Stops the coordinator, and leaves the newest change open with its evidence lost, as a crash and a bad disk would. */
  async damageNewestChange() {
    await this.scratch.onepen("stop");
    const journal = fs.globSync("**/journal.db", { cwd: this.scratch.env.ONEPEN_HOME });
    const db = new DatabaseSync(path.join(this.scratch.env.ONEPEN_HOME, journal[0]));
    const { seq } = db.prepare("SELECT max(seq) AS seq FROM changes").get();
    db.exec(`UPDATE changes SET outcome = 'unknown' WHERE seq = ${seq};
             INSERT OR REPLACE INTO intents (seq, steps, seal) VALUES (${seq}, '[]', zeroblob(32))`);
    db.close();
  }
}
