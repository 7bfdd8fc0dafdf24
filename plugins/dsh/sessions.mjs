// Gives each dsh agent a onepen session, and reports what happens to the agent.
import { randomUUID } from "node:crypto";

import { Bridge } from "./bridge.mjs";

/** @import { Agent, Config, Context, Conversation, Execution, Message, Reply } from "./types.js" */

export class Sessions {
  #config;
  #bridge;
  #closed = false;
  /** @type {WeakMap<Conversation, Promise<Session | undefined>>} */
  #joined = new WeakMap();
  /** @type {WeakMap<Conversation, Session>} */
  #live = new WeakMap();

  /** @param {Config} config */
  constructor(config) {
    this.#config = config;
    this.#bridge = new Bridge(config);
  }

  /** A bridge that has died is replaced. Its sessions start afresh, with no receipt and no claim. */
  get bridge() {
    if (this.#bridge.ended && !this.#closed) {
      this.#bridge = new Bridge(this.#config);
      this.#joined = new WeakMap();
    }
    return this.#bridge;
  }

  /**
   * The agent's session, once its coordinator has answered; nothing in a project that is not protected.
   * @param {Agent | undefined} agent
   */
  async of(agent) {
    if (!agent) return undefined;
    const { bridge } = this;
    const joined = this.#joined.get(agent.session) ?? this.#join(bridge, agent);
    this.#joined.set(agent.session, joined);
    return joined.catch((error) => {
      this.#joined.delete(agent.session);
      throw error;
    });
  }

  /** @param {Bridge} bridge @param {Agent} agent */
  async #join(bridge, agent) {
    const { cwd, origin, parentSession } = agent.session.header;
    const parent = origin === "subagent" ? parentSession : undefined;
    const key = await bridge.request("join", { folder: cwd ?? process.cwd(), agent: agent.id, parent });
    if (key === null) return undefined;
    const session = new Session(bridge, key);
    this.#live.set(agent.session, session);
    return session;
  }

  /** @param {Context} ctx */
  follow(ctx) {
    ctx.on("agent/status", ({ agent, status }) => {
      if (status === "idle") this.#live.get(agent.session)?.setState("idle");
    });
    ctx.on("session/event", (conversation, { type, data }) => this.#live.get(conversation)?.hear(type, data.id));
    ctx.on("agent/disposed", ({ agent }) => this.#live.get(agent.session)?.leave());
    ctx.on("agent/pre-step", async ({ agent, step }, next) => {
      const decision = await next();
      // A turn with nothing to say ends without a model request, and mail must not cause one.
      if (decision.kind !== "enter" || (step === 1 && decision.messages.length === 0)) return decision;
      const mail = await (await this.of(agent))?.mail();
      return mail ? { ...decision, messages: [...decision.messages, mail] } : decision;
    });
    ctx.on("agent/request", async ({ agent }, next) => {
      await (await this.of(agent))?.modelRequest(agent.session.deriveMessages());
      return next();
    });
  }

  close() {
    this.#closed = true;
    return this.#bridge.close();
  }
}

export class Session {
  #bridge;
  #key;
  #state = "running";
  /** Settles when the last change of state has been reported. Every request waits for it. */
  #reported = Promise.resolve();
  #approvals = 0;
  /** @type {{ id: number, callId: string, text: string }[]} Replies whose receipts still stand. */
  #shown = [];
  /** @type {Message | undefined} Mail that was fetched, until it is part of the conversation. */
  #mail;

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

  /** @param {Execution} exec @param {unknown} args @returns {Promise<Reply>} */
  async call({ name, rootCallId: callId, signal }, args) {
    const reply = await this.request("call", { tool: name, arguments: args }, signal);
    this.#shown.push({ id: reply.id, callId, text: reply.text });
    return reply;
  }

  /**
   * Reports a request to the model, and each reply that it no longer holds whole. Judging by the
   * messages themselves covers pruning, compaction and whatever another plugin does to a result.
   * @param {Message[]} messages
   */
  async modelRequest(messages) {
    // A result is a block of a message, or in later versions of dsh a message of its own.
    const results = Map.groupBy(messages.flatMap((message) => [message, ...message.content]), (part) => part.toolCallId);
    const { whole = [], cut = [] } = Object.groupBy(this.#shown, ({ callId, text }) => {
      const blocks = results.get(callId)?.flatMap((result) => result.content ?? []);
      return blocks?.some((block) => block.text?.includes(text)) ? "whole" : "cut";
    });
    await this.request("modelRequest", { cut: cut.map(({ id }) => id) });
    this.#shown = whole;
  }

  async mail() {
    const text = this.#mail ? null : await this.request("mail", {});
    if (text !== null) {
      // Later versions of dsh cannot load a conversation that holds the general kind `plugin`.
      this.#mail = { id: randomUUID(), role: "user", source: { kind: "onepen" }, content: [{ type: "text", text }] };
    }
    return this.#mail;
  }

  /** @param {string} event @param {string} [id] */
  hear(event, id) {
    if (event === "turn/start") this.setState("running");
    else if (event === "turn/end") this.setState("idle");
    else if (event === "user/message" && id === this.#mail?.id) this.#mail = undefined;
    else if (event === "approval/asked" || event === "approval/decided") {
      this.#approvals += event === "approval/asked" ? 1 : -1;
      if (this.#state !== "idle") this.setState(this.#approvals > 0 ? "awaitingApproval" : "running");
    }
  }

  /** @param {string} state */
  setState(state) {
    if (state !== this.#state) this.#report("setState", { state });
    this.#state = state;
  }

  leave() {
    this.#report("leave", {});
  }

  /** @param {string} op @param {object} params */
  #report(op, params) {
    // An event has nobody to tell of a lost coordinator. The next tool call will.
    this.#reported = this.request(op, params).catch(() => {});
  }
}
