// Real dsh processes, each with a model that says what the test tells it to.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import path from "node:path";

import { sendJson, serve } from "../lib/mock.mjs";
import { DEADLINE_MS, until } from "../lib/process.mjs";
import { INSTALL, ONEPEN } from "../lib/scratch.mjs";
import { OLDEST, allText, api } from "./model.mjs";

const NPM_DSH = path.join(INSTALL, "node_modules/@deepseek-ai/dsh/lib/bin.js");
/** The name of the shell tool that dsh offers on this platform. */
export const SHELL = process.platform === "win32" ? "pwsh" : "bash";

/** A row that loads one of the plugins beside this file. */
export function plugin(name, config) {
  return { insert: [{ id: `test-${name}`, name: new URL(`./plugins/${name}.mjs`, import.meta.url).href, config }] };
}

/** A row that connects plugins/mcp-server.mjs. */
export function mcpServer(serverName, cwd) {
  const args = [path.join(import.meta.dirname, "plugins/mcp-server.mjs"), serverName];
  const config = { transport: "stdio", serverName, command: process.execPath, args, cwd, failOnStartupError: true };
  return { insert: [{ id: `mcp-${serverName}`, name: "@deepseek-ai/dsh-mcp-client", config }] };
}

/** What keeps dsh on the scripted model at `url`. The build of PyPI has no default home. */
export function environment(scratch, url) {
  return { DSH_HOME: scratch.env.DSH_HOME ?? path.join(scratch.home, ".dsh"), DSH_TELEMETRY_DISABLED: "1", DEEPSEEK_API_KEY: "dummy", DEEPSEEK_BASE_URL: url };
}

/** One conversation, from the model's side. `request` is the one that waits for an answer. */
class Agent {
  request;
  #response;
  #dsh;

  constructor(dsh, id) {
    this.#dsh = dsh;
    this.id = id;
  }

  asked(request, response) {
    this.request = request;
    this.#response = response;
  }

  /** Resolves with the request once there is one. */
  ready() {
    return this.#dsh.until("dsh asks the model", () => this.request);
  }

  get tools() {
    return api.tools(this.request);
  }

  /** All that the waiting request shows the model. */
  get text() {
    return allText([this.request.system, this.request.messages]);
  }

  async #answer(send) {
    await this.ready();
    this.request = undefined;
    send(this.#response);
  }

  /** Answers with calls, each `[name, arguments]`, and returns their ids without waiting. */
  async send(calls, { promptTokens } = {}) {
    const made = calls.map(([name, args = {}]) => ({ id: `call-${randomUUID()}`, name, args }));
    await this.#answer((response) => api.answer(response, { calls: made, tokens: promptTokens }));
    return made.map(({ id }) => id);
  }

  async results(ids) {
    const request = await this.ready();
    return ids.map((id) => api.result(request, id));
  }

  async calls(calls, options) {
    return this.results(await this.send(calls, options));
  }

  async call(name, args, options) {
    return (await this.calls([[name, args]], options))[0];
  }

  async ok(name, args) {
    const text = await this.call(name, args);
    assert.doesNotMatch(text, /^Error/);
    return text;
  }

  async refused(code, name, args) {
    const text = await this.call(name, args);
    assert.match(text, new RegExp(`^Error: ${code}: `));
    return text;
  }

  edit(file_path, old_string, new_string) {
    return this.ok("edit", { file_path, old_string, new_string });
  }

  shell(command, more) {
    return this.call(SHELL, { command, description: "a test's command", ...more });
  }

  /** Ends the turn. */
  say(text = "Done.") {
    return this.#answer((response) => api.answer(response, { text }));
  }

  /** Refuses the request as too long, which makes dsh compact the conversation and ask again. */
  async overflow() {
    const error = { message: "This model's maximum context length is 1000 tokens", type: "invalid_request_error" };
    await this.#answer((response) => sendJson(response, { error }, 400));
    await this.ready();
  }
}

export class Dsh {
  /** What plugins/witness.mjs has reported: `{ type, session, answer }`. */
  events = [];
  #agents = new Map();
  #taken = 0;

