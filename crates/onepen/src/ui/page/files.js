// The files of a diff, each under a heading that opens it and says what happened to it.
import { hunksView } from "./diff.js";
import { h } from "./dom.js";
import { count, counts, icon, path } from "./parts.js";
import { notLoaded } from "./refusal.js";
import { state, unfold } from "./state.js";

/** @import { Line } from "./diff.js" */
/** @import { Child } from "./dom.js" */
/** @import { Answer } from "./live.js" */
/** @import { FileDiff } from "./rpc.js" */

/**
 * @typedef {object} Source
 * @property {string} key Names the diff, to remember what is open.
 * @property {(file: FileDiff) => Answer<{ files: FileDiff[] }>} load Asks for a file whose lines did not come with the list.
 * @property {(file: FileDiff) => Child} [marks] What follows its name.
 * @property {(file: FileDiff) => Child} [tools] What ends its heading.
 * @property {(file: FileDiff, line: Line) => void} [onComment]
 */

/** A command may change a whole tree. */
const FILES_STEP = 200;
/** Files start open while their changed lines add up to no more. */
const OPEN_LINES = 800;
const LINK_MODE = 0o120000;

const WHY_HIDDEN = {
  binary: "Not text.",
  ignored: "Git ignores this file.",
  gone: "The contents have aged out of history, or were forgotten.",
  notKept: "This file is too large or unreadable, so its contents are not on record. Commit it with git.",
  tooLarge: "This diff is too large to show.",
};

/**
 * @param {FileDiff[]} files
 * @param {Source} source
 */
export function filesView(files, source) {
  const most = state.unfolded.get(source.key) ?? FILES_STEP;
  let room = OPEN_LINES;
  const shown = files.slice(0, most).map((file) => {
    const [key, lines] = [`${source.key} ${file.path}`, file.added + file.removed];
    const fits = files.length === 1 || (file.hidden !== "tooLarge" && lines <= room);
    if (fits) room -= lines;
    const isOpen = Boolean(state.unfolded.get(key) ?? fits);
    const toggle = h("button.toggle", { "aria-expanded": isOpen, onclick: () => unfold(key, Number(!isOpen)) }, icon("open"), file.from && [path(file.from), h("span.effect", {}, "→")], path(file.path));
    return h("section.file", { key: file.path }, h("header", {}, toggle, effects(file), source.marks?.(file), counts(file), source.tools?.(file)), isOpen && content(file, key, source));
  });
  const rest = files.length - shown.length;
  const more = rest > 0 && h("p.note", {}, h("button.small", { onclick: () => unfold(source.key, 2 * most) }, `Show more of the ${count(rest, "file")} left`));
  return shown.length > 0 && h("div.files", {}, shown, more);
}

/**
 * A moved file's two names, or else its one.
 * @param {FileDiff} file
 */
export function namesOf(file) {
  return file.from ? [file.from, file.path] : [file.path];
}

/** @param {FileDiff} file */
function effects({ from, effect, oldMode, newMode }) {
  const mode = (/** @type {number} */ bits) => (bits === LINK_MODE ? "a link" : `mode ${bits.toString(8)}`);
  const isNews = newMode != null && (newMode === LINK_MODE || (oldMode !== newMode && (oldMode != null || effect === "updated")));
  return [
    !from && effect !== "updated" && h("span.effect", {}, effect),
    isNews && h("span.effect", {}, oldMode != null && oldMode !== newMode ? `${mode(oldMode)} → ${mode(newMode).replace("mode ", "")}` : mode(newMode)),
  ];
}

/**
 * @param {FileDiff} listed
 * @param {string} key
 * @param {Source} source
 */
function content(listed, key, { load, onComment }) {
  const answer = listed.hidden === "tooLarge" ? load(listed) : { result: { files: [listed] } };
  if (!answer.result) return notLoaded(answer);
  const file = answer.result.files.find((it) => it.path === listed.path);
  if (!file) return h("p.note", {}, "This file is no longer part of it.");
  if (file.hidden) return h("p.note", {}, WHY_HIDDEN[file.hidden]);
  if (!file.hunks && file.effect !== "created" && file.effect !== "deleted") return h("p.note", {}, sameText(file));
  return hunksView(file, key, onComment && ((line) => onComment(file, line)));
}

/** @param {FileDiff} file One that has changed, although no line reads otherwise. */
function sameText({ effect, oldMode, newMode }) {
  const hasOtherMode = newMode != null && newMode !== oldMode;
  return effect === "updated" && !hasOtherMode ? "Only line endings or the encoding differ." : "The text of every line is the same.";
}
