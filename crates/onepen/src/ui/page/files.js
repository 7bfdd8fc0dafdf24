// The files of a diff, each under a heading that says what happened to it.
import { hunksView } from "./diff.js";
import { h } from "./dom.js";
import { count, path } from "./parts.js";

/** @import { FileDiff } from "./rpc.js" */

/** A command may change a whole tree. */
const FILES_SHOWN = 300;

const WHY_HIDDEN = {
  binary: "Not text.",
  ignored: "Git ignores this file.",
  gone: "The contents have aged out of history, or were forgotten.",
  tooLarge: "Too much to show at once. `onepen diff` shows one path alone.",
};

/**
 * @param {FileDiff[]} files
 * @param {{ lines: number }} left From `room`.
 * @param {(path: string) => void} [onPath] Makes the names buttons.
 */
export function filesView(files, left, onPath) {
  const shown = files.slice(0, FILES_SHOWN).map((file) => h("section.file", { key: file.path }, heading(file, onPath), content(file, left)));
  const rest = files.length - shown.length;
  return shown.length > 0 && h("div.files", {}, shown, rest > 0 && h("p.note", {}, `and ${count(rest, "more file")}`));
}

/**
 * @param {FileDiff} file
 * @param {(path: string) => void} [onPath]
 */
function heading(file, onPath) {
  const { from, effect, oldMode, newMode, added, removed } = file;
  const name = path(file.path);
  return h(
    "header",
    {},
    from && [path(from), h("span.effect", { "aria-label": "renamed to" }, "→")],
    onPath ? h("button", { title: "Show only this file's changes", onclick: () => onPath(file.path) }, name) : name,
    !from && effect !== "updated" && h("span.effect", {}, effect),
    oldMode != null && newMode != null && oldMode !== newMode && h("span.effect", {}, `mode ${oldMode.toString(8)} → ${newMode.toString(8)}`),
    h("span.counts", {}, added > 0 && h("span.plus", {}, `+${added}`), removed > 0 && h("span.minus", {}, `−${removed}`)),
  );
}

/**
 * @param {FileDiff} file
 * @param {{ lines: number }} left
 */
function content({ hidden, hunks, effect }, left) {
  if (!hidden && !hunks && effect === "updated") return h("p.note", {}, "The text of every line is the same.");
  return hidden ? h("p.note", {}, WHY_HIDDEN[hidden]) : hunksView(hunks, left);
}
