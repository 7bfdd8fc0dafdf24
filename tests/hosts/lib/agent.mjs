// A real host whose model is the test. Each request waits until the test says what the model does
// next, so a test reads as one conversation, and other agents can act between any two steps.
import assert from "node:assert/strict";
import path from "node:path";

import { serve } from "./mock.mjs";
import { ONEPEN } from "./scratch.mjs";

/** The prompt of a subagent, by which its requests are told from its parent's. */
export const SUBTASK = "Do the delegated part.";

/**
 * One agent's side of the requests. A `dialect` is what differs between hosts:
 *   parse(request) -> { tools, userText, result(id) }, where `tools` is empty for a title or summary
 *   answer(response, { text } | { id, name, args, more }, request), where `more` are further calls
 *   tool(name) -> the host's name for one of onepen's tools
 *   shell(command) -> [tool, args]
 *   own: { read(path), edit(path, from, to), write(path, content) } -> [tool, args], its own file tools
 *   keeps: those of the three that a model still uses under onepen
 */
class Conversation {
  #requests = [];
  #wake = () => {};
  static #calls = 0;
  static #newId = () => `call_${process.pid}_${++Conversation.#calls}`;

  constructor(dialect, ended, { cwd, stock }) {
    this.cwd = cwd;
    this.stock = stock;
    this.dialect = dialect;
    this.ended = ended;
  }

  arrive(request) {
    this.#requests.push(request);
    this.#wake();
  }

  /** The request that the model has to answer now. */
  async request() {
    if (this.#requests.length === 0) {
      const exited = await Promise.race([new Promise((resolve) => (this.#wake = resolve)), this.ended()]);
      assert(!exited, `the host ended with ${exited?.status}:\n${exited?.stdout}\n${exited?.stderr}`);
    }
    return this.#requests[0];
  }

  async #answer(answer) {
    const request = await this.request();
    this.#requests.shift();
    this.dialect.answer(request.response, answer, request);
  }

  /** Calls a tool by the host's name for it, without waiting for the result. */
  async begin(name, args, extra) {
    const id = Conversation.#newId();
    await this.#answer({ id, name, args, ...extra });
    return id;
  }

  /** Calls a tool by the host's name for it, and returns the text that the model is shown. */
  async call(name, args, extra) {
    const id = await this.begin(name, args, extra);
    const shown = (await this.request()).result(id);
    return this.dialect.asksAgain?.test(shown) ? this.call(name, args, extra) : shown;
  }

  /** Makes several calls, each `[tool, args]`, in one response. */
  async together(...calls) {
    const [first, ...more] = calls.map(([name, args]) => ({ id: Conversation.#newId(), name, args }));
    await this.#answer({ ...first, more });
    await this.request();
  }

  /** Calls one of onepen's tools. */
  onepen(name, args = {}) {
    return this.call(this.dialect.tool(name), args);
  }

  shell(command) {
    return this.call(...this.dialect.shell(command));
  }

  /** The call of a file tool as a model makes it in this host, which may be its own tool or onepen's. */
  fileCall(name, file, ...rest) {
    if (this.stock || this.dialect.keeps?.includes(name)) return this.dialect.own[name](path.resolve(this.cwd, file), ...rest);
    const args = { read: {}, edit: { old_string: rest[0], new_string: rest[1] }, write: { content: rest[0] } };
    return [this.dialect.tool(name), { file_path: file, ...args[name] }];
  }

  read(file) {
    return this.call(...this.fileCall("read", file));
  }

  replace(file, from, to) {
    return this.call(...this.fileCall("edit", file, from, to));
  }

  write(file, content) {
    return this.call(...this.fileCall("write", file, content));
  }

  /** Reads a file and replaces `from` with `to` in it. */
  async edit(file, from, to) {
    await this.read(file);
    return this.replace(file, from, to);
  }

  say(text = "Done.", extra = {}) {
    return this.#answer({ text, ...extra });
  }
}

export class Agent extends Conversation {
  #exited;
  #lastWords = false;

  /**
   * Starts a host in `scratch`: by `onepen run`, or by itself if `bare` or `stock`. On Linux it can have a `terminal`. Besides the above,
   * `dialect.launch(scratch, url, options)` prepares the host and gives `{ args, env }`.
   */
  static async start(t, dialect, scratch, { stock, bare = stock, name, env, terminal, keepStdin = terminal, deadline, cwd = scratch.root, ...options } = {}) {
    const agent = new Agent(dialect, { cwd, stock });
    const model = await serve(t, (request, response) => agent.#hear(request, response));
    const launch = dialect.launch(scratch, model.url, options);
    const run = [ONEPEN, "run", ...(name ? ["--name", name] : [])];
    const words = [...(bare ? [] : run), dialect.name, ...launch.args];
    const line = `stty cols 200 rows 50; TERM=xterm exec ${words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ")}`;
    const [program, ...args] = terminal ? ["script", "-qec", line, "/dev/null"] : words;
    agent.process = scratch.start(program, args, { env: { ...launch.env, ...env }, keepStdin, deadline, cwd });
    agent.#exited = agent.process.done;
    return agent;
  }

  constructor(dialect, place) {
    const ended = () => this.#exited;
    super(dialect, ended, place);
    this.subagent = new Conversation(dialect, ended, place);
  }

  #hear(request, response) {
    if (request.method !== "POST") return response.writeHead(404).end();
    const parsed = { ...request, ...this.dialect.parse(request), response };
    if (parsed.tools.length === 0 || this.#lastWords) return this.dialect.answer(response, { text: "<state_snapshot>A summary.</state_snapshot>" }, parsed);
    (parsed.userText.includes(SUBTASK) ? this.subagent : this).arrive(parsed);
  }

  /** Ends the turn, and waits for the host to exit in order. */
  async finish() {
    await this.request();
    this.#lastWords = true;
    await this.say();
    this.process.child.stdin.end();
    const exited = await this.#exited;
    assert.equal(exited.status, 0, exited.stdout + exited.stderr);
    return exited;
  }
}

/** The text in a message's content, however the host nests it. */
export function textOf(content) {
  if (Array.isArray(content)) return content.map(textOf).join("\n");
  return typeof content === "string" ? content : (content?.text ?? "");
}
