// The dialog in which a person ends a freeze.
import { act, loadDialog } from "./dialog.js";
import { hunksView } from "./diff.js";
import { h } from "./dom.js";
import { path, who } from "./parts.js";
import { call } from "./rpc.js";

/** @import { Content } from "./dialog.js" */
/** @import { Child } from "./dom.js" */
/** @import { Candidate, Choice, Dilemma } from "./rpc.js" */

/** @type {Record<Choice, string>} */
const CHOICES = { current: "as it is now", old: "as it was before the change", new: "as the change meant it" };

/** @param {string} frozen Any path of the change. */
export function askToResolve(frozen) {
  loadDialog(["Resolve ", path(frozen)], async () => offer(frozen, await call("showFreeze", { path: frozen })));
}

/**
 * @param {string} frozen
 * @param {Dilemma} dilemma
 * @param {Child} [notice]
 * @returns {Content}
 */
function offer(frozen, { change, reason, files, seen }, notice) {
  const button = (/** @type {Choice} */ keep) => {
    const lost = files.some(({ candidates }) => candidates.some(({ choice, saved }) => choice === keep && !saved));
    const resolve = () =>
      act(async (send) => {
        const fresh = await call("showFreeze", { path: frozen });
        if (fresh.seen !== seen) return offer(frozen, fresh, h("p.refusal", {}, "The file has changed since you opened this. Compare again, and then choose."));
        const { outcome } = await send("resolveFreeze", { path: frozen, keep, seen });
        return `Kept ${keep}. The change counts as ${outcome}.`;
      });
    return h("button.primary", { key: keep, disabled: lost && keep !== "current", onclick: resolve }, `Keep ${keep}`);
  };
  const sections = files.map((file) => ({ ...file, candidates: file.candidates.map((it) => ({ ...it, path: file.path, hunks: it.diff })) }));
  const body = () => [
    notice,
    h(
      "p",
      {},
      `Nothing proves whether ${change.kind} `, h("code", {}, change.id), " by ", who(change.session), ` landed: ${reason}. `,
      "Each diff starts from the file as it is now. Your choice covers every file here, and the other versions stay in history.",
    ),
    sections.map((file) => [h("h3", {}, path(file.path), h("span.faint", {}, `: ${file.evidence}`)), file.candidates.map((it) => candidate(it, seen))]),
  ];
  return { body, actions: () => [button("current"), button("old"), button("new")] };
}

/**
 * @param {Candidate & { path: string, hunks: string }} shown
 * @param {string} key
 */
function candidate(shown, key) {
  const { choice, version, saved, hunks } = shown;
  return h(
    "section.candidate",
    {},
    h(
      "header",
      {},
      h("strong", {}, choice ?? "staging"),
      h("span.faint", {}, choice ? CHOICES[choice] : "found in staging, and kept in history"),
      !saved && h("span.badge.bad", {}, "not saved"),
      h("code.id", {}, version?.slice(0, 12) ?? "absent"),
    ),
    hunks && hunksView(shown, `${key} ${shown.path} ${choice ?? version}`),
  );
}
