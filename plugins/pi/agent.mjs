// Gives pi's agent a onepen session, and reports what happens to the agent.
import { Sessions } from "../shared/sessions.mjs";

/** @import { Call, Config } from "../shared/types.js" */
/** @import { Api, Block, Context, Message, Note, ToolEvent } from "./types.js" */

/** The type of onepen's entries and messages in a conversation. */
const TYPE = "onepen";
/** pi loads its extensions anew for each conversation. This outlives them, and holds the last one's session. */
const LAST = Symbol.for("onepen.session");

export class Agent {
  #pi;
  #sessions;
  #identity;
  /** @type {Map<string, string>} The model's own call, for each call that a script or a tool has made. */
  #roots = new Map();
  /** @type {Map<string, string[]>} What onepen has to say, by the model's call, until its result is final. */
  #notes = new Map();

  /** @param {Api} pi @param {Config} config @param {Context} ctx @param {string} reason Why the conversation starts. */
  constructor(pi, config, { cwd, sessionManager }, reason) {
    const own = sessionManager.getSessionId();
    // After /new or /fork the work so far is still this agent's, and a resumed conversation remembers that.
    const earlier = ["new", "fork"].includes(reason) ? Reflect.get(globalThis, LAST) : undefined;
    if (earlier) pi.appendEntry(TYPE, { conversation: own, session: earlier });
    const entry = sessionManager.getEntries().findLast(({ customType, data }) => customType === TYPE && data?.conversation === own);
    this.#pi = pi;
    this.#sessions = new Sessions(config);
    this.#identity = { folder: cwd, agent: entry?.data.session ?? own };
    Reflect.set(globalThis, LAST, this.#identity.agent);
  }

  /** Rejects if no coordinator can be had, and tries again the next time. */
  async session() {
    const session = await this.#sessions.join(this.#identity);
    if (!session) throw new Error("onepen is no longer set up in this project. Restart pi.");
    return session;
  }

  /** @param {string} id @param {AbortSignal} [signal] @returns {Call} */
  callOf(id, signal) {
    return { id: this.#roots.get(id) ?? id, signal };
  }

  /** Adds `text` to the result that the model gets for this call. @param {Call} call @param {string} text */
  tell({ id }, text) {
    if (text) this.#notes.set(id, [...(this.#notes.get(id) ?? []), text]);
  }

  async idle() {
    const session = await this.session();
    session.setState("idle");
    session.wakeWith((prompt) => this.#pi.sendMessage(note(prompt), { triggerTurn: true }));
  }

  /** @param {string} instructions */
  follow(instructions) {
    const pi = this.#pi;
    pi.on("before_agent_start", async ({ prompt, systemPromptOptions }) => {
      systemPromptOptions.sections[TYPE] = instructions;
      const session = await this.session();
      session.setState("running");
      if (prompt !== undefined) session.prompted(prompt);
      const mail = await session.mail();
      return mail === null ? undefined : { message: note(mail) };
    });
    pi.on("context_with_system", async ({ messages }) => void (await (await this.session()).modelRequest(resultsIn(messages))));
    pi.on("tool_execution_start", (/** @type {ToolEvent} */ { toolCallId, parentToolCallId }) => {
      if (parentToolCallId) this.#roots.set(toolCallId, this.callOf(parentToolCallId).id);
    });
    pi.on("tool_result", (/** @type {ToolEvent} */ { toolCallId, content, structuredContent }) => {
      const notes = this.#notes.get(toolCallId);
      this.#notes.delete(toolCallId);
      return notes && { content: [...content, { type: "text", text: `\n${notes.join("\n")}` }], structuredContent };
    });
    pi.on("tool_execution_end", ({ toolCallId }) => void this.#roots.delete(toolCallId));
    pi.on("ui_prompt_start", () => this.#move("running", "awaitingApproval"));
    pi.on("ui_prompt_end", () => this.#move("awaitingApproval", "running"));
    pi.on("agent_settled", () => this.idle());
    pi.on("session_shutdown", () => this.#sessions.close());
  }

  /** @param {string} from @param {"running" | "awaitingApproval"} to */
  #move(from, to) {
    const session = this.#sessions.live(this.#identity.agent);
    if (session?.state === from) session.setState(to);
  }
}

/** @param {string} content @returns {Note} */
function note(content) {
  return { customType: TYPE, content, display: true };
}

/** With line endings as onepen gives them. @param {Block[]} blocks */
export function textOf(blocks) {
  return blocks.map((block) => block.text ?? "").join("\n").replaceAll("\r\n", "\n");
}

/** Some providers give several calls one id. @param {Message[]} messages @returns {(callId: string) => string | undefined} */
function resultsIn(messages) {
  const results = Map.groupBy(messages, ({ toolCallId }) => toolCallId);
  return (callId) => results.get(callId)?.map(({ content }) => textOf(content)).join("\n");
}
