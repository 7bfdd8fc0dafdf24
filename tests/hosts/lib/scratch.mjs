// A throwaway git checkout and home folder, and an environment that holds nothing of the user's.
import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";

import { start } from "./process.mjs";

function given(name) {
  assert(process.env[name], `${name} is not set; run this with \`cargo xtask test SUITE\``);
  return process.env[name];
}

/** The binary under test. */
export const ONEPEN = given("ONEPEN_TEST_BIN");
/** The folder that holds this suite's `node_modules`. */
export const INSTALL = given("ONEPEN_TEST_INSTALL");
/** Loads one of this suite's packages. */
export const requireInstalled = createRequire(INSTALL + path.sep);

const WINDOWS_BASICS = ["SystemRoot", "ComSpec", "PATHEXT", "windir"];

export class Scratch {
  #started = [];

  /**
   * Makes a checkout with `files` (path to content) committed. It is removed, and its processes are
   * ended, when the test `t` ends; with no `t`, call `dispose`. ONEPEN_TEST_KEEP=1 keeps the folder.
   */
  static async create(t, files = {}) {
    const scratch = new Scratch();
    t?.after(() => scratch.dispose());
    for (const [name, content] of Object.entries(files)) scratch.write(name, content);
    await scratch.git("init", "-q", "-b", "main");
    await scratch.git("add", "-A");
    await scratch.git("commit", "-q", "--allow-empty", "-m", "start");
    return scratch;
  }

  constructor() {
    this.base = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "onepen-")));
    [this.root, this.home, this.tmp] = ["repo", "home", "tmp"].map((name) => {
      fs.mkdirSync(path.join(this.base, name));
      return path.join(this.base, name);
    });
    fs.writeFileSync(path.join(this.home, ".gitconfig"), "[user]\nname = test\nemail = test@example.com\n");
    const ours = [path.dirname(ONEPEN), path.dirname(process.execPath), process.env.ONEPEN_TEST_PATH ?? path.join(INSTALL, "node_modules", ".bin")];
    const system = process.platform === "win32" ? [process.env.PATH] : ["/usr/local/bin", "/usr/bin", "/bin"];
    this.env = {
      ...Object.fromEntries(WINDOWS_BASICS.filter((name) => process.env[name]).map((name) => [name, process.env[name]])),
      PATH: [...ours, ...system].join(path.delimiter),
      HOME: this.home,
      USERPROFILE: this.home,
      TMPDIR: this.tmp,
      LANG: "C.UTF-8",
      ONEPEN_HOME: path.join(this.base, "state"),
    };
  }

  path(name) {
    return path.resolve(this.root, name);
  }

  read(name) {
    return fs.readFileSync(this.path(name), "utf8");
  }

  exists(name) {
    return fs.existsSync(this.path(name));
  }

  /** Writes as an outside program would. `name` may be absolute. */
  write(name, content) {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), content);
  }

  /** Like `start` of process.mjs, in the checkout. `options.env` adds to the scratch environment. */
  start(program, args, options = {}) {
    const started = start(program, args, { cwd: this.root, ...options, env: { ...this.env, ...options.env } });
    this.#started.push(started);
    return started;
  }

  run(program, args, options) {
    return this.start(program, args, options).done;
  }

  /** Runs a program that must succeed, and returns its stdout. */
  async ok(program, args, options) {
    const { status, stdout, stderr } = await this.run(program, args, options);
    assert.equal(status, 0, `${program} ${args.join(" ")}\n${stdout}\n${stderr}`);
    return stdout;
  }

  git(...args) {
    return this.ok("git", args);
  }

  onepen(...args) {
    return this.ok(ONEPEN, args);
  }

  async status() {
    return JSON.parse(await this.onepen("status", "--json"));
  }

  /** The changes on record, newest first. */
  async log() {
    return (await this.onepen("log", "--json")).split("\n").filter(Boolean).map((line) => JSON.parse(line));
  }

  /** Sends a session a message from the person, as the page does. */
  async tell(to, text) {
    const socket = net.connect(JSON.parse(this.read(".git/onepen/state.json")).endpoint);
    const answers = readline.createInterface({ input: socket })[Symbol.asyncIterator]();
    for (const [method, params] of [["hello", { protocol: 1, role: "person" }], ["sendMessage", { requestId: crypto.randomUUID(), to, text }]]) {
      socket.write(`${JSON.stringify({ method, params })}\n`);
      assert.equal(JSON.parse((await answers.next()).value).error, undefined);
    }
    socket.end();
  }

  async dispose() {
    const running = this.#started.filter(({ child }) => child.exitCode === null && child.signalCode === null);
    for (const { kill } of running) kill();
    await Promise.allSettled(running.map(({ done }) => done));
    await this.run(ONEPEN, ["stop"]);
    if (process.env.ONEPEN_TEST_KEEP) console.log(`kept ${this.base}`);
    else fs.rmSync(this.base, { recursive: true, force: true, maxRetries: 10 });
  }
}
