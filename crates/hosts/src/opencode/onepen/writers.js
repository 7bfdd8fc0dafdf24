// Written by onepen, which also removes it.
//
// Tools with the names and arguments of OpenCode's edit, write and apply_patch, which they replace.
// Each asks OpenCode for permission as those do, with the diff, and then onepen makes the write.
import fs from "node:fs/promises";
import path from "node:path";

import { format } from "./formatters.js";
import { Refused } from "./server.js";

/** @typedef {{ path: string, movedTo: string | null, isNew: boolean, isGone: boolean, hunks: string, after: string }} Changed */
/** @typedef {{ sessionID: string, abort: AbortSignal, ask(question: object): Promise<void> }} Call */
/**
 * @typedef {object} Host
 * @property {any} client
 * @property {any} config
 * @property {string} directory
 * @property {string} worktree
 * @property {import("./server.js").Server} server
 * @property {(session: string) => Promise<import("./server.js").Caller>} caller
 */

const text = (/** @type {string} */ description) => ({ type: "string", description });
const filePath = text("The file's absolute path");

/** Each tool's definition, and its arguments as those of one of onepen's. */
const WRITERS = {
  edit: {
    description:
      "Replace exact text in a file. Read the lines first, and give them as they are in the file, with their " +
      "indentation and without the line numbers that the read tool adds. The text must occur once, unless replaceAll is " +
      "set: add surrounding lines to single one place out. Prefer this to writing a file anew.",
    properties: {
      filePath,
      oldString: text("The text to replace"),
      newString: text("What to put in its place"),
      replaceAll: { type: "boolean", description: "Replace every occurrence" },
    },
    required: ["filePath", "oldString", "newString"],
    translate: (/** @type {any} */ { filePath: file_path, oldString, newString, replaceAll }) =>
      oldString === ""
        ? { tool: "write", arguments: { file_path, content: newString }, onlyCreates: true }
        : { tool: "edit", arguments: { file_path, old_string: oldString, new_string: newString, replace_all: replaceAll } },
  },
  write: {
    description: "Create a file, or replace one that you have read in full. Make no file that the task does not need.",
    properties: { content: text("All of the file's text"), filePath },
    required: ["content", "filePath"],
    translate: (/** @type {any} */ { filePath: file_path, content }) => ({ tool: "write", arguments: { file_path, content } }),
  },
  apply_patch: {
    description:
      "Change files with a patch, all or none. Read the lines that it changes first. The form is:\n*** Begin Patch\n" +
      "*** Add File: new.txt\n+each line\n*** Update File: src/old.py\n*** Move to: src/optional.py\n@@ def near_here():\n" +
      " a kept line\n-a removed line\n+an added line\n*** Delete File: gone.txt\n*** End Patch",
    properties: { patchText: text("The whole patch") },
    required: ["patchText"],
    translate: (/** @type {any} */ { patchText }) => ({ tool: "apply_patch", arguments: { patch: patchText } }),
  },
};

/**
 * Asks as OpenCode's own tools do before they touch `files`.
 * @param {Host} host
 * @param {Call} call
 * @param {"read" | "edit"} permission
 * @param {string[]} files
 * @param {object} [metadata]
 */
export async function askFor({ directory, worktree }, call, permission, files, metadata = {}) {
  const holds = (/** @type {string} */ folder, /** @type {string} */ file) => {
    const below = path.relative(folder, file);
    return below.split(path.sep)[0] !== ".." && !path.isAbsolute(below);
  };
  // Outside git, the work tree is the root of the file system.
  for (const filepath of files.filter((file) => !holds(directory, file) && (worktree === "/" || !holds(worktree, file)))) {
    const parentDir = path.dirname(filepath);
    const patterns = [path.join(parentDir, "*").replaceAll("\\", "/")];
    await call.ask({ permission: "external_directory", patterns, always: patterns, metadata: { filepath, parentDir } });
  }
  await call.ask({ permission, patterns: files.map((file) => path.relative(worktree, file)), always: ["*"], metadata });
}

