// Gives each agent of a host's process a session, over one bridge.
import { Bridge } from "./bridge.mjs";
import { Session } from "./session.mjs";

/** @import { Config, Identity } from "./types.js" */

export class Sessions {
  #config;
  /** @type {Bridge | undefined} */
  #bridge;
  #closed = false;
  /** @type {Map<string, Promise<Session | undefined>>} */
  #joining = new Map();
  /** @type {Map<string, Session>} */
  #live = new Map();

  /** @param {Config} config */
  constructor(config) {
    this.#config = config;
  }

  /** A bridge that has died is replaced. Its sessions start afresh, with no receipt and no claim. */
  get bridge() {
    if (this.#bridge && !this.#bridge.ended) return this.#bridge;
    if (this.#closed) throw new Error("COORDINATOR_UNAVAILABLE: onepen's plugin has stopped. Nothing was done.");
    this.#joining.clear();
    return (this.#bridge = new Bridge(this.#config));
  }

  /**
   * The agent's session, once its coordinator has answered; nothing in a project that is not protected.
   * @param {Identity} identity
   */
  async join(identity) {
    const { bridge } = this;
    const joining = this.#joining.get(identity.agent) ?? this.#join(bridge, identity);
    this.#joining.set(identity.agent, joining);
    return joining.catch((error) => {
      this.#joining.delete(identity.agent);
      throw error;
    });
  }

  /** @param {Bridge} bridge @param {Identity} identity */
  async #join(bridge, identity) {
    const key = await bridge.request("join", identity);
    if (key === null) return undefined;
    const session = new Session(bridge, key);
    this.#live.set(identity.agent, session);
    return session;
  }

  /** The agent's session, if it has joined. @param {string} agent */
  live(agent) {
    return this.#live.get(agent);
  }

  /** @param {string} agent */
  leave(agent) {
    this.#live.get(agent)?.leave();
    this.#live.delete(agent);
    this.#joining.delete(agent);
  }

  async close() {
    this.#closed = true;
    await this.#bridge?.close();
  }
}
