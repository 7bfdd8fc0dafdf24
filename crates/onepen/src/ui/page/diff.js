// Shows unified hunks with line numbers and colours, and marks what differs within a replaced line.
import { h } from "./dom.js";
import { count } from "./parts.js";
import { state, unfold } from "./state.js";
import { tokens } from "./syntax.js";

/** @import { Child, View } from "./dom.js" */
/** @import { Token } from "./syntax.js" */
/** @typedef {{ sign: string, text: string, old?: number, now?: number, twin?: string }} Line */
/** @typedef {{ path: string, hunks: string }} Hunks Without file headers. A line of any other form is shown as a remark. */

/** The lines that show at first, and that each "more" adds. */
const LINES_STEP = 1000;
/** A longer line is cut until a person asks for it, and is not coloured. */
const LINE_CHARACTERS = 2000;

/** @type {WeakMap<Hunks, { inputs: string, view: View }>} The page is drawn far more often than a diff changes. */
const built = new WeakMap();

/**
 * @param {Hunks} file
 * @param {string} key Names this diff, to remember how much of it shows.
 * @param {(line: Line) => void} [onComment] Gives each line a button.
 */
export function hunksView(file, key, onComment) {
  const [linesKey, wideKey] = [`${key} lines`, `${key} wide`];
  const [most, isWide] = [state.unfolded.get(linesKey) ?? LINES_STEP, state.unfolded.has(wideKey)];
  const inputs = JSON.stringify([most, isWide, Boolean(onComment)]);
  const last = built.get(file);
  if (last?.inputs === inputs) return last.view;

  const all = parse(file.hunks);
  const shown = all.slice(0, most);
  pairUp(shown);
  const first = shown.find(({ sign }) => sign === "+" || sign === "-");
  const rows = shown.map((line) => {
    const { sign, text, old, now } = line;
    if (!sign) return h("div.gap", {}, text);
    const whole = h("button.small", { onclick: () => unfold(wideKey, 1) }, "Show long lines whole");
    const content = text.length <= LINE_CHARACTERS ? coloured(file.path, line) : isWide ? text : [`${text.slice(0, LINE_CHARACTERS)}… `, whole];
    // One stop for Tab in each file. The arrows go on from there.
    const label = `Comment on ${sign === "-" ? "removed " : ""}line ${now ?? old}`;
    const comment = onComment && h("button.comment", { "aria-label": label, title: label, tabindex: line === first ? 0 : -1, onclick: () => onComment(line) });
    const numbers = [old, now].map((number) => h("span", { "aria-hidden": true }, number?.toString()));
    return h("div.line", { class: { "+": "added", "-": "removed" }[sign] }, numbers, h("span.sign", {}, sign), h("bdi", { dir: "ltr" }, content), comment);
  });
  const rest = all.length - shown.length;
  const more = rest > 0 && h("p.note", {}, h("button.small", { onclick: () => unfold(linesKey, 2 * most) }, `Show more of the ${count(rest, "line")} left`));
  const view = h("div.lines", { onkeydown: onArrow }, rows, more);
  built.set(file, { inputs, view });
  return view;
}

/** @param {KeyboardEvent & { target: HTMLElement, currentTarget: HTMLElement }} event */
function onArrow(event) {
  const way = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!way || !event.target.matches(".comment")) return;
  event.preventDefault();
  const buttons = /** @type {HTMLElement[]} */ ([...event.currentTarget.querySelectorAll(".comment")]);
  buttons[buttons.indexOf(event.target) + way]?.focus();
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

/**
 * @param {string} path
 * @param {Line} line
 * @returns {Child}
 */
function coloured(path, { text, twin }) {
  const found = tokens(path, text);
  const [start, end] = differing(text, twin);
  return [part(text, found, 0, start), start < end && h("mark", {}, part(text, found, start, end)), part(text, found, end, text.length)];
}

/**
 * @param {string} text
 * @param {Token[]} found
 * @param {number} from
 * @param {number} to
 * @returns {Child}
 */
function part(text, found, from, to) {
  let done = from;
  const pieces = found.map((token) => {
    const [start, end] = [Math.max(token.start, from), Math.min(token.end, to)];
    if (start >= end) return null;
    const plain = text.slice(done, start);
    done = end;
    return [plain, h("span", { class: `syntax-${token.kind}` }, text.slice(start, end))];
  });
  return [pieces, text.slice(done, to)];
}

/**
 * Where the words are that lie between the start and the end that `text` shares with `twin`.
 * @param {string} text
 * @param {string} [twin]
 */
function differing(text, twin) {
  if (twin === undefined || twin.length > LINE_CHARACTERS) return [0, 0];
  const [ours, theirs] = [text, twin].map((line) => line.match(/[\p{L}\p{M}\p{N}_]+|[^]/gu) ?? []);
  const most = Math.min(ours.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < most && ours[head] === theirs[head]) head++;
  while (head + tail < most && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const [start, end] = [ours.slice(0, head).join(""), ours.slice(ours.length - tail).join("")];
  return (start + end).trim() ? [start.length, text.length - end.length] : [0, 0];
}
