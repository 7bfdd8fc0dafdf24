// The `onepen bridge` child process: numbered requests and their replies, one line of JSON each.
import { spawn, spawnSync } from "node:child_process";
import readline from "node:readline";

/** @import { Config, Offer } from "./types.js" */

/** @param {Config} config */
function bridgeWords({ host, setUp }) {
  return ["bridge", "--host", host, ...(setUp ? ["--set-up"] : [])];
}

/**
 * What onepen adds for an agent in `folder`, or `null` if that is not protected. It blocks, since a
 * host settles an agent's tools at once.
 * @param {Config} config @param {string} folder
 * @param {string[]} tools The host's tools that run only if `allow_tools` names them.
 * @returns {Offer | null}
 */
export function offer(config, folder, tools = []) {
  const words = [...bridgeWords(config), "--offer", folder, "--", ...tools];
  const { error, status, stdout, stderr } = spawnSync(config.bin, words, { encoding: "utf8", windowsHide: true });
  if (status !== 0) throw new Error(`\`${config.bin} bridge\` failed: ${error?.message ?? stderr.trim()}`);
  return JSON.parse(stdout);
}

export class Bridge {
  ended = false;
  #child;
  #closed;
  #lastId = 0;
  /** @type {Map<number, { op: string, resolve(value: any): void, reject(error: Error): void }>} */
  #waiting = new Map();

  /** @param {Config} config */
  constructor(config) {
    const { bin } = config;
    this.#child = spawn(bin, bridgeWords(config), {
      stdio: ["pipe", "pipe", "inherit"],
      // Ctrl-C must not reach it, or a change in flight would lose its outcome. It leaves when its input ends.
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    // A broken pipe is reported below, as the end of the process.
    this.#child.stdin.on("error", () => {});
    readline.createInterface({ input: this.#child.stdout }).on("line", (line) => this.#answer(JSON.parse(line)));
    let cause = "it has ended";
    this.#child.on("error", (error) => (cause = error.message));
    this.#closed = new Promise((resolve) => this.#child.on("close", resolve)).then(() => {
      this.ended = true;
      for (const { op, reject } of this.#waiting.values()) {
        const code = op === "call" ? "OUTCOME_UNKNOWN" : "COORDINATOR_UNAVAILABLE";
        reject(new Error(`${code}: \`${bin} bridge\` did not answer: ${cause}. Read the files again; if it recurs, run \`onepen doctor\`.`));
      }
      this.#waiting.clear();
    });
  }

  /**
   * Resolves with the answer, or rejects with the refusal. A cancelled request is still answered,
   * since only onepen knows whether it had acted.
   * @param {string} op
   * @param {object} params
   * @param {AbortSignal} [signal]
   * @returns {Promise<any>}
   */
  async request(op, params, signal) {
    signal?.throwIfAborted();
    if (this.ended) throw new Error("COORDINATOR_UNAVAILABLE: `onepen bridge` has ended. Nothing was done; try again.");
    const id = ++this.#lastId;
    const cancel = () => this.#send({ id, op: "cancel" });
    signal?.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        this.#waiting.set(id, { op, resolve, reject });
        this.#send({ id, op, ...params });
      });
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** Ends every session, which frees its claims. */
  close() {
    this.#child.stdin.end();
    return this.#closed;
  }

  /** @param {object} message */
  #send(message) {
    this.#child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** @param {{ id: number, ok?: unknown, refusal?: string }} reply */
  #answer({ id, ok, refusal }) {
    const waiter = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (refusal === undefined) waiter?.resolve(ok);
    else waiter?.reject(new Error(refusal));
  }
}
