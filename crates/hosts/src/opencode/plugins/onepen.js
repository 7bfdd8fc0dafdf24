// Written by onepen, which also removes it.
//
// This plugin decides nothing. It gives OpenCode onepen's tools, tells onepen what the model reads,
// and hands every tool call and turn to `onepen hook opencode`. What it throws before a call denies it.
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

import { ONEPEN, Server } from "../onepen/server.js";
import { followUndo } from "../onepen/undo.js";
import { askFor, writers } from "../onepen/writers.js";

const LIFECYCLE = ["permission.asked", "session.compacted", "session.idle", "session.deleted"];
/** Marks a client that a copy of this plugin serves: `onepen run` in a project that is set up loads two. */
const SERVED = Symbol.for("onepen.served");
/** The one argument that this plugin's tools are registered with, by which it knows their definitions. */
const OWN = { type: "null" };
const WAKE_LOOK_MS = 1000;

/** @typedef {{ tool: string, sessionID: string, callID: string, args: any }} Call */

/**
 * The lines in a result of the read tool.
 * @param {string} output
 */
function shownLines(output) {
  const rows = output.split("\n");
  const start = rows.indexOf("<content>") + 1;
  const first = parseInt(rows[start]) || 1;
  /** @type {string[]} */
  const lines = [];
  for (const row of rows.slice(start)) {
    const prefix = `${first + lines.length}: `;
    if (!row.startsWith(prefix)) break;
    lines.push(row.slice(prefix.length));
  }
  return { first, lines };
}

