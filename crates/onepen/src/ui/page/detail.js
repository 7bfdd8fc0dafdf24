// The diff of one change, or of all that a session has not committed.
import { badge, kindOf } from "./changes.js";
import { room } from "./diff.js";
import { h } from "./dom.js";
import { filesView } from "./files.js";
import { look } from "./live.js";
import { empty, icon, refused, who } from "./parts.js";
import { Refusal, call, isUnanswered } from "./rpc.js";
import { isLive, state, subject } from "./state.js";
import { askToUndo } from "./undo.js";

/** @import { Child } from "./dom.js" */
/** @import { Target } from "./rpc.js" */
/** @import { Subject } from "./state.js" */

/**
 * Differs wherever two subjects' diffs do.
 * @param {Subject} shown
 */
export function diffKey({ change, session }) {
  return change ? `${change.seq} ${change.outcome}` : (session ?? "");
}

/**
 * @param {Subject} shown
 * @returns {Target}
 */
function target({ change, session }) {
  return change ? { change: change.id, sessions: [change.sessionId] } : { sessions: session ? [session] : [] };
}

/** @param {Subject} shown */
export async function fetchDiff(shown) {
  if (!diffKey(shown)) return null;
  const body = await diffView(shown).catch((error) => {
    const refusal = Refusal.from(error);
    if (isUnanswered(refusal)) throw refusal;
    return refused(refusal);
  });
  return { of: diffKey(shown), body };
}

/**
 * @param {Subject} shown
 * @returns {Promise<Child>}
 */
async function diffView(shown) {
  const { change } = shown;
  const { files, kept } = await call("showDiff", target(shown));
  if (!change && files.length === 0) return empty("file", "Nothing to commit", "What this session changed is committed, undone, or ignored by git.");
  const left = room();
  return [
    change?.command && h("p.command", {}, icon("shell"), h("code", {}, change.command)),
    change?.refusal && refused(change.refusal, false),
    filesView(files, left, (path) => look({ filter: { path }, picked: change ?? null })),
    kept.length > 0 && [h("h3.note", {}, "Displaced, and kept in history"), filesView(kept, left)],
  ];
}

export function detailPanel() {
  const shown = subject();
  const { change, session } = shown;
  const name = change?.session ?? session;
  const frame = (/** @type {Child} */ heading, /** @type {Child} */ content) => h("section.detail.panel", { "aria-label": "Diff" }, h("header", {}, h("h2", {}, "Diff"), heading), content);
  if (!name) return frame(null, empty("branch", "No diff yet", "The newest change shows here, until you pick another."));

  const about = change ? [h("span.kind", {}, kindOf(change)), h("code.id", {}, change.id), badge(change)] : h("span.kind", {}, "uncommitted work");
  const title = change ? [`Undo this ${kindOf(change)} by `, who(name), "?"] : ["Undo the uncommitted work of ", who(name), "?"];
  const undo = { disabled: !isLive(), onclick: () => askToUndo(title, target(shown)) };
  const { diff } = state;
  // Whoever begins to read a diff keeps it, however many changes come.
  const hold = () => change && !state.picked && look({ picked: change });
  const box = { tabindex: 0, role: "group", "aria-label": "Lines", onfocus: hold, onscroll: hold };
  return frame(
    [
      who(name),
      about,
      state.picked && h("button.follow.small.plain", { onclick: () => look({ picked: null }) }, state.filter.session ? "All its work" : "Follow newest"),
      (!change || change.outcome === "applied") && h("button.undo.small", undo, icon("undo"), change ? "Undo…" : "Undo all…"),
    ],
    // The last diff stays until the next has come, which then starts at its top.
    h("div.scroll", { ...box, key: diff?.of, "aria-busy": diff?.of !== diffKey(shown) }, diff?.body),
  );
}
