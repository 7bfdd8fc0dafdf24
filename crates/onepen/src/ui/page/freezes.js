// A banner for each frozen change, and the dialog in which a person ends the freeze.
import { act, loadDialog } from "./dialog.js";
import { hunksView, room } from "./diff.js";
import { h } from "./dom.js";
import { icon, path, paths, who } from "./parts.js";
import { call } from "./rpc.js";

/** @import { Child } from "./dom.js" */
/** @import { Candidate, Choice, Freeze } from "./rpc.js" */

/** @type {Record<Choice, string>} */
const CHOICES = { current: "as it is now", old: "as it was before the change", new: "as the change meant it" };

/** @param {Freeze[]} frozen */
export function freezeBanners(frozen) {
  return [...Map.groupBy(frozen, ({ session, change }) => `${session} ${change}`)].map(([key, group]) => {
    const [first] = group;
    const files = paths(group.map((freeze) => freeze.path));
    const text = [h("strong", {}, "Frozen: "), files, " since a change by ", who(first.session), ` was cut short: ${first.reason}.`];
    return h("div.banner.frozen", { key }, icon("alert"), h("p", {}, text), h("button", { onclick: () => askToResolve(first.path, files) }, "Resolve…"));
  });
}

/**
 * @param {string} frozen Any path of the change.
 * @param {Child} names All of them, for the title.
 */
function askToResolve(frozen, names) {
  loadDialog(["Resolve ", names], async () => {
    const { change, reason, files, seen } = await call("showFreeze", { path: frozen });
    const left = room();
    const body = [
      h(
        "p",
        {},
        `Nothing proves whether ${change.kind} `, h("code", {}, change.id), " by ", who(change.session), ` landed: ${reason}. `,
        "Each diff starts from the file as it is now. Your choice covers every file here, and the other versions stay in history.",
      ),
      files.map((file) => [h("h3", {}, path(file.path), h("span.faint", {}, `: ${file.evidence}`)), file.candidates.map((it) => candidate(it, left))]),
    ];
    const button = (/** @type {Choice} */ keep) => {
      const lost = files.some(({ candidates }) => candidates.some(({ choice, saved }) => choice === keep && !saved));
      const resolve = async () => {
        const { outcome } = await call("resolveFreeze", { path: frozen, keep, seen });
        return `Kept ${keep}. The change counts as ${outcome}.`;
      };
      return h("button.primary", { key: keep, disabled: lost && keep !== "current", onclick: () => act(resolve) }, `Keep ${keep}`);
    };
    return { body, actions: [button("current"), button("old"), button("new")] };
  });
}

/**
 * @param {Candidate} shown
 * @param {{ lines: number }} left
 */
function candidate({ choice, version, saved, diff }, left) {
  return h(
    "section.candidate",
    {},
    h(
      "header",
      {},
      h("strong", {}, choice ?? "staging"),
      h("span.faint", {}, choice ? CHOICES[choice] : "found in staging; `onepen resolve --print` gets it"),
      !saved && h("span.badge.bad", {}, "not saved"),
      h("code.id", {}, version?.slice(0, 12) ?? "absent"),
    ),
    diff && hunksView(diff, left),
  );
}
