// "Needs you": what waits for a person, each with its next step.
import { go } from "./address.js";
import { askToFree } from "./claims.js";
import { h } from "./dom.js";
import { askToResolve } from "./freezes.js";
import { refresh } from "./live.js";
import { icon, iconButton, panel, tally } from "./parts.js";
import { notLoaded, sentences } from "./refusal.js";
import { Refusal, call } from "./rpc.js";
import { review } from "./shown.js";
import { isLive, state, toast } from "./state.js";
import { askToSync } from "./sync.js";
import { askToUndo } from "./undo.js";

/** @import { Child } from "./dom.js" */
/** @import { Need } from "./rpc.js" */

export function needsPanel() {
  const answer = review();
  const needs = answer.result?.needs;
  if (needs?.length === 0) return panel("Needs you", h("span.faint", {}, "Nothing does."));
  return panel("Needs you", needs && tally(needs.length), needs ? h("ul.scroll", {}, needs.map(row)) : notLoaded(answer));
}

/** @param {Need} need */
function row(need) {
  const key = [need.kind, need.alerts?.at(-1), need.session, need.path].join();
  return h("li.need", { key, "data-kind": need.kind }, icon("alert"), h("p", { title: need.text }, need.text), h("div.remedy", {}, steps(need)));
}

/**
 * @param {Need} need
 * @returns {Child}
 */
function steps({ kind, session, path = "", change, alerts }) {
  const button = (/** @type {string} */ label, /** @type {() => unknown} */ onclick) => h("button.small", { key: label, disabled: !isLive(), onclick }, label);
  switch (kind) {
    case "frozen":
      return button("Resolve…", () => askToResolve(path));
    case "dropped":
    case "destroyed":
    case "putBack": {
      const [label, title] = kind === "putBack" ? ["Discard it…", "Discard the work that was put back?"] : ["Bring it back…", "Bring the dropped work back?"];
      return [
        change && [button("Show", () => go({ change })), button(label, () => askToUndo(title, { change, sessions: [] }))],
        alerts && iconButton("close", "Dismiss", { disabled: !isLive(), onclick: () => dismiss(alerts) }),
      ];
    }
    case "waiting": {
      const claim = state.now?.status.claims.find((it) => it.path === path);
      return claim && button("Free the claim…", () => askToFree(claim));
    }
    case "gitConflict":
      return path && button("Show its changes", () => go({ file: path }));
    case "syncConflict":
      return [button("Show its changes", () => go({ file: path })), button("Sync again…", askToSync)];
    case "uncertain":
    case "approval":
      return button("Review its work", () => go({ session }));
  }
}

/** @param {number[]} ids */
async function dismiss(ids) {
  await call("dismissAlerts", { ids }).catch((error) => toast(sentences(Refusal.from(error)), true));
  refresh();
}
