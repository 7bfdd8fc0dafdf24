// pi's own file tools, with onepen behind them: it gives `read` its receipts, and makes each write.
//
// Each is pi's definition with other file operations, so pi finds the file, matches an edit, and
// words and draws the result as it always does.
import fs from "node:fs/promises";
import path from "node:path";

import { linesOf } from "../shared/session.mjs";
import { textOf } from "./agent.mjs";
import { exactEdits } from "./edits.mjs";

/** @import { Call, Window } from "../shared/types.js" */
/** @import { Agent } from "./agent.mjs" */
/** @import { Api, Definition, Host, Result, ToolEvent } from "./types.js" */

/** @param {Api} pi @param {Host} host @param {Agent} agent @param {string} cwd @returns {Definition[]} */
export function fileTools(pi, host, agent, cwd) {
  const stockRead = () => host.createReadToolDefinition(cwd, { autoResizeImages: pi.getSettings().images?.autoResize });
  /** @type {Definition["execute"]} */
  const read = async (id, args, signal, ...rest) => {
    // pi tries several spellings of a path, and says which it took only to a reader's operations.
    let file = "";
    const finder = { access: (/** @type {string} */ tried) => fs.access((file = tried)), readFile: async () => Buffer.alloc(0) };
    await Promise.allSettled([host.createReadToolDefinition(cwd, { operations: finder }).execute(id, { path: args.path }, signal, ...rest)]);
    const running = stockRead().execute(id, args, signal, ...rest);
    const stock = await running.catch(() => undefined);
    if (stock?.content.some(({ type }) => type === "image")) return stock;
    // That a file is missing counts as read too.
    const window = await readWindow(agent, agent.callOf(id, signal), file, args, stock);
    if (!stock || !window || isShown(window, stock)) return running;
    const text = render(window);
    return { content: [{ type: "text", text }], structuredContent: text };
  };
  /** @type {Definition["execute"]} */
  const edit = (id, args, signal, ...rest) => {
    let before = Buffer.alloc(0);
    const operations = {
      access: (/** @type {string} */ file) => fs.access(file, fs.constants.R_OK | fs.constants.W_OK),
      readFile: async (/** @type {string} */ file) => (before = await fs.readFile(file)),
      writeFile: (/** @type {string} */ file, /** @type {string} */ after) =>
        change(agent, agent.callOf(id, signal), file, after, "edit", { edits: exactEdits(String(before), after, args.edits) }),
    };
    return host.createEditToolDefinition(cwd, { operations }).execute(id, args, signal, ...rest);
  };
  /** @type {Definition["execute"]} */
  const write = (id, args, signal, ...rest) => {
    const operations = {
      mkdir: async () => {},
      writeFile: (/** @type {string} */ file, /** @type {string} */ content) => change(agent, agent.callOf(id, signal), file, content, "write", { content }),
    };
    return host.createWriteToolDefinition(cwd, { operations }).execute(id, args, signal, ...rest);
  };
  return [
    { ...stockRead(), execute: read },
    { ...host.createEditToolDefinition(cwd), execute: edit },
    { ...host.createWriteToolDefinition(cwd), execute: write },
  ];
}

/**
 * Another extension's `read` keeps its result, which counts as far as it shows what onepen finds.
 * @param {Api} pi @param {Agent} agent @param {string} cwd
 */
export function followOtherReader(pi, agent, cwd) {
  pi.on("tool_result", async (/** @type {ToolEvent} */ event, { signal }) => {
    if (event.toolName !== "read" || event.isError) return;
    await readWindow(agent, agent.callOf(event.toolCallId, signal), path.resolve(cwd, event.input.path), event.input, event);
  });
}

/**
 * The lines that pi's reader chose, from onepen. They count as read while the model's result holds them.
 * @param {Agent} agent @param {Call} call @param {string} file_path
 * @param {{ offset?: number, limit?: number }} args @param {Result | undefined} stock
 */
async function readWindow(agent, call, file_path, { offset, limit }, stock) {
  const session = await agent.session();
  if (!(await session.handles(file_path, "reads"))) return undefined;
  const args = { file_path, offset: offset || undefined, limit: stock?.details?.truncation?.outputLines || limit };
  const { read, notes } = await session.read(call, args, ({ lines }) => lines.join("\n"));
  agent.tell(call, notes);
  return read;
}

/** Whether pi's result has these lines and no more, but for its word on how to go on. @param {Window} window @param {Result} stock */
function isShown({ lines, cut }, stock) {
  const [text, shown] = [lines.join("\n"), textOf(stock.content).replace(/^\uFEFF/, "")];
  return !cut && shown.startsWith(text) && /^\n?(\n\n\[.* to continue\.\])?$/.test(shown.slice(text.length));
}

/** @param {Window} window */
function render(window) {
  const { firstLine, totalLines, lines, ended } = window;
  const [text, next] = [linesOf(window).join("\n"), firstLine + lines.length];
  if (next > totalLines) return ended ? `${text}\n` : text;
  return `${text}\n\n[Showing lines ${firstLine}-${next - 1} of ${totalLines}. Use offset=${next} to continue.]`;
}

/**
 * Makes a change through onepen, or writes `text` as pi does if the file is in no workspace.
 * @param {Agent} agent @param {Call} call @param {string} file_path @param {string} text @param {string} tool @param {object} args
 */
async function change(agent, call, file_path, text, tool, args) {
  const session = await agent.session();
  if (!(await session.handles(file_path, "writes"))) {
    await fs.mkdir(path.dirname(file_path), { recursive: true });
    return fs.writeFile(file_path, text);
  }
  const reply = await session.change(call, tool, { file_path, ...args });
  if (reply.code) throw new Error(reply.text);
  // After Esc, pi says "aborted" even of a change that has landed.
  agent.tell(call, call.signal?.aborted ? reply.text : reply.notes);
}