/**
 * What OpenCode's interface shows of a change, before and after it.
 * @param {string} worktree
 * @param {Changed[]} changed
 */
function describe(worktree, changed) {
  const files = changed.map(({ path: filePath, movedTo, isNew, isGone, hunks }) => ({
    filePath,
    relativePath: path.relative(worktree, movedTo ?? filePath).replaceAll("\\", "/"),
    type: movedTo ? "move" : isGone ? "delete" : isNew ? "add" : "update",
    patch: `Index: ${filePath}\n${"=".repeat(67)}\n--- ${filePath}\n+++ ${filePath}\n${hunks}\n`,
    additions: hunks.match(/^\+/gm)?.length ?? 0,
    deletions: hunks.match(/^-/gm)?.length ?? 0,
    ...(movedTo && { movePath: movedTo }),
  }));
  const [{ filePath: file, patch, additions, deletions }] = files;
  const [filepath, diff] = [files.map(({ filePath }) => filePath).join(", "), files.map(({ patch }) => patch).join("\n")];
  return { filepath, diff, files, filediff: { file, patch, additions, deletions }, exists: !changed[0].isNew, diagnostics: {} };
}

/**
 * Writes files that no agents share, as OpenCode would have.
 * @param {Changed[]} files
 */
async function writeElsewhere(files) {
  for (const { path: file, movedTo, isGone, after } of files) {
    if (!isGone) {
      await fs.mkdir(path.dirname(movedTo ?? file), { recursive: true });
      await fs.writeFile(movedTo ?? file, after);
    }
    if (isGone || (movedTo && movedTo !== file)) await fs.rm(file);
  }
  return { files, text: `Changed ${files.map((file) => file.path).join(", ")}.` };
}

/**
 * @param {Host} host
 * @param {Call} call
 * @param {{ tool: string, arguments: object, onlyCreates?: boolean }} change
 */
async function write(host, call, { onlyCreates, ...change }) {
  const { server, worktree } = host;
  const caller = await host.caller(call.sessionID);
  const preview = async () => {
    /** @type {{ elsewhere: boolean, files: Changed[] }} */
    const { elsewhere, files } = await server.ask(caller, { op: "preview", ...change });
    const normal = (/** @type {Changed} */ file) => ({ ...file, path: path.resolve(file.path), movedTo: file.movedTo && path.resolve(file.movedTo) });
    return { elsewhere, files: files.map(normal) };
  };
  const { elsewhere, files } = await preview();
  const paths = files.flatMap((file) => [file.path, ...(file.movedTo ? [file.movedTo] : [])]);
  await askFor(host, call, "edit", paths, describe(worktree, files));
  if (onlyCreates && !files[0].isNew) throw new Error("The file exists, so oldString must name the text to replace.");
  call.abort.throwIfAborted();

  /** @type {{ files: Changed[], text: string }} */
  const done = elsewhere
    ? await writeElsewhere((await preview()).files)
    : await server.ask(caller, { op: "change", ...change }).catch(async (error) => {
        // After its cause and its next step, a refusal shows lines of the file, as a read would.
        const [cause, step, ...lines] = error.message.split("\n");
        if (!(error instanceof Refused) || lines.length === 0) throw error;
        await askFor(host, call, "read", paths).catch(async () => {
          await server.ask(caller, { op: "forget" });
          throw new Error(`${cause}\n${step}`);
        });
        throw error;
      });
  const notes = [];
  for (const file of done.files.filter(({ isGone }) => !isGone)) notes.push(...(await format(host, caller, file.movedTo ?? file.path)));
  const metadata = describe(worktree, done.files);
  return { title: metadata.files.map((file) => file.relativePath).join(", "), output: [done.text, ...notes].join("\n"), metadata };
}

/** @param {Host} host */
export function writers(host) {
  return Object.entries(WRITERS).map(([name, { description, translate, ...schema }]) => ({
    name,
    description,
    schema: { type: "object", ...schema },
    execute: (/** @type {object} */ args, /** @type {Call} */ call) => write(host, call, translate(args)),
  }));
}
