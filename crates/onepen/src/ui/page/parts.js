// The small pieces that several panels show.
import { h } from "./dom.js";

/** @import { Child, Props } from "./dom.js" */

export const PERSON = "person";
export const OUTSIDE = "outside";
/** The colours that base.css has for sessions. */
const HUES = 8;

/** Outlines on a grid of 16. */
const ICONS = {
  agents: "M6 7.5a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5M1.5 13.5a4.5 4 0 0 1 9 0M10.5 2.7a2.5 2.5 0 0 1 0 4.6M12.5 10.2a4 4 0 0 1 2 3.3",
  alert: "M8 2 1.5 13.5h13zM8 6.5v3M8 11.5v.1",
  branch: "M4.5 2v8.5a1.75 1.75 0 1 0 .01 0M11.5 6a1.75 1.75 0 1 0-.01 0c0 3-3.5 3-7 4",
  clock: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12M8 5v3l2 1.5",
  close: "m4 4 8 8M12 4l-8 8",
  file: "M9 2H4v12h8V5zM9 2v3h3",
  keys: "M1.5 4h13v8h-13zM4.5 6.7h.1M8 6.7h.1M11.4 6.7h.1M5.5 9.5h5",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  message: "M2 3h12v8H8l-3 2.5V11H2z",
  open: "m6 3.5 4.5 4.5L6 12.5",
  send: "M8 13V3M3.5 7.5 8 3l4.5 4.5",
  shell: "m3 4.5 3.5 3.5L3 11.5M8.5 12H13",
  theme: "M13.5 9.6A5.8 5.8 0 1 1 6.4 2.5a5.4 5.4 0 0 0 7.1 7.1z",
  undo: "M5.5 3 2.5 6l3 3M2.5 6h7a3.75 3.75 0 0 1 0 7.5H7",
};

/** @type {Map<string, number>} */
const hues = new Map();
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/**
 * Whether this is a name or an id of the person, and not of a session.
 * @param {string} name
 */
export function isPerson(name) {
  return name === PERSON || name === OUTSIDE;
}

/**
 * The id under which an author's work is listed. What other programs write is the person's.
 * @param {string} id
 */
export function ownerId(id) {
  return isPerson(id) ? PERSON : id;
}

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: ICONS[name] }));
}

/**
 * A session's colour, as an attribute. Sessions take the colours in turn, as the page meets them.
 * @param {string} name
 */
export function hue(name) {
  if (isPerson(name)) return { "data-hue": name };
  if (!hues.has(name)) hues.set(name, hues.size % HUES);
  return { "data-hue": hues.get(name) };
}

/** @param {string} name */
export function who(name) {
  return h("bdi.who", hue(name), name);
}

/**
 * A path on one line, with its folder faint. Too long a one loses the folder's end first.
 * @param {string} text
 */
export function path(text) {
  const line = text.replaceAll("\n", "\\n").replaceAll("\t", "\\t");
  const cut = line.lastIndexOf("/") + 1;
  return h("span.path", { title: line }, cut > 0 && h("bdi.folder", {}, line.slice(0, cut)), h("bdi.leaf", {}, line.slice(cut)));
}

/**
 * The first of some paths, and how many follow.
 * @param {string[]} some
 */
export function paths(some, total = some.length) {
  return total > 0 && [path(some[0]), total > 1 && h("span.more", {}, `+${total - 1}`)];
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Child} show
 * @returns {Child}
 */
export function commas(items, show) {
  return items.map((item, index) => [index > 0 && ", ", show(item)]);
}

/**
 * The time of day, after the day if it is not today.
 * @param {number} at
 */
export function clock(at) {
  return (new Date(at).toDateString() === new Date().toDateString() ? TIME : DAY).format(at);
}

/** @param {number} at */
export function time(at) {
  return h("time", { title: MOMENT.format(at) }, clock(at));
}

/** @param {number} seconds */
export function span(seconds) {
  return seconds < 100 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {Props} props
 */
export function iconButton(name, label, props) {
  return h("button.plain", { type: "button", key: label, "aria-label": label, title: label, ...props }, icon(name));
}

/**
 * @param {string} title Also its class, and its name for a screen reader.
 * @param {Child} extras What stands beside the title.
 * @param {Child[]} content
 */
export function panel(title, extras, ...content) {
  return h(`section.${title.toLowerCase().replace(" ", "-")}.panel`, { "aria-label": title, tabindex: -1 }, h("header", {}, h("h2", {}, title), extras), content);
}

/** @param {number} number */
export function tally(number) {
  return number > 0 && h("span.tally", {}, String(number));
}

/**
 * What a panel says while it has nothing to show.
 * @param {keyof typeof ICONS} name
 * @param {string} title
 * @param {Child[]} text
 */
export function empty(name, title, ...text) {
  return h("div.empty", {}, icon(name), h("strong", {}, title), h("p", {}, text));
}

/** @param {{ added: number, removed: number }} lines */
export function counts({ added, removed }) {
  return h("span.counts", {}, added > 0 && h("span.plus", {}, `+${added}`), removed > 0 && h("span.minus", {}, `−${removed}`));
}

export function uncertainBadge() {
  return h("span.badge", { title: "It was written while a command ran, perhaps by somebody else" }, "uncertain");
}
