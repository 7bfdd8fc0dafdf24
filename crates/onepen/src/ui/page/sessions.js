// Who is here, what each is at, and the commands that run.
import { h } from "./dom.js";
import { look } from "./live.js";
import { compose } from "./messages.js";
import { empty, hue, icon, iconButton, panel, paths, span, tally, who } from "./parts.js";
import { isLive, state } from "./state.js";

/** @import { Command, Now, Session } from "./rpc.js" */

const STATE_WORDS = { running: "Running", idle: "Idle", awaitingApproval: "Needs approval", offline: "Offline" };

/**
 * Narrows the page to one session, or widens it again.
 * @param {string | undefined} name
 */
export function toggleSession(name) {
  look({ filter: name === state.filter.session ? {} : { session: name }, picked: null });
}

/** @param {Now} now */
export function sessionsPanel({ status: { sessions }, commands }) {
  const ofOthers = commands.filter((command) => !sessions.some(({ name }) => name === command.session));
  const cards = sessions.map((session) => card(session, sessions, commands));
  const others = ofOthers.map((command) => h("li.session", { key: command.id, ...hue(command.session) }, h("div.head", {}, who(command.session)), running(command)));
  const nobody = empty("agents", "No agent is here", "Start one in this checkout with ", h("code", {}, "onepen run HOST"), ".");
  return panel("Sessions", tally(sessions.length), cards.length + others.length > 0 ? h("ul.scroll", {}, cards, others) : nobody);
}

/**
 * @param {Session} session
 * @param {Session[]} sessions
 * @param {Command[]} commands
 */
function card(session, sessions, commands) {
  const { id, name, host, task, waitingFor, recentFiles } = session;
  const chosen = state.filter.session === name;
  const waits = session.state === "running" && waitingFor.length > 0;
  const parent = sessions.find((other) => other.id === session.parent);
  const own = commands.filter((command) => command.session === name);
  return h(
    "li.session",
    { key: id, class: chosen && "chosen", ...hue(name) },
    h(
      "div.head",
      {},
      h("button.cover", { "aria-pressed": chosen, title: "Show only this session's work", onclick: () => toggleSession(name) }, who(name)),
      !name.startsWith(host) && h("span.host", {}, host),
      h("span.state", { "data-state": waits ? "waiting" : session.state }, waits ? "Waiting" : STATE_WORDS[session.state]),
      iconButton("message", `Message ${name}`, { disabled: !isLive(), onclick: () => compose(name) }),
    ),
    task && h("p.task", { title: task }, task),
    parent && h("p.fact", {}, icon("agents"), "subagent of", who(parent.name)),
    own.map(running),
    waits && h("p.fact", { key: "waits" }, icon("clock"), "waits for", paths(waitingFor)),
    !waits && own.length === 0 && recentFiles.length > 0 && h("p.fact", { key: "changed" }, icon("file"), "changed", paths(recentFiles)),
  );
}

/** @param {Command} command */
function running({ id, label, seconds, alone, background }) {
  const notes = [alone && "alone", background && "background", span(seconds)].filter(Boolean).join(" · ");
  return h("p.command", { key: id }, icon("shell"), h("code", { title: label }, label), h("span.notes", {}, notes));
}
