// The claims, who waits for each, and freeing one.
import { act, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { commas, count, icon, panel, path, span, tally, who } from "./parts.js";
import { call } from "./rpc.js";
import { isLive } from "./state.js";

/** @import { Claim } from "./rpc.js" */

/** A session may hold thousands. Those that somebody waits for come first. */
const CLAIMS_SHOWN = 100;

/** @param {Claim[]} claims */
export function claimsPanel(claims) {
  const shown = claims.toSorted((a, b) => b.waiters.length - a.waiters.length).slice(0, CLAIMS_SHOWN);
  const rest = claims.length - shown.length;
  const list = h("ul.scroll", {}, shown.map(row), rest > 0 && h("li.note", {}, `and ${count(rest, "more claim")}`));
  return shown.length > 0 ? panel("Claims", tally(claims.length), list) : panel("Claims", h("span.faint", {}, "Nothing is claimed."));
}

/** @param {Claim} claim */
function row(claim) {
  const { session, reason, waiters, expiresInSeconds } = claim;
  const free = h("button.small", { "aria-label": `Free ${claim.path}`, disabled: !isLive(), onclick: () => askToFree(claim) }, "Free");
  return h(
    "li.claim",
    { key: claim.path },
    h("div.head", {}, icon("lock"), path(claim.path), free),
    h("p.holder", {}, who(session), h("span.left", { title: "Unless it is renewed" }, `${span(expiresInSeconds)} left`)),
    reason && h("p.reason", { title: reason }, reason),
    waiters.length > 0 && h("p.waiters", {}, commas(waiters, who), waiters.length > 1 ? " are waiting" : " is waiting"),
  );
}

/** @param {Claim} claim */
export function askToFree(claim) {
  const free = async (/** @type {typeof call} */ send) => {
    // While the question was open, the path may have passed to the next in line.
    const { claims } = (await call("now", {})).status;
    if (!claims.some(({ path, session }) => path === claim.path && session === claim.session)) return "That claim had ended already.";
    await send("releaseFiles", { paths: [claim.path] });
    return `Freed ${claim.path}.`;
  };
  const [next] = claim.waiters;
  openDialog({
    title: ["Free ", path(claim.path), "?"],
    body: () => h("p", {}, who(claim.session), " loses its claim, and is told so. Its edits stay. ", next && [who(next), " is first in line."]),
    actions: () => h("button.primary", { onclick: () => act(free) }, "Free the claim"),
  });
}