  /**
   * Starts `onepen run dsh` in `scratch`, or with `bare`, dsh itself. `rows` are patched in last.
   * `args` default to one headless task.
   */
  static async start(t, scratch, { name, bare, rows = [], args, env, cwd = scratch.root, binary = ONEPEN } = {}) {
    const dsh = new Dsh();
    dsh.model = await serve(t, (request, response) => dsh.#handle(request, response));
    const patch = path.join(scratch.base, `${randomUUID()}.yml`);
    scratch.write(patch, JSON.stringify([plugin("witness", { url: dsh.model.url }), ...rows]));
    const [profile, ...rest] = args ?? ["headless", "Do as the test says."];
    const words = ["--profile", profile, "--patch", patch, ...rest];
    const options = {
      cwd,
      // One process serves many steps.
      deadline: 3 * DEADLINE_MS,
      env: { ...environment(scratch, dsh.model.url), ...env },
    };
    dsh.process = bare
      ? scratch.start(...(OLDEST ? [process.execPath, [NPM_DSH, ...words]] : ["dsh", words]), options)
      : scratch.start(binary, ["run", ...(name ? ["--name", name] : []), "dsh", ...words], options);
    dsh.done = dsh.process.done.finally(() => (dsh.ended = true));
    return dsh;
  }

  /** Starts a headless dsh, and returns its agent once that has asked the model. */
  static async headless(t, scratch, options) {
    const dsh = await Dsh.start(t, scratch, options);
    return Object.assign(await dsh.agent(), { dsh });
  }

  static async web(t, scratch, options) {
    const dsh = await Dsh.start(t, scratch, { ...options, args: ["web", "--no-open", "--port", "0"] });
    dsh.url = await dsh.until("dsh serves", () => /dsh web: (\S+)/.exec(dsh.process.output.stdout)?.[1]);
    // dsh 0.2 prints a link with a token, and trades that for a cookie.
    dsh.cookie = (await fetch(dsh.url, { redirect: "manual" })).headers.get("set-cookie")?.split(";")[0] ?? "";
    return dsh;
  }

  #handle({ url, headers, body }, response) {
    if (url === "/witness") {
      this.events.push({ ...body, answer: (value) => sendJson(response, value) });
      if (body.type !== "approval") sendJson(response, null);
    } else if (!body?.messages) {
      response.writeHead(404).end();
    } else if (!body.tools || headers["x-deepseek-harness-compact"]) {
      api.answer(response, { text: "A title or a summary." });
    } else {
      const id = headers["x-deepseek-harness-session-id"];
      if (!this.#agents.has(id)) this.#agents.set(id, new Agent(this, id));
      this.#agents.get(id).asked(body, response);
    }
  }

  get modelRequests() {
    return this.model.requests.filter(({ url }) => url !== "/witness").length;
  }

  /** Like `until`, but fails at once if dsh ends. */
  until(what, condition) {
    return until(what, async () => {
      const value = await condition();
      assert(value || !this.ended, `dsh ended before ${what}:\n${this.process.output.stderr}`);
      return value;
    });
  }

  /** The next agent to ask the model for the first time. */
  agent() {
    const index = this.#taken++;
    return this.until("a new agent asks the model", () => [...this.#agents.values()][index]);
  }

  /** Takes the first event of this type, and of this session if one is named. */
  event(type, session) {
    return this.until(`the event ${type}`, () => {
      const index = this.events.findIndex((event) => event.type === type && (!session || event.session === session));
      return index >= 0 && this.events.splice(index, 1)[0];
    });
  }

  /** Calls the Web profile's API, as its page does. */
  async api(name, request) {
    const [method, payload] = OLDEST ? [name, request] : [name.replace(".", "/"), { args: { request } }];
    const body = JSON.stringify({ type: "client-request", rpcId: randomUUID(), method, payload });
    const headers = { "content-type": "application/json", cookie: this.cookie };
    const response = await fetch(new URL(`/api/${method}`, this.url), { method: "POST", headers, body });
    assert(response.ok, `${method}: ${response.status}\n${this.process.output.stderr}`);
    const { result } = await response.json();
    assert(result.ok, JSON.stringify(result));
    return result.value;
  }

  prompt(sessionId, text = "Go on.") {
    return this.api("session.prompt", { ...(OLDEST ? {} : { requestId: randomUUID() }), sessionId, mode: "queue", content: [{ type: "text", text }] });
  }

  /** Starts a Web conversation in `cwd`. */
  async converse(cwd, agentPreset) {
    await this.prompt((await this.api("session.create", { cwd, agentPreset })).sessionId);
    return this.agent();
  }
}

/** Lets a headless agent finish, and checks that dsh then exits in order. */
export async function finish(agent) {
  await agent.say();
  const { status, stderr } = await agent.dsh.done;
  assert.equal(status, 0, stderr);
}

/**
 * A subtest that ends its parent if it fails. Steps share a dsh, which is slow to start, and the next
 * one would only wait out its deadline on an agent that is stuck.
 */
export async function step(t, name, body, options = {}) {
  let passed = Boolean(options.skip);
  await t.test(name, options, async (t) => {
    await body(t);
    passed = true;
  });
  assert(passed, `the steps after "${name}" were not run`);
}
