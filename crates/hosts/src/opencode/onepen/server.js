// Written by onepen, which also removes it.
//
// The plugin's own connection to `onepen mcp`. OpenCode lets no plugin call a server of its own list.
import { spawn } from "node:child_process";
import readline from "node:readline";

export const ONEPEN = "ONEPEN_BINARY";

/** @typedef {{ id: string, parent?: string, limit?: [number, number], response?: number, unconfined?: boolean }} Caller */
/** @typedef {{ name: string, description: string, inputSchema: any, annotations?: { destructiveHint?: boolean } }} Definition */

/** A call that onepen has refused. The message is for the model. */
export class Refused extends Error {}

/** Starts the process when it is first needed, and again if it has ended. */
export class Server {
  /** @type {Promise<{ send(message: object): void, end(): void, instructions: string }> | undefined} */
  #connection;
  /** @type {Map<number, (answer: { result?: any, error?: { message: string } }) => void>} */
  #waiting = new Map();
  #lastId = 0;

  /** @param {string} directory */
  constructor(directory) {
    this.directory = directory;
  }

  async #start() {
    const child = spawn(ONEPEN, ["mcp", "--host", "opencode"], { cwd: this.directory, stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
    let hasEnded = false;
    const ended = () => {
      if (hasEnded) return;
      hasEnded = true;
      this.#connection = undefined;
      const message = "onepen ended before it answered, so a change may or may not have landed. Read the file again.";
      for (const answer of this.#waiting.values()) answer({ error: { message } });
    };
    child.on("error", ended).on("close", ended).stdin.on("error", ended);
    readline.createInterface({ input: child.stdout }).on("line", (line) => {
      const answer = JSON.parse(line);
      if (!answer.method) this.#waiting.get(answer.id)?.(answer);
    });
    const send = (/** @type {object} */ message) => void child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "opencode", version: "1" } };
    const { instructions } = await this.#exchange(send, "initialize", hello);
    send({ method: "notifications/initialized" });
    return { send, end: () => void child.stdin.end(), instructions };
  }

  /**
   * @param {(message: object) => void} send
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} [signal]
   * @returns {Promise<any>}
   */
  #exchange(send, method, params, signal) {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      const cancel = () => {
        send({ method: "notifications/cancelled", params: { requestId: id } });
        this.#waiting.get(id)?.({ error: { message: "The call was cancelled." } });
      };
      this.#waiting.set(id, ({ result, error }) => {
        this.#waiting.delete(id);
        signal?.removeEventListener("abort", cancel);
        if (error) reject(new Error(error.message));
        else resolve(result);
      });
      signal?.addEventListener("abort", cancel);
      send({ id, method, params });
    });
  }

  #connect() {
    return (this.#connection ??= this.#start());
  }

  /** @returns {Promise<{ instructions: string, tools: Definition[] }>} What the model is to be given. */
  async offer() {
    const { send, instructions } = await this.#connect();
    const { tools } = await this.#exchange(send, "tools/list", {});
    const hidden = ["host_adapter", "edit", "write", ...(await this.ask({ id: "" }, { op: "hidden" })).tools];
    return { instructions, tools: tools.filter((/** @type {Definition} */ { name }) => !hidden.includes(name)) };
  }

  /**
   * @param {Caller} caller
   * @param {string} name
   * @param {object} args
   * @param {AbortSignal} [signal]
   * @returns {Promise<string>}
   */
  async call(caller, name, args, signal) {
    const { send } = await this.#connect();
    const { content, isError } = await this.#exchange(send, "tools/call", { name, arguments: { ...args, _onepen: caller } }, signal);
    if (isError) throw new Refused(content[0].text);
    return content[0].text;
  }

  /**
   * @param {Caller} caller
   * @param {object} request
   */
  async ask(caller, request) {
    return JSON.parse(await this.call(caller, "host_adapter", request));
  }

  async close() {
    (await this.#connection)?.end();
  }
}
