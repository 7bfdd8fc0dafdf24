// Written by onepen, which also removes it.
//
// Claude Code runs its own Read, Edit, Write and NotebookEdit up to the write: its rules, the user's
// hooks and the approval. Then onepen makes the write. Without onepen's server this does nothing, and
// if it does not load, onepen's hook denies those writers.

/** @typedef {any} Engine Claude Code's `$`. */
/** @typedef {(event: any) => Promise<any>} Next */
/** @typedef {{ path: string, isNew: boolean, hunks: string, before: string | null, after: string | null }} Changed */

const WRITERS = /^(Edit|Write|NotebookEdit)$/;
const FAILED = "UNMEDIATED_WRITE_DENIED: onepen's module failed. Ask the user to run: onepen doctor";
const TAKE_BACK = "Take them back";
const WRITE_TRIES = 10;
const WAKE_LOOK_MS = 1000;

/** The calls that Claude Code may write by itself, because the project has no onepen. */
const unguarded = new Set();
/** The calls after which the user's hooks run, as a command of the session's. */
const withHooks = new Set();
/** @type {Map<string | undefined, number>} How many of each agent's responses have had their results. */
const responses = new Map();
/** @type {string[] | undefined} */
let hidden;
/** @type {string | undefined} */
let wakeFile;

/**
 * Asks onepen's server. Gives `{ absent: true }` if there is none, and `{ refused }` for a refusal.
 * @param {Engine} $
 * @param {string | undefined} agentId
 * @param {object} request
 */
async function ask($, agentId, request) {
  const session = await $.session.id();
  const _onepen = { ...(agentId ? { id: agentId, parent: session } : { id: session }), response: responses.get(agentId) ?? 0 };
  try {
    const { content, isError } = await $.mcp.call("onepen", "host_adapter", { ...request, _onepen }, { asApp: true });
    return isError ? { refused: content[0].text } : JSON.parse(content[0].text);
  } catch (error) {
    return /no connected MCP/.test(String(error)) ? { absent: true } : { refused: `${FAILED} (${error})` };
  }
}

/**
 * Brings Claude Code's own record of a file up to date, or it would take onepen's write for another
 * program's. The model is shown nothing, and the user is asked nothing.
 * @param {Engine} $
 * @param {string} file_path
 */
async function refresh($, file_path) {
  const input = { file_path, limit: 1 };
  if (!(await $.fs.exists(file_path)) || (await $.tool.check({ tool: "Read", input })).decision !== "allow") return;
  await $.tool.call({ tool: "Read", ...input });
}

/**
 * Claude Code refuses to replace a file that has changed, where onepen can merge. That check comes
 * before any hook or question, so a call that a peer's write has overtaken can be made again.
 * @param {Engine} $
 * @param {string} path
 * @param {() => Promise<any>} call
 */
async function overAnyVersion($, path, call) {
  for (let tries = 1; ; tries++) {
    await refresh($, path);
    const done = await call();
    if (tries === WRITE_TRIES || !done.isError || !done.text?.includes("File has been modified since read")) return done;
  }
}

/**
 * What the model was shown, taken from the result's text, which a user's hook may have changed.
 * @param {string} path
 * @param {{ result: any, text?: string, isError?: boolean }} read
 */
function shown(path, { result, text = "", isError }) {
  if (isError) return { op: "readFailed", path };
  const { file } = result;
  if (result.type === "notebook") {
    const all = file.cells.map((/** @type {any} */ cell) => ({ id: cell.cell_id, source: cell.source }));
    const cells = all.filter((/** @type {{ source: string }} */ { source }) => text.includes(source));
    return { op: "readCells", path, cells, isWhole: !file.part };
  }
  if (result.type !== "text") return undefined;
  return numbered(path, text, file.totalLines);
}

/**
 * The first run of numbered lines in a text.
 * @param {string} path
 * @param {string} text
 * @param {number} totalLines
 */
function numbered(path, text, totalLines) {
  let first = NaN;
  const lines = [];
  for (const row of text.split("\n")) {
    const [prefix, number] = /^ *(\d+)[\t→]/.exec(row) ?? [];
    if (lines.length === 0) first = Number(number);
    if (prefix && Number(number) === first + lines.length) lines.push(row.slice(prefix.length));
  }
  first ||= 1;
  // Claude Code counts the nothing after a final line break as a line.
  if (lines.at(-1) === "" && first + lines.length > totalLines) lines.pop();
  return { op: "read", path, first, lines };
}

