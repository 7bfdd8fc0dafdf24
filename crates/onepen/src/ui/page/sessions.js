// Who is here or has left work behind, what each is at, and the commands that run.
import { go, view } from "./address.js";
import { h } from "./dom.js";
import { ask } from "./live.js";
import { compose } from "./messages.js";
import { count, counts, empty, hue, icon, iconButton, isPerson, panel, paths, span, tally, time, uncertainBadge, who } from "./parts.js";
import { notLoaded } from "./refusal.js";
import { branchesOf, everybody, nameOf, review } from "./shown.js";
import { isLive } from "./state.js";

/** @import { Command, Now, Work } from "./rpc.js" */

const STATE_WORDS = { running: "Running", waiting: "Waiting", idle: "Idle", awaitingApproval: "Needs approval", offline: "Offline" };
/** With more sessions, a card has one line for its task. */
const ROOMY = 6;

/**
 * Narrows the page to one session, or widens it again.
 * @param {string} id
 */
export function toggleSession(id) {
  go(id === view().session ? {} : { session: id });
}

/** @param {Now} now */
export function sessionsPanel({ commands }) {
  const all = everybody();
  const ofOthers = commands.filter((command) => !all.some(({ name }) => name === command.session));
  const cards = all.map((it) => card(it, commands));
  const others = ofOthers.map((command) => h("li.session", { key: command.id, ...hue(command.session) }, h("div.head", {}, who(command.session)), running(command)));
  const nobody = empty("agents", "No agent is here", "Start one in this checkout with ", h("code", {}, "onepen run HOST"), ".");
  const { refusal } = ask("noticeFiles", {});
  const lack = refusal && isLive() && h("p.note", {}, `Some of your own work may not be listed. ${refusal.message}`);
  const list = cards.length + others.length > 0 && h("ul.scroll", { class: all.length > ROOMY && "crowded" }, cards, others);
  // Those who have left work behind are known only once the work is.
  return panel("Sessions", tally(all.length), list, !review().result ? notLoaded(review()) : !list && nobody, lack);
}

/**
 * @param {ReturnType<typeof everybody>[0]} shown
 * @param {Command[]} commands
 */
function card({ id, name, session, work }, commands) {
  const chosen = view().session === id;
  const waitingFor = session?.state === "running" ? session.waitingFor : [];
  const state = waitingFor.length > 0 ? "waiting" : (session?.state ?? "offline");
  const task = session?.task ?? work?.task;
  return h(
    "li.session",
    { key: id, class: chosen && "chosen", ...hue(name) },
    h(
      "div.head",
      {},
      h("button.cover", { "aria-pressed": chosen, title: "Review its work", onclick: () => toggleSession(id) }, who(name)),
      session && !name.startsWith(session.host) && h("span.host", {}, session.host),
      isPerson(id)
        ? h("span.host", {}, "you, and other programs")
        : [h("span.state", { "data-state": state }, STATE_WORDS[state]), iconButton("message", `Message ${name}`, { disabled: !isLive(), onclick: () => compose(name) })],
    ),
    task && h("p.task", { title: task }, task),
    session?.parent && h("p.fact", { key: "parent" }, icon("agents"), "subagent of", who(nameOf(session.parent))),
    commands.filter((command) => command.session === name).map(running),
    waitingFor.length > 0 && h("p.fact", { key: "waits" }, icon("clock"), "waits for", paths(waitingFor)),
    work && summary(work, !session),
    branchesOf(name).map(({ branch, lacksSome }) => h("p.on-branch.fact", { key: `on ${branch}` }, icon("branch"), lacksSome ? "partly on" : "on", h("code", { title: branch }, branch))),
  );
}

/**
 * @param {Work} work
 * @param {boolean} hasLeft
 */
function summary({ files, at }, hasLeft) {
  const sum = (/** @type {"added" | "removed"} */ side) => files.reduce((total, file) => total + file[side], 0);
  return h(
    "p.work.fact",
    {},
    icon("file"),
    count(files.length, "file"),
    counts({ added: sum("added"), removed: sum("removed") }),
    files.some(({ uncertain }) => uncertain) && uncertainBadge(),
    hasLeft && time(at),
  );
}

/** @param {Command} command */
function running({ id, label, seconds, alone, background }) {
  const notes = [alone && "alone", background && "background", span(seconds)].filter(Boolean).join(" · ");
  return h("p.command", { key: id }, icon("shell"), h("code", { title: label }, label), h("span.notes", {}, notes));
}
