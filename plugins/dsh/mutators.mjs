// Each way in which dsh's file service changes a file, as a call of onepen's and an outcome of dsh's.

/** @import { Changed } from "../shared/types.js" */
/** @import { Hunk, Target } from "./types.js" */

/**
 * @typedef {object} Mutation
 * @property {string} tool
 * @property {object} args
 * @property {(changed: Changed & { version: unknown }) => object} outcome
 */

/** @type {Record<string, ((target: Target, ...rest: any[]) => Mutation) | undefined>} */
export const MUTATORS = {
  writeText: ({ targetKey: file_path }, content) => ({
    tool: "write",
    args: { file_path, content },
    outcome: ({ version, before, after }) => ({ operation: before === null ? "create" : "update", version, before, after }),
  }),
  editText: ({ targetKey: file_path }, { oldString, newString, replaceAll }) => ({
    tool: "edit",
    args: { file_path, old_string: oldString, new_string: newString, replace_all: replaceAll },
    outcome: ({ version, before, after }) => ({ version, before, after }),
  }),
  patchText: (target, hunks) => ({
    tool: "apply_patch",
    args: { patch: envelope(target, hunks) },
    outcome: ({ version, before, after }) => ({ version, before, after }),
  }),
  deleteFile: ({ targetKey: file_path }) => ({ tool: "delete", args: { file_path }, outcome: ({ before }) => ({ before }) }),
  moveFile: (target, destination, { hunks = [] } = {}) => ({
    ...(hunks.length > 0
      ? { tool: "apply_patch", args: { patch: envelope(target, hunks, destination) } }
      : { tool: "rename", args: { from: target.targetKey, to: destination.targetKey } }),
    outcome: ({ version, before, after }) => ({
      destination: { operation: "create", version, before: null, after },
      sourceDeleted: true,
      sourceBefore: before,
    }),
  }),
};

/** @param {Target} target @param {Hunk[]} hunks @param {Target} [destination] */
function envelope(target, hunks, destination) {
  const heading = [`*** Update File: ${target.targetKey}`, ...(destination ? [`*** Move to: ${destination.targetKey}`] : [])];
  if (heading.some((line) => line.includes("\n"))) throw new Error("A patch cannot name a path that has a line break.");
  return ["*** Begin Patch", ...heading, ...hunks.flatMap(hunkLines), "*** End Patch", ""].join("\n");
}

/** dsh keeps a hunk's two sides. The lines that they share at either end were its context. @param {Hunk} hunk */
function hunkLines({ context, oldLines, newLines, isEndOfFile }) {
  const shortest = Math.min(oldLines.length, newLines.length);
  let [head, tail] = [0, 0];
  while (head < shortest && oldLines[head] === newLines[head]) head++;
  while (head + tail < shortest && oldLines.at(-1 - tail) === newLines.at(-1 - tail)) tail++;
  /** @param {string} mark @param {string[]} lines */
  const marked = (mark, lines) => lines.map((line) => mark + line);
  return [
    context ? `@@ ${context}` : "@@",
    ...marked(" ", oldLines.slice(0, head)),
    ...marked("-", oldLines.slice(head, oldLines.length - tail)),
    ...marked("+", newLines.slice(head, newLines.length - tail)),
    ...marked(" ", oldLines.slice(oldLines.length - tail)),
    ...(isEndOfFile ? ["*** End of File"] : []),
  ];
}
