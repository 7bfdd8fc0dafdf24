// The answers that several panels share, for the view in the address.
import { view } from "./address.js";
import { ask } from "./live.js";
import { OUTSIDE, PERSON, isPerson } from "./parts.js";
import { state } from "./state.js";

/** @import { Target } from "./rpc.js" */

/** The changes of one page of the list. */
export const PAGE = 100;

/** Everybody's uncommitted work, and what needs a person. */
export function review() {
  return ask("review", {});
}

/** The page of changes that fit the view. */
export function listed() {
  const { session, file, search } = view();
  const sessions = session ? (isPerson(session) ? [PERSON, OUTSIDE] : [session]) : undefined;
  return ask("searchChanges", { ...page(), sessions, path: file, text: search?.trim() || undefined });
}

/** The page of everybody's changes. */
export function unfiltered() {
  return ask("searchChanges", page());
}

function page() {
  return { limit: PAGE, before: Number(view().before) || undefined };
}

/**
 * What the diff is of: the picked change, else the view's session, else the first change in the list.
 * @returns {Target | undefined}
 */
export function subject() {
  const { change, by, session, search } = view();
  if (change) return { change, sessions: by ? [by] : [] };
  if (session && !search) return { sessions: [session] };
  const first = listed().result?.changes[0];
  return first && { change: first.id, sessions: [first.sessionId] };
}

/** The change that the diff is of, if the list has it. */
export function shownChange() {
  const shown = subject();
  return listed().result?.changes.find(({ id, sessionId }) => id === shown?.change && sessionId === (shown.sessions[0] ?? sessionId));
}

/** The live sessions, each before its subagents, and then those that have only left work behind. */
export function everybody() {
  const live = state.now?.status.sessions ?? [];
  /** @type {(session: (typeof live)[0]) => typeof live} */
  const family = (session) => [session, ...live.filter(({ parent }) => parent === session.id).flatMap(family)];
  const here = live.filter(({ parent }) => !live.some(({ id }) => id === parent)).flatMap(family);
  const work = review().result?.work ?? [];
  return [
    ...here.map((session) => ({ id: session.id, name: session.name, session, work: work.find(({ sessionId }) => sessionId === session.id) })),
    ...work.filter(({ sessionId }) => !live.some(({ id }) => id === sessionId)).map((work) => ({ id: work.sessionId, name: work.session, session: undefined, work })),
  ];
}

/** @param {string} id */
export function nameOf(id) {
  return everybody().find((it) => it.id === id)?.name ?? listed().result?.changes.find(({ sessionId }) => sessionId === id)?.session ?? id;
}

/**
 * The branches that have some of a session's work, oldest first.
 * @param {string} name
 */
export function branchesOf(name) {
  return review().result?.branches.filter(({ sessions }) => sessions.includes(name)) ?? [];
}
