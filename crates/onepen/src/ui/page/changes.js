// The list of changes, its filter, and picking one.
import { find, h } from "./dom.js";
import { look } from "./live.js";
import { empty, hue, icon, panel, path, paths, time, who } from "./parts.js";
import { CHANGES_MOST, CHANGES_STEP, state, subject } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { Change } from "./rpc.js" */

const UNCERTAIN = "uncertain";

/** @param {Change} change */
export function pick(change) {
  look({ picked: change });
  reveal(".change[aria-selected=true]", ".changes .scroll");
  reveal(".mark.picked", ".track");
  reveal(".mark.picked", ".lanes");
}

/**
 * Scrolls a box until an element in it shows. `scrollIntoView` would move a narrow page as well.
 * @param {string} wanted
 * @param {string} around
 */
function reveal(wanted, around) {
  const [element, box] = [find(wanted), find(around)];
  if (!element || !box) return;
  const [inner, outer] = [element.getBoundingClientRect(), box.getBoundingClientRect()];
  const beyond = (/** @type {number} */ start, /** @type {number} */ end) => Math.min(start, 0) || Math.max(end, 0);
  box.scrollBy(beyond(inner.left - outer.left, inner.right - outer.right), beyond(inner.top - outer.top, inner.bottom - outer.bottom));
}

/**
 * Picks the change that many rows down, or up, and moves the focus to the list.
 * @param {number} rows
 */
export function step(rows) {
  const { listed } = state;
  const from = listed.findIndex(({ seq }) => seq === subject().change?.seq);
  const change = listed[Math.max(0, Math.min(from + rows, listed.length - 1))];
  if (!change) return;
  pick(change);
  find("[role=listbox]")?.focus();
}

/** @param {KeyboardEvent} event */
function onListKey(event) {
  const rows = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
  if (!rows) return;
  event.preventDefault();
  step(rows);
}

export function changesPanel() {
  const { listed, filter, limit } = state;
  const shown = subject().change;
  const chips = [
    filter.session && chip(who(filter.session), "Show every session", { path: filter.path }),
    filter.path && chip(path(filter.path), "Show every file", { session: filter.session }),
  ];
  if (listed.length === 0) {
    const text = filter.session || filter.path ? "Nothing on record fits this filter." : "Every write, edit and command shows up here as it lands.";
    return panel("Changes", chips, empty("file", "No changes yet", text));
  }
  const box = { role: "listbox", "aria-label": "Changes, newest first", tabindex: 0, onkeydown: onListKey };
  const active = shown && listed.includes(shown) ? `change-${shown.seq}` : null;
  const older =
    limit < CHANGES_MOST
      ? h("button.small", { onclick: () => look({ limit: limit + CHANGES_STEP }) }, "Show older changes")
      : ["For older changes, run ", h("code", {}, "onepen log"), "."];
  return panel(
    "Changes",
    chips,
    h(
      "div.scroll",
      {},
      h("ul", { ...box, "aria-activedescendant": active }, listed.map((change) => row(change, change === shown))),
      listed.length >= limit && h("p.note", {}, older),
    ),
  );
}

/**
 * @param {Child} content
 * @param {string} label
 * @param {typeof state.filter} filter What is left without it.
 */
function chip(content, label, filter) {
  return h("button.chip", { key: label, "aria-label": label, title: label, onclick: () => look({ filter }) }, content, icon("close"));
}

/**
 * @param {Change} change
 * @param {boolean} selected
 */
function row(change, selected) {
  const { seq, session, at } = change;
  return h(
    "li.change",
    { key: seq, id: `change-${seq}`, role: "option", "aria-selected": selected, ...hue(session), onclick: () => pick(change) },
    h("div.what", {}, paths(change.paths) || h("span.faint", {}, "no file"), time(at)),
    h("div.by", {}, who(session), h("span.kind", {}, kindOf(change), change.command && [" ", h("code", {}, change.command)]), badge(change)),
  );
}

/** @param {Change} change */
export function kindOf({ kind }) {
  return kind === UNCERTAIN ? "command" : kind;
}

/**
 * Nothing, for a change that was simply applied.
 * @param {Change} change
 */
export function badge({ kind, outcome, refusal }) {
  if (kind === UNCERTAIN) return h("span.badge", { title: "Another session's command ran too, and may have done this" }, UNCERTAIN);
  if (outcome === "unknown") return h("span.badge.bad", {}, "outcome unknown");
  return outcome === "rejected" && h("span.badge", {}, refusal?.code.toLowerCase().replaceAll("_", " ") ?? "rejected");
}
