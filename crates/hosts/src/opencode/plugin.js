// Written by onepen, which also removes it.
//
// This plugin decides nothing. It connects onepen's tools, and hands every tool call and turn to
// `onepen hook opencode`. Whatever it throws before a call denies that call.
import { execFile } from "node:child_process";

const ONEPEN = "ONEPEN_BINARY";
const WRITERS = ["write", "edit", "apply_patch", "rename", "delete"];
const OTHERS = ["read", "claim_files", "release_files", "sessions", "message", "wait", "mutation_status"];
const LIFECYCLE = ["permission.asked", "session.compacted", "session.idle", "session.deleted"];
const BRIEFING =
  "Other agents share this checkout through onepen. Read its files with onepen_read, and change them with " +
  "onepen_edit, onepen_apply_patch or onepen_write. The built-in file writers are denied here.";
/** Outlasts the longest `wait`. */
const TOOL_TIMEOUT_MS = 3_700_000;
/** Marks a config that a copy of this plugin serves: `onepen run` in a project that is set up loads two. */
const SERVED = Symbol.for("onepen.served");

/** @typedef {{ tool: string, sessionID: string, callID: string }} Call */
/** @typedef {Record<string, string | Record<string, string>>} Permissions */

/**
 * Gives onepen's tools what `permissions` give the built-in ones. Rules for paths are the hook's.
 * @param {Permissions | undefined} permissions
 */
function mirror(permissions) {
  if (typeof permissions !== "object") return;
  for (const [builtIn, tools] of Object.entries({ edit: WRITERS, read: OTHERS })) {
    const rule = permissions[builtIn];
    if (rule === undefined) continue;
    const actions = typeof rule === "string" ? [rule] : Object.values(rule);
    const general = typeof rule === "string" ? rule : rule["*"];
    const asks = builtIn === "edit" ? actions.includes("ask") : general === "ask";
    const action = asks ? "ask" : actions.includes("allow") ? "allow" : general;
    for (const tool of action ? tools : []) permissions[`onepen_${tool}`] ??= action;
  }
}

/** @param {{ client: any, directory: string, worktree: string }} context */
export async function Onepen({ client, directory, worktree }) {
  let active = true;
  /** @type {Map<string, string | undefined>} Each session's parent. */
  const parents = new Map();
  /** @type {Map<string, string>} The agent that each session last ran as. */
  const agents = new Map();
  /** @type {Map<string, object>} The shell calls that the hook has passed, and that have not run. */
  const commands = new Map();
  /** Events are not awaited by OpenCode, and must still reach the hook before what follows them. */
  let events = Promise.resolve();

  /** @param {string} id */
  const session = async (id) => (await client.session.get({ path: { id } })).data;

  /**
   * @param {string} name
   * @param {string} id
   * @param {object} [details]
   * @returns {Promise<{ updatedInput?: object, environment?: object, additionalContext?: string }>}
   */
  async function hook(name, id, details) {
    if (!parents.has(id)) parents.set(id, (await session(id))?.parentID);
    const parent = parents.get(id);
    const who = parent ? { session_id: parent, agent_id: id } : { session_id: id };
    const event = JSON.stringify({ hook_event_name: name, cwd: directory, ...who, ...details });
    /** @type {string} */
    const answer = await new Promise((resolve, reject) => {
      const child = execFile(ONEPEN, ["hook", "opencode"], { maxBuffer: Infinity }, (error, stdout) => {
        if (!error) return resolve(stdout);
        reject(new Error(`UNMEDIATED_WRITE_DENIED: The guard did not run (${error.message}). Ask the user to run: onepen doctor`));
      });
      child.stdin?.on("error", () => {}).end(event);
    });
    const { hookSpecificOutput: said = {} } = JSON.parse(answer);
    if (said.permissionDecision === "deny") throw new Error(said.permissionDecisionReason);
    return said;
  }

  /** @param {string} id */
  async function rules(id) {
    const [{ data }, own] = await Promise.all([client.app.agents(), session(id)]);
    const name = agents.get(id) ?? own.agent;
    return [...data.find((/** @type {{ name: string }} */ agent) => agent.name === name).permission, ...(own.permission ?? [])];
  }

  /** @type {Record<string, (input: any, output: any) => Promise<void>>} */
  const hooks = {
    async config(config) {
      active = !config[SERVED];
      Object.defineProperty(config, SERVED, { value: true, configurable: true });
      if (!active) return;
      const onepen = { type: "local", command: [ONEPEN, "mcp", "--host", "opencode"], timeout: TOOL_TIMEOUT_MS };
      config.mcp = { ...config.mcp, onepen };
      for (const scope of [config, ...Object.values(config.agent ?? {})]) mirror(scope.permission);
    },

    async "experimental.chat.system.transform"(_, { system }) {
      system.push(BRIEFING);
    },

    async "chat.params"({ sessionID, agent }) {
      if (agent !== "title") agents.set(sessionID, agent);
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      await events;
      const text = (await hook("chat.message", sessionID).catch(() => undefined))?.additionalContext;
      const id = `${parts.at(-1)?.id ?? "prt"}_onepen`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    async "tool.execute.before"(/** @type {Call} */ { tool, sessionID, callID }, { args }) {
      await events;
      const call = { tool_name: tool, tool_input: args, tool_use_id: callID };
      const limits = tool.startsWith("onepen_") && { worktree, rules: await rules(sessionID) };
      Object.assign(args, (await hook("tool.execute.before", sessionID, { ...call, ...limits })).updatedInput);
      if (tool === "bash") commands.set(callID, call);
    },

    // It comes after the permission check, just before the command starts.
    async "shell.env"(/** @type {Call} */ { sessionID, callID }, { env }) {
      const call = commands.get(callID);
      if (commands.delete(callID)) Object.assign(env, (await hook("shell.env", sessionID, call)).environment);
    },

    async "tool.execute.after"(/** @type {Call} */ { tool, sessionID, callID }, result) {
      if (tool.startsWith("onepen_")) return;
      const { additionalContext: text } = await hook("tool.execute.after", sessionID, { tool_name: tool, tool_use_id: callID });
      if (text && result.content) result.content.push({ type: "text", text });
      else if (text) result.output += `\n${text}`;
    },

    async event({ event: { type, properties } }) {
      if (!LIFECYCLE.includes(type)) return;
      const id = properties.sessionID ?? properties.info.id;
      events = events.then(() => hook(type, id)).then(() => {}, () => {});
    },

    dispose: () => events,
  };
  const whileActive = Object.entries(hooks).map(([name, run]) => [
    name,
    async (/** @type {any} */ input, /** @type {any} */ output) => (active ? run(input, output) : undefined),
  ]);
  return Object.fromEntries(whileActive);
}