/** @param {any} call */
function request({ tool, file_path, content, old_string, new_string, replace_all, ...cell }) {
  if (tool === "NotebookEdit") return { ...cell, op: "editCell" };
  if (tool === "Write") return { op: "change", tool: "write", arguments: { file_path, content } };
  if (old_string === "") return { op: "change", tool: "write", arguments: { file_path, content: new_string } };
  return { op: "change", tool: "edit", arguments: { file_path, old_string, new_string, replace_all } };
}

/**
 * As in Claude Code's own Edit, a line whose text is deleted goes with its line break.
 * @param {Engine} $
 * @param {any} call
 */
async function withLineBreak($, call) {
  if (call.tool !== "Edit" || call.new_string !== "" || call.replace_all || !/[^\n]$/.test(call.old_string)) return call;
  const text = (await $.fs.exists(call.file_path)) ? await $.fs.read(call.file_path) : "";
  const isWhole = `\n${text.replaceAll("\r\n", "\n")}`.includes(`\n${call.old_string}\n`);
  return isWhole ? { ...call, old_string: `${call.old_string}\n` } : call;
}

/** @param {string} hunks */
function structured(hunks) {
  return hunks.split(/^(?=@@ )/m).flatMap((hunk) => {
    const [header, ...lines] = hunk.replace(/\n$/, "").split("\n");
    const numbers = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?/.exec(header);
    if (!numbers) return [];
    const [oldStart, oldLines, newStart, newLines] = numbers.slice(1).map((number) => Number(number ?? 1));
    return [{ oldStart, oldLines, newStart, newLines, lines }];
  });
}

/**
 * The record that Claude Code's own tool would have made.
 * @param {any} call
 * @param {{ files: Changed[], cell?: object }} change
 */
function record(call, { files: [{ isNew, hunks, before, after }], cell }) {
  if (call.tool === "NotebookEdit") {
    const { notebook_path, new_source, edit_mode = "replace" } = call;
    return { ...cell, notebook_path, new_source, edit_mode, error: "", original_file: before ?? "", updated_file: after ?? "" };
  }
  const common = { filePath: call.file_path, originalFile: isNew ? null : before, userModified: false };
  if (call.tool === "Write") {
    return { ...common, type: isNew ? "create" : "update", content: call.content, structuredPatch: isNew ? [] : structured(hunks) };
  }
  return { ...common, oldString: call.old_string, newString: call.new_string, replaceAll: !!call.replace_all, structuredPatch: structured(hunks) };
}

/** @param {Engine} $ */
async function wake($) {
  if (!wakeFile || !(await $.fs.exists(wakeFile))) return;
  const text = await $.fs.read(wakeFile);
  await $.fs.remove(wakeFile);
  await $.prompt.submit({ text });
}

/**
 * The question comes first: afterwards the prompt holds the dropped text, and would take the keys.
 * @param {Engine} $
 * @param {any} e
 * @param {Next} next
 */
async function rewind($, e, next) {
  const kept = new Set(e.messages.map((/** @type {any} */ row) => row.handle));
  const dropped = (await $.session.messages({ id: e.id })).filter((/** @type {any} */ row) => !kept.has(row.handle));
  const { since, changes } = await ask($, undefined, { op: "rewound", calls: callsIn(dropped) });
  if (!changes) return next(e);
  const question = `This rewind drops ${changes} from the conversation. Take back the edits too? Other agents' work stays.`;
  const answer = await $.ui.ask(question, [TAKE_BACK, "Keep them"]).catch(() => undefined);
  const loaded = await next(e);
  if (loaded.skip) return loaded;
  const { text, refused } = answer === TAKE_BACK ? await ask($, undefined, { op: "takeBack", since, withCommands: false }) : { text: `The files still have ${changes}.`, refused: undefined };
  await ask($, undefined, { op: "keepTakenBack" });
  $.ui.log(refused ?? text);
  return loaded;
}

/** @param {string | undefined} agentId */
const countResponse = (agentId) => responses.set(agentId, (responses.get(agentId) ?? 0) + 1);

/** @param {{ toolUses: { tool_use_id: string }[] }[]} messages */
const callsIn = (messages) => messages.flatMap(({ toolUses }) => toolUses.map((use) => use.tool_use_id));

