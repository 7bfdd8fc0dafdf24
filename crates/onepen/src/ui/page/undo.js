// Undoing a change, a file's work or a session's, after a preview of what that does.
import { go } from "./address.js";
import { askToFree } from "./claims.js";
import { act, closeDialog, loadDialog } from "./dialog.js";
import { hunksView } from "./diff.js";
import { h } from "./dom.js";
import { filesView, namesOf } from "./files.js";
import { ask } from "./live.js";
import { commas, count, path, who } from "./parts.js";
import { refused } from "./refusal.js";
import { Refusal, call, newId } from "./rpc.js";
import { nameOf } from "./shown.js";
import { state } from "./state.js";
import { effects, runningNote } from "./work.js";

/** @import { Content } from "./dialog.js" */
/** @import { Child } from "./dom.js" */
/** @import { Conflict, FileDiff, LeftOut, Refused, Target, Undone } from "./rpc.js" */

const PATHS_NAMED = 5;

/** @type {Record<LeftOut["why"], string>} */
const LEFT = {
  uncertain: "uncertain work, which may be somebody else's",
  tooLarge: "what is too large to keep or cannot be read",
  beingWritten: "what a running command has written",
  nested: "the work in another work tree",
};

/**
 * @param {Child} title
 * @param {Target} target
 */
export function askToUndo(title, target) {
  loadDialog(title, async () => offer(title, target, await preview(target)));
}

/**
 * Uncertain work is left, until the person asks for it too.
 * @param {string} session
 * @param {string[]} paths None stands for all.
 */
export function askToUndoWork(session, paths) {
  const only = paths.at(-1);
  askToUndo(["Undo the uncommitted work of ", who(nameOf(session)), only && [" in ", path(only)], "?"], { sessions: [session], paths });
}

/** @param {Target} target */
function preview(target) {
  return call("undo", { ...target, id: newId(), partial: true, dryRun: true });
}

/** @param {Undone} planned */
function outcome({ files, leftOut }) {
  return JSON.stringify([effects(files), leftOut]);
}

/**
 * @param {Child} title
 * @param {Target} target
 * @param {Undone} planned
 * @param {Child} [notice]
 * @returns {Content}
 */
function offer(title, target, planned, notice) {
  const { refusal, files, conflicts, leftOut } = planned;
  const id = newId();
  const source = { key: id, load: (/** @type {FileDiff} */ file) => ask("undo", { ...target, id, paths: namesOf(file), partial: true, dryRun: true }) };
  const remedy = (/** @type {Refused} */ { code }) => code === "FILE_BUSY" && freeButtons(files);
  const notes = () => [
    notice,
    target.uncertain && h("p.refusal", {}, "This takes the uncertain work too, which may be somebody else's."),
    leftOutView(leftOut, () => askToUndo(title, { ...target, uncertain: true })),
  ];
  if (refusal?.code === "NOT_FOUND" && leftOut.length > 0) return { body: () => [notes(), h("p", {}, "There is no other work to undo.")] };
  if (refusal) {
    return { body: () => [notes(), refused(refusal, remedy(refusal)), conflicts.length > 0 ? h("div.files", {}, conflicts.map((it) => conflict(it, id))) : filesView(files, source)] };
  }

  const undo = () =>
    act(async (send) => {
      // Agents go on working while a person reads, and nobody should agree to what they have not seen.
      const fresh = await preview(target);
      if (fresh.refusal || outcome(fresh) !== outcome(planned)) return offer(title, target, fresh, h("p.refusal", {}, "The files have changed since the preview. This is the new one."));
      const done = await send("undo", { ...target, id, partial: leftOut.length > 0 });
      if (done.refusal) throw new Refusal(done.refusal);
      return `Undone, in ${count(done.files.length, "file")}. The undo is a change that you can undo in turn.`;
    });
  const what = files.length > 0 ? "This is what the undo does. Later work stays, in these files too." : "This undo changes no file.";
  return {
    body: () => [notes(), !target.change && runningNote(target.sessions[0]), h("p", {}, what), filesView(files, source)],
    actions: () => h("button.primary", { onclick: undo }, leftOut.length > 0 ? "Undo the rest" : "Undo"),
    remedy,
  };
}

/**
 * @param {LeftOut[]} leftOut
 * @param {() => void} takeUncertain
 */
function leftOutView(leftOut, takeUncertain) {
  return [...Map.groupBy(leftOut, ({ why }) => why)].map(([why, some]) => {
    const names = [...new Set(some.map((it) => it.path))];
    const more = names.length > PATHS_NAMED && ` and ${count(names.length - PATHS_NAMED, "more file")}`;
    const take = why === "uncertain" && h("button", { onclick: takeUncertain }, "Undo that too…");
    return h("div.refusal", { key: why }, h("p", {}, `It leaves ${LEFT[why]}, in `, commas(names.slice(0, PATHS_NAMED), path), more, "."), h("div.remedy", {}, take));
  });
}

/** @param {FileDiff[]} files */
function freeButtons(files) {
  const covers = (/** @type {string} */ claimed) => files.flatMap(namesOf).some((name) => `${name}/`.startsWith(`${claimed}/`));
  const claims = state.now?.status.claims.filter((claim) => covers(claim.path)) ?? [];
  return claims.slice(0, 3).map((claim) => h("button", { key: claim.path, onclick: () => askToFree(claim) }, "Free the claim on", path(claim.path)));
}

/**
 * @param {Conflict} found
 * @param {string} key
 */
function conflict(found, key) {
  const show = () => {
    closeDialog();
    go({ file: found.path });
  };
  const heading = h("header", {}, path(found.path), h("span.why", {}, found.reason), h("button.small", { onclick: show }, "Show its changes"));
  return h("section.file", {}, heading, hunksView(found, `${key} ${found.path}`));
}
