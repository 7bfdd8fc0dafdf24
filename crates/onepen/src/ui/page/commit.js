// Committing a session's work, to the shared branch or to one of its own.
import { act, closeDialog, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { namesOf } from "./files.js";
import { count, who } from "./parts.js";
import { outputView } from "./refusal.js";
import { OUTDATED, Refusal, succeeded } from "./rpc.js";
import { branchesOf, everybody, nameOf } from "./shown.js";
import { set, state } from "./state.js";
import { runningNote } from "./work.js";

/** @import { FileChoice } from "./work.js" */

/** @typedef {{ message: string, branch: string, isOwn: boolean }} Draft */

/** @type {Map<string, Partial<Draft>>} What a person has entered, by session, so that a look at the diff costs no text. */
const drafts = new Map();

/** @param {FileChoice} choice */
export function askToCommit(choice) {
  const { session } = choice;
  const name = nameOf(session);
  const own = branchesOf(name).at(-1)?.branch;
  const draft = { message: "", branch: own ?? name, isOwn: Boolean(own), ...drafts.get(session) };
  const change = (/** @type {Partial<Draft>} */ news) => {
    drafts.set(session, { ...drafts.get(session), ...news });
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
      const sessions = [session, ...others];
      // With none named, all of the others' work would go too, which the person has not looked at.
      const paths = others.length > 0 ? choice.chosen().flatMap(namesOf) : choice.paths();
      const ran = await send("commit", { sessions, paths, uncertain: choice.hasUncertain(), partial, message: draft.message, branch });
      if (ran.refusal) ran.refusal.message = sessions.reduce((text, id) => text.replaceAll(id, () => nameOf(id)), ran.refusal.message);
      const { output } = succeeded(ran);
      drafts.delete(session);
      return { title: `Committed to ${branch ?? state.now?.branch}`, body: () => outputView(output) };
    });
  const onKey = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && isReady()) commit();
  };
  const place = (/** @type {boolean} */ isOwn) => h("input", { type: "radio", name: "branch", checked: draft.isOwn === isOwn, onchange: () => change({ isOwn }) });

  openDialog({
    title: ["Commit the work of ", who(name)],
    onKey,
    body: () => [
      runningNote(session),
      h("textarea", { "aria-label": "Commit message", placeholder: "Commit message", rows: 3, "data-focus": true, value: draft.message, oninput: (event) => change({ message: event.target.value }) }),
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