/** @param {(event: string, ...rest: any[]) => { catch(handler: Function): void }} on */
export const register = (on) => {
  on("tool.offer", { tool: /^mcp__onepen__/ }, async (/** @type {Engine} */ $, /** @type {any} */ e, /** @type {Next} */ next) => {
    hidden ??= (await ask($, undefined, { op: "hidden" })).tools;
    return hidden?.includes(e.tool.slice("mcp__onepen__".length)) ? { isOffered: false } : next(e);
  });

  on("tool.call", { tool: "Read" }, async (/** @type {Engine} */ $, /** @type {any} */ e, /** @type {Next & { origin: any }} */ next) => {
    const read = await next(e);
    // No model sees what a plugin reads.
    if (next.origin.tier !== "core" || read.deny !== undefined) return read;
    const lines = shown(e.file_path, read);
    const { text } = lines ? await ask($, e.agentId, lines) : { text: "" };
    return text ? { ...read, context: [...(read.context ?? []), text] } : read;
  });

  // A file that the user names with @ reaches the model as a read would.
  on("prompt.attachment", { type: "file" }, async (/** @type {Engine} */ $, /** @type {any} */ e, /** @type {Next} */ next) => {
    const attached = await next(e);
    const [, path] = /^[^\n]*"file_path":("(?:[^"\\]|\\.)*")/m.exec(attached.text ?? "") ?? [];
    if (path) await ask($, e.agentId, { ...numbered(JSON.parse(path), attached.text, 0), op: "attached" });
    return attached;
  });

  on("tool.call", { tool: WRITERS }, async (/** @type {Engine} */ $, /** @type {any} */ e, /** @type {Next} */ next) => {
    const path = e.file_path ?? e.notebook_path;
    const { absent, isShared, hasHooks } = await ask($, e.agentId, { op: "announce", call: e.tool_use_id, tool: e.tool, path });
    if (isShared && hasHooks) withHooks.add(e.tool_use_id);
    if (absent) unguarded.add(e.tool_use_id);
    const done = await (isShared && e.tool !== "Edit" ? overAnyVersion($, path, () => next(e)) : next(e)).finally(() => unguarded.delete(e.tool_use_id));
    if (!withHooks.delete(e.tool_use_id)) return done;
    const { lines = [] } = await ask($, e.agentId, { op: "hooksEnd", call: e.tool_use_id });
    return lines.length > 0 && done.deny === undefined ? { ...done, context: [...(done.context ?? []), lines.join("\n")] } : done;
  });

  on("tool.run", { tool: WRITERS }, async (/** @type {Engine} */ $, /** @type {any} */ e, /** @type {Next} */ next) => {
    if (unguarded.has(e.tool_use_id)) return next(e);
    const change = await ask($, e.agentId, request(await withLineBreak($, e)));
    if (change.elsewhere) return next(e);
    if (!change.files) return { deny: change.refused ?? FAILED };
    // The write has landed, and must be reported as such.
    const path = e.file_path ?? e.notebook_path;
    await refresh($, path).catch((error) => $.ui.log(String(error), { to: "debug" }));
    const { lines = [] } = withHooks.has(e.tool_use_id) ? await ask($, e.agentId, { op: "hooksBegin", call: e.tool_use_id, tool: e.tool, path }) : {};
    // The first line says only what Claude Code's own result does.
    const notes = [...change.text.split("\n").slice(1), ...lines].join("\n").trim();
    return { result: record(e, change), ...(notes && { context: [notes] }) };
  }).catch((/** @type {Engine} */ $, /** @type {any} */ e, /** @type {Next & { called: boolean }} */ next) => (next.called ? next(e) : { deny: FAILED }));

  on("session.start", async (/** @type {Engine} */ $, /** @type {any} */ e, /** @type {Next} */ next) => {
    $.clock.every(WAKE_LOOK_MS, () => wake($));
    return next(e);
  });

  on("turn.start", async (/** @type {Engine} */ $, /** @type {any} */ e, /** @type {Next} */ next) => {
    if (!e.agentId) wakeFile ??= (await ask($, undefined, { op: "join" })).wakeFile;
    countResponse(e.agentId);
    return next(e);
  });

  on("classic.PostToolBatch", (/** @type {Engine} */ _$, /** @type {any} */ e, /** @type {Next} */ next) => {
    countResponse(e.agent_id);
    return next(e);
  });

  on("session.load", async (/** @type {Engine} */ $, /** @type {any} */ e, /** @type {Next} */ next) => {
    if (e.messages && e.id === (await $.session.id())) return rewind($, e, next);
    wakeFile = undefined;
    return next(e);
  });
};
