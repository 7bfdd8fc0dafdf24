// The list of changes: searching it, turning its pages, and picking one.
import { go, view } from "./address.js";
import { find, h, memo, reveal } from "./dom.js";
import { empty, hue, iconButton, panel, path, paths, time, uncertainBadge, who } from "./parts.js";
import { notLoaded } from "./refusal.js";
import { PAGE, listed, nameOf, shownChange } from "./shown.js";

/** @import { Child } from "./dom.js" */
/** @import { Change } from "./rpc.js" */

const UNCERTAIN = "uncertain";
/** The pause in typing after which the search is made. */
const TYPING_MS = 200;

const rowsMemo = memo();
/** @type {ReturnType<typeof setTimeout> | undefined} */
let typing;

/**
 * @param {Change} change
 * @param {"push" | "replace"} [how]
 */
export function pick({ id, sessionId }, how) {
  go({ ...view(), change: id, by: sessionId }, how);
  reveal(".change[aria-selected=true]", ".changes .scroll");
  reveal(".mark.picked", ".track");
  reveal(".mark.picked", ".lanes");
}

/**
 * Picks the change that many rows down, or up, and moves the focus to the list. One step past its end turns the page.
 * @param {number} rows
 */
export function step(rows) {
  const changes = listed().result?.changes ?? [];
  const shown = shownChange();
  const wanted = (shown ? changes.indexOf(shown) : -1) + rows;
  if (rows === 1 && wanted === PAGE) return turnPage(changes.at(-1));
  const change = changes[Math.max(0, Math.min(wanted, changes.length - 1))];
  if (change) pick(change, view().change ? "replace" : "push");
  find("[role=listbox]")?.focus();
}

/** @param {Change} [last] The page starts after it. With none, it starts at the newest change. */
function turnPage(last) {
  const { session, file, search } = view();
  go({ session, file, search, before: last?.seq.toString() });
  find("[role=listbox]")?.focus();
}

/** @param {KeyboardEvent} event */
function onListKey(event) {
  const rows = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
  if (!rows) return;
  event.preventDefault();
  step(rows);
}

/** @param {{ target: HTMLInputElement }} event */
function onTyping({ target }) {
  clearTimeout(typing);
  typing = setTimeout(() => {
    const { session, search } = view();
    go({ session, search: target.value }, search ? "replace" : "push");
  }, TYPING_MS);
}

export function changesPanel() {
  const { session, file, search, before } = view();
  const answer = listed();
  const [changes, shown] = [answer.result?.changes, shownChange()];
  const searchBox = h("input", { type: "search", "aria-label": "Search the history", placeholder: "Path, command or session", value: search ?? "", oninput: onTyping });
  const chips = [session && chip(who(nameOf(session)), "Show every session", { file, search }), file && chip(path(file), "Show every file", { session })];
  const box = { role: "listbox", "aria-label": "Changes, newest first", tabindex: 0, onkeydown: onListKey, "aria-activedescendant": shown && `change-${shown.seq}` };
  // The list stays in the document while its page loads, and so keeps the focus.
  const list = rowsMemo([changes, shown, new Date().getDate()], () => h("ul", box, changes?.map((change) => row(change, change === shown))));
  const none =
    session || file || search || before
      ? empty("file", "No changes found", `Nothing ${before ? "older" : "on record"} fits.`)
      : empty("file", "No changes yet", "Every write, edit and command shows up here as it lands.");
  const turn = (/** @type {string} */ label, /** @type {Change | undefined} */ last) => h("button.small", { key: label, onclick: () => turnPage(last) }, label);
  const turns = [before && turn("Newest changes", undefined), changes?.length === PAGE && turn("Older changes", changes.at(-1))];
  return panel(
    "Changes",
    searchBox,
    (session || file) && h("div.chips", {}, chips),
    h("div.scroll", {}, list, changes ? changes.length === 0 && none : notLoaded(answer), turns.some(Boolean) && h("p.turns.note", {}, turns)),
  );
}

/**
 * @param {Child} content
 * @param {string} label
 * @param {ReturnType<typeof view>} rest What is left without it.
 */
function chip(content, label, rest) {
  return h("span.chip", { key: label }, content, iconButton("close", label, { onclick: () => go(rest) }));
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
    h("div.what", {}, paths(change.paths, change.pathCount) || h("span.faint", {}, "no file"), time(at)),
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
export function badge({ kind, outcome, refusal, undoneBy }) {
  if (undoneBy) return h("span.badge.quiet", {}, "undone");
  if (kind === UNCERTAIN) return uncertainBadge();
  if (outcome === "unknown") return h("span.badge.bad", {}, "outcome unknown");
  return outcome === "rejected" && h("span.badge", {}, refusal?.code.toLowerCase().replaceAll("_", " ") ?? "rejected");
}
