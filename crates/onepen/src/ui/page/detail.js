// The diff of one change, or of all that a session has not committed, with what a person can do to it.
import { go, view } from "./address.js";
import { askToGiveChange, askToGiveWork } from "./adopt.js";
import { badge, kindOf, pick } from "./changes.js";
import { askForComment } from "./comment.js";
import { askToCommit } from "./commit.js";
import { h } from "./dom.js";
import { filesView, namesOf } from "./files.js";
import { ask } from "./live.js";
import { commas, count, empty, icon, iconButton, isPerson, ownerId, path, uncertainBadge, who } from "./parts.js";
import { notLoaded } from "./refusal.js";
import { listed, nameOf, shownChange, subject } from "./shown.js";
import { isLive, state } from "./state.js";
import { askToUndoSync } from "./sync.js";
import { askToUndo, askToUndoWork } from "./undo.js";
import { FileChoice, nestedNotes } from "./work.js";

/** @import { Child, Props } from "./dom.js" */
/** @import { Source } from "./files.js" */
/** @import { FileDiff, Target } from "./rpc.js" */

export function detailPanel() {
  const target = subject();
  if (target) return target.change ? changeView(target) : workView(target.sessions[0]);
  return frame(null, {}, listed().result ? empty("branch", "No diff yet", "The newest change shows here, until you pick another.") : notLoaded(listed()));
}

/**
 * @param {Child} heading
 * @param {Props} box Its `key` names the subject, so that another starts at its top.
 * @param {Child[]} content
 */
function frame(heading, box, ...content) {
  const lines = h("div.scroll", { tabindex: 0, role: "group", "aria-label": "Lines", ...box }, content);
  return h("section.detail.panel", { "aria-label": "Diff", tabindex: -1 }, h("header", {}, h("h2", {}, "Diff"), heading), lines);
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {string} kind Its classes, of which the first is its name for the keys.
 */
function action(label, onclick, kind) {
  return h("button", { key: label, class: `${kind} small`, disabled: !isLive(), onclick }, label);
}

/**
 * @param {Target} target
 * @param {{ id: string, name: string }} author
 * @returns {Source}
 */
function sourceOf(target, author) {
  return {
    key: JSON.stringify(target),
    load: (file) => ask("showDiff", { ...target, paths: namesOf(file) }),
    onComment: isPerson(author.id) ? undefined : (file, line) => askForComment(author, file.path, line),
  };
}

/** @param {FileDiff} file */
function historyButton(file) {
  const { session, change, by } = view();
  return iconButton("clock", `Show the changes of ${file.path}`, { onclick: () => go({ session, change, by, file: file.path }) });
}

/** @param {Target} target */
function changeView(target) {
  const answer = ask("showDiff", target);
  const change = shownChange() ?? answer.result?.change;
  const { change: picked, session, file, search, before } = view();
  const follow = picked && h("button.follow.small.plain", { onclick: () => go({ session, file, search, before }) }, session && !search ? "All its work" : "Follow newest");
  // Whoever begins to read a diff keeps it, however many changes come.
  const hold = () => change && !view().change && pick(change, "replace");
  const box = { key: JSON.stringify(target), onfocus: hold, onscroll: hold };
  if (!change) return frame(h("div.actions", {}, follow), box, notLoaded(answer));

  const { undoneBy } = change;
  const stands = change.outcome === "applied" && !undoneBy && change.kind !== "free";
  const undo = () => (change.kind === "sync" ? askToUndoSync(change.id) : askToUndo([`Undo this ${kindOf(change)} by `, who(change.session), "?"], target));
  const actions = [
    follow,
    undoneBy && action("Show the undo", () => go({ change: undoneBy }), "redo"),
    stands && change.kind === "uncertain" && action("Say whose…", () => askToGiveChange(change), "give"),
    stands && action("Undo…", undo, "undo"),
  ];
  const author = h("button.author.plain", { title: "Review its work", onclick: () => go({ session: ownerId(change.sessionId) }) }, who(change.session));
  const heading = [author, h("span.kind", {}, kindOf(change)), h("code.id", {}, change.id), badge(change), h("div.actions", {}, actions)];
  if (!answer.result) return frame(heading, box, notLoaded(answer));

  const { files, kept } = answer.result;
  const source = sourceOf(target, { id: change.sessionId, name: change.session });
  const loadKept = (/** @type {FileDiff} */ file) => {
    const { result, refusal } = ask("showDiff", { ...target, paths: namesOf(file) });
    return { result: result && { files: result.kept }, refusal };
  };
  return frame(
    heading,
    box,
    change.command && h("p.command", {}, icon("shell"), h("code", {}, change.command)),
    change.refusal && h("p.refusal", { "data-code": change.refusal.code }, change.refusal.message),
    filesView(files, { ...source, tools: historyButton }),
    kept.length > 0 && [h("h3.note", {}, "Displaced, and kept in history"), filesView(kept, { key: `${source.key} kept`, load: loadKept })],
  );
}

/** @param {string} session */
function workView(session) {
  const [name, only] = [nameOf(session), view().file];
  const target = { sessions: [session], paths: only ? [only] : [], uncertain: true };
  const [answer, box] = [ask("showDiff", target), { key: JSON.stringify(target) }];
  const heading = [who(name), h("span.kind", {}, "uncommitted work")];
  const nested = nestedNotes(session);
  if (!answer.result) return frame(heading, box, nested, notLoaded(answer));
  const { files } = answer.result;
  if (files.length === 0 && nested.length > 0) return frame(heading, box, nested);
  if (files.length === 0) return frame(heading, box, empty("file", "Nothing to commit", "What it changed", only && [" in ", path(only)], " is committed, undone, another's now, or ignored by git."));

  const choice = () => new FileChoice(session, files, only);
  const actions = [
    action(isPerson(session) ? "Give…" : "Give or take…", () => askToGiveWork(choice()), "give"),
    action(only ? "Undo…" : "Undo all…", () => askToUndoWork(session, only ? [only] : []), "undo"),
    state.now?.branch && action("Commit…", () => askToCommit(choice()), "commit primary"),
  ];
  const marks = (/** @type {FileDiff} */ { uncertain, needs }) => [uncertain && uncertainBadge(), needs && h("span.builds", {}, "builds on ", commas(needs, who))];
  const tools = (/** @type {FileDiff} */ file) => [
    historyButton(file),
    iconButton("undo", `Undo the work in ${file.path}`, { disabled: !isLive(), onclick: () => askToUndoWork(session, namesOf(file)) }),
  ];
  const unsure = files.filter((file) => file.uncertain).length;
  return frame(
    [heading, h("div.actions", {}, actions)],
    box,
    nested,
    unsure > 0 && h("p.refusal", {}, `The work in ${count(unsure, "file")} is uncertain: it was written while a command of ${name} ran, perhaps by somebody else. Give it to its owner, or tick it when you commit.`),
    filesView(files, { ...sourceOf(target, { id: session, name }), marks, tools }),
  );
}
