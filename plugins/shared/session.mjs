// One agent's onepen session, as a host's plugin drives it.

/** @import { Bridge } from "./bridge.mjs" */
/** @import { Call, Reply, Settled, Trust, Window } from "./types.js" */

const WAKE_POLL_MS = 1000;

export class Session {
  #bridge;
  #key;
  #state = "running";
  /** Settles when the last change of state has been reported. Every request waits for it. */
  #reported = Promise.resolve();
  /** @type {{ id: number, callId: string, texts: string[] }[]} Replies whose receipts still stand. */
  #shown = [];
  /** @type {NodeJS.Timeout | undefined} */
  #waking;

  /** @param {Bridge} bridge @param {number} key */
  constructor(bridge, key) {
    this.#bridge = bridge;
    this.#key = key;
  }

  /** @param {string} op @param {object} params @param {AbortSignal} [signal] */
  async request(op, params, signal) {
    await this.#reported;
    return this.#bridge.request(op, { session: this.#key, ...params }, signal);
  }

  /**
   * Whether onepen reads or changes this file. If not, the host does so by itself.
   * @param {string} path @param {"reads" | "writes"} access @returns {Promise<boolean>}
   */
  handles(path, access) {
    return this.request("handles", { path, writes: access === "writes" });
  }

  /**
   * Runs one of onepen's tools. Its receipts stand while the result of `call` holds each of `shown`.
   * @param {Call} call @param {string} tool @param {unknown} args
   * @param {(reply: Reply) => string[]} shown
   * @returns {Promise<Reply>}
   */
  async call(call, tool, args, shown = ({ text }) => [text]) {
    const reply = await this.request("call", { tool, arguments: args }, call.signal);
    this.#shown.push({ id: reply.id, callId: call.id, texts: shown(reply) });
    return reply;
  }

  /**
   * Reads lines for the host's own reader, which shows them as `render` does.
   * @param {Call} call @param {{ file_path: string, offset?: number, limit?: number }} args
   * @param {(window: Window) => string} render
   */
  read(call, args, render) {
    return this.call(call, "read", args, ({ read }) => (read ? [render(read)] : []));
  }

  /**
   * Makes a change for the host's own writer, which shows a refusal whole, and else the notes.
   * @param {Call} call @param {string} tool @param {unknown} args
   */
  change(call, tool, args) {
    return this.call(call, tool, args, ({ code, text, notes }) => [code ? text : notes]);
  }

  /**
   * Reports a request to the model, and each reply that it no longer holds whole. Judging by the
   * messages themselves covers pruning, compaction and whatever another plugin does to a result.
   * @param {(callId: string) => string | undefined} resultOf
   */
  async modelRequest(resultOf) {
    const cut = this.#shown.filter(({ callId, texts }) => {
      const result = resultOf(callId);
      return result === undefined || !texts.every((text) => result.includes(text));
    });
    await this.request("modelRequest", { cut: cut.map(({ id }) => id) });
    const gone = new Set(cut);
    this.#shown = this.#shown.filter((shown) => !gone.has(shown));
  }

  /** The notices and messages that wait. @returns {Promise<string | null>} */
  mail() {
    return this.request("mail", {});
  }

  /**
   * The words that run a command under `onepen exec`.
   * @param {string} label The command as the model wrote it. @returns {Promise<string[]>}
   */
  shellWords(label, background = false) {
    return this.request("shell", { label: label.toWellFormed(), background });
  }

  /**
   * Checkpoints the tree for a tool that may write anything, which `settle` ends. A process that it starts gets `environment`.
   * @param {{ tool: string, trust: Trust, input: unknown }} call @param {AbortSignal} [signal]
   * @returns {Promise<{ environment: Record<string, string>, settle(passed?: boolean): Promise<Settled> }>}
   */
  async admit(call, signal) {
    const { command, environment } = await this.request("admit", call, signal);
    return { environment, settle: (passed) => this.request("settle", { command, passed }) };
  }

  /** The user has begun a turn. The first prompt names the session's task. @param {string} text */
  prompted(text) {
    this.#report("prompted", { text: text.toWellFormed() });
  }

  get state() {
    return this.#state;
  }

  /** @param {"running" | "idle" | "awaitingApproval"} state */
  setState(state) {
    if (state !== this.#state) this.#report("setState", { state });
    this.#state = state;
    if (state !== "idle") clearTimeout(this.#waking);
  }

  /** Calls `wake` with a prompt if something calls for the agent while it stays idle. @param {(prompt: string) => void} wake */
  wakeWith(wake) {
    clearTimeout(this.#waking);
    const timer = setTimeout(async () => {
      // An idle agent has nobody to tell of a lost coordinator, and another may come.
      const prompt = await this.request("wake", {}).catch(() => null);
      if (this.#waking !== timer || this.#state !== "idle" || this.#bridge.ended) return;
      if (prompt === null) this.wakeWith(wake);
      else wake(prompt);
    }, WAKE_POLL_MS).unref();
    this.#waking = timer;
  }

  leave() {
    clearTimeout(this.#waking);
    this.#waking = undefined;
    this.#report("leave", {});
  }

  /** @param {string} op @param {object} params */
  #report(op, params) {
    // An event has nobody to tell of a lost coordinator. The next tool call will.
    this.#reported = this.request(op, params).catch(() => {});
  }
}

/** A window's lines, with a word on one that is cut. @param {Window} window */
export function linesOf({ lines, cut }) {
  return cut ? lines.with(-1, `${lines.at(-1)}... (line truncated)`) : lines;
}
