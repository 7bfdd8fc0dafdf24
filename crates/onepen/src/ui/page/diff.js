// Shows unified hunks with line numbers, and marks what differs within a replaced line.
import { h } from "./dom.js";
import { count } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @typedef {{ sign: string, text: string, old?: number, now?: number, twin?: string }} Line */

/** The lines of one diff, over all its files, and the characters of a line, that keep a page quick. */
const LINES_SHOWN = 3000;
const LINE_CHARACTERS = 2000;

/** How many more lines a diff may show. */
export function room() {
  return { lines: LINES_SHOWN };
}

/**
 * @param {string} hunks Without file headers. A line of any other form is shown as a remark.
 * @param {{ lines: number }} left From `room`. What is shown is taken off it.
 */
export function hunksView(hunks, left) {
  const all = parse(hunks);
  const shown = all.slice(0, left.lines);
  left.lines -= shown.length;
  pairUp(shown);
  const cut = all.length > shown.length && h("div.gap", {}, `${count(all.length - shown.length, "more line")} not shown`);
  return h("div.lines", {}, shown.map(row), cut);
}

/**
 * @param {string} hunks
 * @returns {Line[]}
 */
function parse(hunks) {
  let [old, now] = [0, 0];
  return hunks.split("\n").flatMap((line, index) => {
    const [sign, text] = [line[0], line.slice(1).replace(/\r$/, "")];
    if (sign === " ") return { sign, text, old: old++, now: now++ };
    if (sign === "-") return { sign, text, old: old++ };
    if (sign === "+") return { sign, text, now: now++ };
    const start = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (!start) return line ? { sign: "", text: line.replace(/^\\ /, "") } : [];
    [old, now] = [Number(start[1]), Number(start[2])];
    return index > 0 ? { sign: "", text: "⋯" } : [];
  });
}

/**
 * Where some lines replace as many others, gives each the text of its counterpart.
 * @param {Line[]} lines
 */
function pairUp(lines) {
  const signs = lines.map(({ sign }) => sign || " ").join("");
  for (const { index, 1: removed, 2: added } of signs.matchAll(/(-+)(\+*)/g)) {
    if (removed.length !== added.length) continue;
    for (let at = index; at < index + removed.length; at++) {
      const [before, after] = [lines[at], lines[at + removed.length]];
      [before.twin, after.twin] = [after.text, before.text];
    }
  }
}

/** @param {Line} line */
function row({ sign, text, old, now, twin }) {
  if (!sign) return h("div.gap", {}, text);
  const content = text.length > LINE_CHARACTERS ? `${text.slice(0, LINE_CHARACTERS)}…` : highlight(text, twin);
  const numbers = [old, now].map((number) => h("span", { "aria-hidden": true }, number?.toString()));
  const tone = { "+": "added", "-": "removed" }[sign];
  return h("div.line", { class: tone }, numbers, h("span.sign", {}, sign), h("bdi", { dir: "ltr" }, content));
}

/**
 * Marks the words between the start and the end that `text` shares with `twin`.
 * @param {string} text
 * @param {string} [twin]
 * @returns {Child}
 */
function highlight(text, twin) {
  if (twin === undefined || twin.length > LINE_CHARACTERS) return text;
  const [ours, theirs] = [text, twin].map((line) => line.match(/[\p{L}\p{M}\p{N}_]+|[^]/gu) ?? []);
  const most = Math.min(ours.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < most && ours[head] === theirs[head]) head++;
  while (head + tail < most && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const [start, middle, end] = [ours.slice(0, head), ours.slice(head, ours.length - tail), ours.slice(ours.length - tail)].map((words) => words.join(""));
  return middle && (start + end).trim() ? [start, h("mark", {}, middle), end] : text;
}