/** @param {{ client: any, directory: string, worktree: string }} context */
export async function Onepen({ client, directory, worktree }) {
  if (client[SERVED]) return {};
  client[SERVED] = true;
  /** @type {Map<string, string | undefined>} Each session's parent. */
  const parents = new Map();
  /** @type {Map<string, number>} How many requests each session has sent to its model. */
  const requests = new Map();
  /** @type {string | undefined} The stand-in for the shell, which runs a command under `onepen exec`. */
  let wrapper;
  /** @type {Map<string, object>} The shell calls that the hook has passed, and that have not run. */
  const commands = new Map();
  /** @type {Map<string, { file: string, agent: string, model: object }>} How each session is woken. */
  const sleepers = new Map();
  /** @type {Map<string, boolean>} Whether the tool that has a name is this plugin's. A later plugin can replace it. */
  const isOwn = new Map();
  /** Events are not awaited by OpenCode, and must still reach the hook before what follows them. */
  let events = Promise.resolve();

  const server = new Server(directory);
  /** @type {import("../onepen/writers.js").Host} */
  const host = { client, directory, worktree, server, caller, config: {} };
  const onSession = followUndo(host);

  /** @param {unknown} error */
  const log = (error) => void client.app.log({ body: { service: "onepen", level: "warn", message: String(error) } });

  /**
   * @param {string} id
   * @returns {Promise<import("../onepen/server.js").Caller>}
   */
  async function caller(id) {
    if (!parents.has(id)) parents.set(id, (await client.session.get({ path: { id } })).data?.parentID);
    const { max_bytes = 51_200, max_lines = 2000 } = host.config.tool_output ?? {};
    return { id, parent: parents.get(id), limit: [max_bytes, max_lines], response: requests.get(id), unconfined: true };
  }

  /**
   * @param {string} name
   * @param {string} id
   * @param {object} [details]
   * @returns {Promise<{ environment?: object, additionalContext?: string }>}
   */
  async function hook(name, id, details) {
    const { parent } = await caller(id);
    const who = parent ? { session_id: parent, agent_id: id } : { session_id: id };
    const event = JSON.stringify({ hook_event_name: name, cwd: directory, ...who, ...details });
    /** @type {string} */
    const answer = await new Promise((resolve, reject) => {
      const child = execFile(ONEPEN, ["hook", "opencode"], { maxBuffer: Infinity, windowsHide: true }, (error, stdout) => {
        if (!error) return resolve(stdout);
        reject(new Error(`UNMEDIATED_WRITE_DENIED: The guard did not run (${error.message}). Ask the user to run: onepen doctor`));
      });
      child.stdin?.on("error", log).end(event);
    });
    const { hookSpecificOutput: said = {} } = JSON.parse(answer);
    if (said.permissionDecision === "deny") throw new Error(said.permissionDecisionReason);
    return said;
  }

  /**
   * Returns what onepen has to tell the model. A read that onepen misses costs only another.
   * @param {Call} call
   * @param {string} output
   * @returns {Promise<string | undefined>}
   */
  async function noteRead({ sessionID, args }, output) {
    const request = { op: "read", path: path.resolve(directory, args.filePath), ...shownLines(output) };
    return (await server.ask(await caller(sessionID), request).catch(log))?.text;
  }

  /** @param {import("../onepen/server.js").Definition} definition */
  const fromServer = ({ name, description, inputSchema }) => ({
    name: `onepen_${name}`,
    description,
    schema: inputSchema,
    async execute(/** @type {any} */ args, /** @type {import("../onepen/writers.js").Call} */ call) {
      await call.ask({ permission: `onepen_${name}`, patterns: ["*"], always: ["*"], metadata: {} });
      if (name === "commit") await call.ask({ permission: "bash", patterns: [`git commit -m ${JSON.stringify(args.message)}`], always: ["git commit *"], metadata: {} });
      if (name === "read") await askFor(host, call, "read", [path.resolve(directory, args.file_path)]);
      return server.call(await caller(call.sessionID), name, args, call.abort);
    },
  });
  // A plugin that throws here is skipped, and would guard nothing. The hook reports the cause instead.
  const offer = await server.offer().catch(() => ({ instructions: "", tools: [] }));
  const tools = [...writers(host), ...offer.tools.map(fromServer)];

  const waking = setInterval(() => {
    for (const [id, { file, agent, model }] of sleepers) {
      if (!fs.existsSync(file)) continue;
      const submit = async () => {
        const parts = [{ type: "text", text: fs.readFileSync(file, "utf8") }];
        fs.rmSync(file);
        await client.session.promptAsync({ path: { id }, body: { agent, model, parts } });
      };
      submit().catch(log);
    }
  }, WAKE_LOOK_MS).unref();

  /** @type {Record<string, (input: any, output: any) => Promise<void>>} */
  const hooks = {
    async config(config) {
      host.config = config;
      config.snapshot = false;
      // `onepen doctor` looks for this.
      config.onepen = true;
      wrapper = (await server.ask({ id: "" }, { op: "shell", configured: config.shell }).catch(log))?.wrapper ?? undefined;
      if (wrapper) config.shell = wrapper;
    },

    async "chat.params"({ sessionID, agent }) {
      if (agent !== "title") requests.set(sessionID, (requests.get(sessionID) ?? 0) + 1);
    },

    // A plugin cannot otherwise have an optional argument without a package of its own.
    async "tool.definition"({ toolID }, definition) {
      const tool = tools.find(({ name }) => name === toolID);
      isOwn.set(toolID, definition.jsonSchema?.properties?.onepen === OWN);
      if (tool && isOwn.get(toolID)) definition.jsonSchema = tool.schema;
    },

    async "experimental.chat.system.transform"(_, { system }) {
      if (offer.instructions) system.push(offer.instructions);
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      await events;
      const prompt = parts.find((/** @type {any} */ part) => part.type === "text" && !part.synthetic)?.text;
      const text = (await hook("chat.message", sessionID, { prompt }).catch(log))?.additionalContext;
      const id = `${parts.at(-1)?.id ?? "prt"}_onepen`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
      // A file that the user names with @ comes as a result of the read tool.
      for (const { synthetic, text: output = "" } of parts) {
        const [, file] = (synthetic && /^<path>(.*)<\/path>\n<type>file</.exec(output)) || [];
        if (file) await server.ask(await caller(sessionID), { op: "attached", path: file, ...shownLines(output) }).catch(log);
      }
      const joined = await server.ask(await caller(sessionID), { op: "join" }).catch(log);
      if (joined && !parents.get(sessionID)) sleepers.set(sessionID, { file: joined.wakeFile, agent: message.agent, model: message.model });
    },

    async "tool.execute.before"(/** @type {Call} */ call, { args }) {
      await events;
      const { tool, sessionID, callID } = call;
      const details = { tool_name: tool, tool_input: args, tool_use_id: callID };
      await hook("tool.execute.before", sessionID, { ...details, is_onepens: isOwn.get(tool) });
      if (tool === "bash") commands.set(callID, details);
      // A read that fails has no later hook.
      const file = tool === "read" && path.resolve(directory, args.filePath ?? "");
      if (file && !fs.existsSync(file)) await server.ask(await caller(sessionID), { op: "readFailed", path: file }).catch(log);
    },

    // It comes after the permission check, just before the command starts.
    async "shell.env"(/** @type {Call} */ { sessionID, callID }, { env }) {
      const call = commands.get(callID);
      if (!commands.delete(callID)) return;
      // A later plugin can choose another shell, and OpenCode passes over one that is missing.
      if (wrapper && host.config.shell === wrapper && fs.existsSync(wrapper)) {
        Object.assign(env, { ONEPEN_WRAP_SESSION: sessionID, ONEPEN_WRAP_PARENT: parents.get(sessionID) ?? "" });
      } else {
        Object.assign(env, (await hook("shell.env", sessionID, call)).environment);
      }
    },

    async "tool.execute.after"(/** @type {Call} */ call, result) {
      const { tool, sessionID, callID } = call;
      if (isOwn.get(tool)) return;
      const ended = tool === "bash" && { tool_input: call.args, exit: result.metadata?.exit };
      const notes = [(await hook("tool.execute.after", sessionID, { tool_name: tool, tool_use_id: callID, ...ended })).additionalContext];
      if (tool === "read" && result.metadata?.display?.type === "file") notes.push(await noteRead(call, result.output));
      const text = notes.filter(Boolean).join("\n");
      if (text && result.content) result.content.push({ type: "text", text });
      else if (text) result.output += `\n${text}`;
    },

    async event({ event: { type, properties } }) {
      const follow = (/** @type {() => Promise<unknown>} */ step) => (events = events.then(step).then(() => {}, log));
      if (type === "session.updated") follow(() => onSession(properties.info));
      if (LIFECYCLE.includes(type)) follow(() => hook(type, properties.sessionID ?? properties.info.id));
    },

    async dispose() {
      clearInterval(waking);
      delete client[SERVED];
      await events;
      await server.close();
    },
  };
  const tool = tools.map(({ name, description, execute }) => [name, { description, args: { onepen: OWN }, execute }]);
  return { ...hooks, tool: Object.fromEntries(tool) };
}
