// Undoing a change or a session, after a preview of what that does.
import { act, loadDialog } from "./dialog.js";
import { hunksView, room } from "./diff.js";
import { h } from "./dom.js";
import { filesView } from "./files.js";
import { count, path, refused } from "./parts.js";
import { Refusal, call, newId } from "./rpc.js";

/** @import { Content } from "./dialog.js" */
/** @import { Child } from "./dom.js" */
/** @import { Conflict, Target, Undone } from "./rpc.js" */

/**
 * @param {Child} title
 * @param {Target} target
 */
export function askToUndo(title, target) {
  loadDialog(title, async () => offer(target, await preview(target)));
}

/** @param {Target} target */
function preview(target) {
  return call("undo", { ...target, id: newId(), dryRun: true });
}

/**
 * @param {Target} target
 * @param {Undone} planned
 * @param {Child} [notice]
 * @returns {Content}
 */
function offer(target, planned, notice) {
  const { refusal, files, conflicts, uncertain } = planned;
  const left = room();
  if (refusal) {
    const obstacles = conflicts.length > 0 && h("div.files", {}, conflicts.map((it) => conflict(it, left)));
    return { body: [refused(refusal), obstacles || filesView(files, left)], actions: null };
  }
  const skipped = uncertain.length > 0 && h("p", {}, `It leaves ${count(uncertain.length, "change")} that another session's command may have made.`);
  if (files.length === 0) return { body: [h("p", {}, "There is nothing left to undo."), skipped], actions: null };

  const id = newId();
  const undo = async () => {
    // Agents go on working while a person reads, and nobody should agree to what they have not seen.
    const fresh = await preview(target);
    if (effects(fresh) !== effects(planned)) return offer(target, fresh, h("p.refusal", {}, "The files have changed since the preview. This is the new one."));
    const done = await call("undo", { ...target, id });
    if (done.refusal) throw new Refusal(done.refusal);
    return `Undone, in ${count(done.files.length, "file")}. The undo is a change that you can undo in turn.`;
  };
  const body = [notice, h("p", {}, "This is what the undo does. Later work stays, in these files too."), skipped, filesView(files, left)];
  return { body, actions: h("button.primary", { onclick: () => act(undo) }, "Undo") };
}

/**
 * What an undo removes and adds, wherever in the files that is by now.
 * @param {Undone} undone
 */
function effects({ refusal, files }) {
  const lines = (/** @type {string} */ hunks) => hunks.split("\n").filter((line) => /^[-+]/.test(line));
  return JSON.stringify([refusal, files.map((file) => ({ ...file, hunks: lines(file.hunks) }))]);
}

/**
 * @param {Conflict} found
 * @param {{ lines: number }} left
 */
function conflict(found, left) {
  return h("section.file", {}, h("header", {}, path(found.path), h("span.faint", {}, found.reason)), hunksView(found.hunks, left));
}
