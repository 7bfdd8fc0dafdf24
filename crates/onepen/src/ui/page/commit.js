// Committing a session's work, to the shared branch or to one of its own.
import { act, closeDialog, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { count, who } from "./parts.js";
import { outputView } from "./refusal.js";
import { OUTDATED, Refusal, succeeded } from "./rpc.js";
import { branchesOf, everybody, nameOf } from "./shown.js";
import { set, state } from "./state.js";
import { runningNote } from "./work.js";

/** @import { FileChoice } from "./work.js" */

/** @type {Map<string, { message: string, branch: string, isOwn: boolean }>} By session, so that a look at the diff costs no text. */
const drafts = new Map();

/** @param {FileChoice} choice */
export function askToCommit(choice) {
  const { session } = choice;
  const name = nameOf(session);
  const own = branchesOf(name).at(-1)?.branch;
  const draft = drafts.get(session) ?? { message: "", branch: own ?? name, isOwn: Boolean(own) };
  drafts.set(session, draft);
  const change = (/** @type {Partial<typeof draft>} */ news) => {
    Object.assign(draft, news);
    set();
  };
  const isReady = () => draft.message.trim() && choice.chosen().length > 0 && (!draft.isOwn || draft.branch.trim());

  /** @type {{ others: string[], partial: boolean }} What the person has agreed to after a refusal. */
  let agreed = { others: [], partial: false };
  const commit = (/** @type {Partial<typeof agreed> | undefined} */ more = undefined) =>
    act(async (send) => {
      const { others, partial } = (agreed = more ? { ...agreed, ...more } : { others: [], partial: false });
      if (await choice.isOutdated()) throw new Refusal({ code: OUTDATED, message: `Nothing was committed. The work of ${name} has changed since you looked at it.` });
      const branch = draft.isOwn ? draft.branch.trim() : undefined;
      const { output } = succeeded(await send("commit", { sessions: [session, ...others], paths: choice.paths(), uncertain: choice.hasUncertain(), partial, message: draft.message, branch }));
      draft.message = "";
      return { title: `Committed to ${branch ?? state.now?.branch}`, body: () => outputView(output) };
    });
  const onKey = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && isReady()) commit();
  };
  const place = (/** @type {boolean} */ isOwn) => h("input", { type: "radio", name: "branch", checked: draft.isOwn === isOwn, onchange: () => change({ isOwn }) });

  openDialog({
    title: ["Commit the work of ", who(name)],
    body: () => [
      runningNote(session),
      h("textarea", { "aria-label": "Commit message", placeholder: "Commit message", rows: 3, "data-focus": true, value: draft.message, onkeydown: onKey, oninput: (event) => change({ message: event.target.value }) }),
      h(
        "div.places",
        { role: "radiogroup", "aria-label": "Branch" },
        h("label", {}, place(false), "The shared branch, ", h("code", {}, state.now?.branch)),
        h("label", {}, place(true), "A branch of its own"),
        draft.isOwn && h("input", { "aria-label": "Branch name", value: draft.branch, oninput: (event) => change({ branch: event.target.value }) }),
      ),
      choice.view(),
    ],
    actions: () => h("button.primary", { disabled: !isReady(), onclick: () => commit() }, `Commit ${count(choice.chosen().length, "file")}`),
    remedy: ({ code, choices }) => {
      if (code === OUTDATED) return h("button", { onclick: closeDialog }, "Look at it again");
      if (choices.includes("partial")) return h("button", { onclick: () => commit({ partial: true }) }, "Commit the rest");
      const needed = [...new Set(choice.chosen().flatMap((file) => file.needs ?? []))];
      const ids = needed.map((other) => everybody().find((it) => it.name === other && it.work)?.id ?? other);
      return choices.includes("session") && needed.length > 0 && h("button", { onclick: () => commit({ others: ids }) }, `Commit the work of ${needed.join(", ")} with it`);
    },
  });
}
