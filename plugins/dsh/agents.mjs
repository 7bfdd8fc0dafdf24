// Gives each dsh agent a onepen session, and reports what happens to the agent.
import { randomUUID } from "node:crypto";

import { Sessions } from "../shared/sessions.mjs";

/** @import { Session } from "../shared/session.mjs" */
/** @import { Config } from "../shared/types.js" */
/** @import { Agent, Block, Context, Conversation, Message } from "./types.js" */

export class Agents {
  /** @type {WeakMap<Conversation, number>} How many approvals each waits for. */
  #approvals = new WeakMap();
  /** @type {WeakMap<Conversation, Message>} Mail that was fetched, until it is part of the conversation. */
  #mail = new WeakMap();

  /** @param {Config} config */
  constructor(config) {
    this.sessions = new Sessions(config);
  }

  /** The agent's session, if its project is protected. @param {Agent | undefined} agent */
  async sessionOf(agent) {
    if (!agent) return undefined;
    const { origin, parentSession } = agent.session.header;
    return this.sessions.join({ folder: folderOf(agent), agent: agent.id, parent: origin === "subagent" ? parentSession : undefined });
  }

  /** @param {Context} ctx */
  follow(ctx) {
    ctx.on("agent/status", ({ agent, status }) => {
      const session = status === "idle" ? this.sessions.live(agent.id) : undefined;
      session?.setState("idle");
      // A subagent takes its work from its parent alone.
      if (agent.session.header.origin !== "subagent") session?.wakeWith((prompt) => agent.followup(message(prompt)));
    });
    ctx.on("session/event", (conversation, { type, data }) => this.#hear(conversation, type, data.id));
    ctx.on("agent/disposed", ({ agent }) => this.sessions.leave(agent.id));
    ctx.on("agent/pre-step", async ({ agent, step }, next) => {
      // This waits for the coordinator, and so holds back the agent's first request.
      const session = await this.sessionOf(agent);
      const decision = await next();
      // A turn with nothing to say ends without a model request, and mail must not cause one.
      if (!session || decision.kind !== "enter" || (step === 1 && decision.messages.length === 0)) return decision;
      const prompt = decision.messages.find(({ source }) => source.kind === "user");
      if (prompt) session.prompted(textOf(prompt.content));
      const mail = await this.#fetchMail(agent.session, session);
      return mail ? { ...decision, messages: [...decision.messages, mail] } : decision;
    });
    ctx.on("agent/request", async ({ agent }, next) => {
      await (await this.sessionOf(agent))?.modelRequest(resultsIn(agent.session.deriveMessages()));
      return next();
    });
  }

  /** @param {Conversation} conversation @param {Session} session */
  async #fetchMail(conversation, session) {
    const text = this.#mail.has(conversation) ? null : await session.mail();
    if (text !== null) this.#mail.set(conversation, message(text));
    return this.#mail.get(conversation);
  }

  /** @param {Conversation} conversation @param {string} event @param {string} [id] */
  #hear(conversation, event, id) {
    const session = this.sessions.live(conversation.id);
    if (event === "turn/start") session?.setState("running");
    else if (event === "turn/end") session?.setState("idle");
    else if (event === "user/message" && id === this.#mail.get(conversation)?.id) this.#mail.delete(conversation);
    else if (event === "approval/asked" || event === "approval/decided") {
      const open = (this.#approvals.get(conversation) ?? 0) + (event === "approval/asked" ? 1 : -1);
      this.#approvals.set(conversation, open);
      if (session?.state !== "idle") session?.setState(open > 0 ? "awaitingApproval" : "running");
    }
  }
}

/** The folder that the agent started in, which decides its workspace. @param {Agent} agent */
export function folderOf(agent) {
  return agent.session.header.cwd ?? process.cwd();
}

/** @param {string} text @returns {Message} */
export function message(text) {
  // dsh 0.2 cannot load a conversation that holds the general kind `plugin`.
  return { id: randomUUID(), role: "user", source: { kind: "onepen" }, content: [{ type: "text", text }] };
}

/** @param {Block[]} blocks */
export function textOf(blocks) {
  return blocks.map((block) => block.text ?? "").join("\n");
}

/** @param {Message[]} messages @returns {(callId: string) => string | undefined} */
function resultsIn(messages) {
  // A result is a block of a message, or in dsh 0.2 a message of its own.
  const results = new Map(messages.flatMap((part) => [part, ...part.content]).map((part) => [part.toolCallId, part.content]));
  return (callId) => {
    const blocks = results.get(callId);
    return blocks && textOf(blocks);
  };
}
