// Another agent in the checkout: a bare MCP client on a real `onepen mcp`.
import assert from "node:assert/strict";
import readline from "node:readline";

import { DEADLINE_MS } from "./process.mjs";
import { ONEPEN } from "./scratch.mjs";

export class Peer {
  #process;
  #waiting = new Map();
  #lastId = 0;

  /** Joins `scratch` as the session `name`. The peer ends with the scratch checkout. */
  static async join(scratch, name) {
    const peer = new Peer(scratch.start(ONEPEN, ["mcp", "--name", name], { keepStdin: true, deadline: 5 * DEADLINE_MS }));
    const clientInfo = { name: "peer", version: "1" };
    await peer.request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
    peer.#send({ method: "notifications/initialized" });
    return peer;
  }

  constructor(started) {
    this.#process = started;
    readline.createInterface({ input: started.child.stdout }).on("line", (line) => {
      const message = JSON.parse(line);
      if (!message.method) this.#waiting.get(message.id)?.(message);
    });
  }

  #send(message) {
    this.#process.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  async request(method, params) {
    const id = ++this.#lastId;
    const answered = new Promise((resolve) => this.#waiting.set(id, resolve));
    const ended = this.#process.done.then(({ stderr }) => ({ error: `onepen mcp ended: ${stderr}` }));
    this.#send({ id, method, params });
    const { result, error } = await Promise.race([answered, ended]);
    assert.equal(error, undefined);
    return result;
  }

  /** Calls a tool, and returns `{ text, isError }`. */
  async call(name, args = {}) {
    const { content, isError = false } = await this.request("tools/call", { name, arguments: args });
    return { text: content.map((part) => part.text).join("\n"), isError };
  }

  /** Calls a tool that must succeed, and returns its text. */
  async ok(name, args) {
    const { text, isError } = await this.call(name, args);
    assert(!isError, text);
    return text;
  }

  /** Reads a file, and replaces `from` with `to` in it. */
  async edit(file_path, from, to) {
    await this.ok("read", { file_path });
    return this.ok("edit", { file_path, old_string: from, new_string: to });
  }

  close() {
    this.#process.child.stdin.end();
    return this.#process.done;
  }
}
