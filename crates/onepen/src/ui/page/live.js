// Keeps every answer that is on show up to date.
//
// A view asks for what it shows as it is drawn, and gets the answer to that very question or none.
// One small call is polled. When it has moved, each question is asked again. So it is after a while
// too, since no event tells of a commit, an editor's save or a `forget`.
import { GONE, Refusal, call, isUnanswered } from "./rpc.js";
import { set, state } from "./state.js";

/** @import { Methods } from "./rpc.js" */
/** @template T @typedef {{ result?: T, refusal?: Refusal }} Answer Neither, until the first has come. */
/** @typedef {{ method: keyof Methods, params: any, answer: Answer<any>, mark: string, ended: number, took: number, busy: boolean, wanted: boolean }} Question */

const POLL_MS = 500;
/** For a tab that nobody looks at, whose title still counts what needs a person, and for a server that has gone. */
const IDLE_POLL_MS = 3000;
/** A paused coordinator is reported only after 10 s. The page says sooner that it is waiting. */
const SLOW_MS = 3000;
/** The pause before a question is asked again, as a multiple of the time that it took, within bounds. */
const AFTER_NEWS = { times: 3, least: 0, most: 2000 };
const WITHOUT_NEWS = { times: 20, least: 1500, most: 15_000 };

/** @type {Map<string, Question>} */
const questions = new Map();
/** Differs whenever the poll has shown news, or a person has acted. */
let mark = "";
let refreshes = 0;
let wake = () => {};

/**
 * @template {keyof Methods} M
 * @param {M} method
 * @param {Methods[M][0]} params
 * @returns {Answer<Methods[M][1]>}
 */
export function ask(method, params) {
  const key = JSON.stringify([method, params]);
  let question = questions.get(key);
  if (!question) {
    question = { method, params, answer: {}, mark, ended: 0, took: 0, busy: false, wanted: true };
    questions.set(key, question);
    load(question);
  }
  question.wanted = true;
  return question.answer;
}

/** After each drawing: forgets what it did not ask for, so that no old answer comes back on show. */
export function forgetUnasked() {
  for (const [key, question] of questions) {
    if (!question.wanted) questions.delete(key);
    question.wanted = false;
  }
}

/** @param {Question} question */
async function load(question) {
  const [old, began] = [question.answer, performance.now()];
  Object.assign(question, { mark, busy: true });
  /** @type {Answer<unknown>} */
  const answer = await call(question.method, question.params).then(
    (result) => ({ result }),
    // While the link is down, the whole page says that it is from before.
    (error) => (isUnanswered(Refusal.from(error)) && old.result ? old : { refusal: error }),
  );
  Object.assign(question, { busy: false, ended: performance.now(), took: performance.now() - began });
  const spelled = (/** @type {Answer<unknown>} */ { result, refusal }) => JSON.stringify([result, refusal?.message]);
  if (spelled(answer) === spelled(old)) return;
  question.answer = answer;
  set();
}

/** Asks everything now, and not at the next turn. */
export function refresh() {
  refreshes++;
  wake();
}

export async function watch() {
  document.addEventListener("visibilitychange", refresh);
  window.addEventListener("focus", refresh);
  for (;;) {
    const known = refreshes;
    const slow = setTimeout(() => state.link === "live" && set({ link: "slow" }), SLOW_MS);
    await poll().catch((error) => {
      const trouble = Refusal.from(error);
      set({ link: trouble.code === GONE ? "gone" : "stopped", trouble });
    });
    clearTimeout(slow);
    if (known !== refreshes) continue;
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(resolve, document.hidden || state.link === "gone" ? IDLE_POLL_MS : POLL_MS);
    });
  }
}

async function poll() {
  const now = await call("now", {});
  const { coordinator, frozen, sessions } = now.status;
  mark = JSON.stringify([refreshes, now.latest, now.branch, coordinator, frozen, sessions.map((it) => [it.id, it.state, it.waitingFor])]);
  if (state.link !== "live" || JSON.stringify(now) !== JSON.stringify(state.now)) set({ now, link: "live", trouble: null });
  for (const question of questions.values()) {
    const { times, least, most } = question.mark === mark ? WITHOUT_NEWS : AFTER_NEWS;
    const isDue = performance.now() >= question.ended + Math.max(least, Math.min(times * question.took, most));
    if (isDue && !question.busy && (!document.hidden || question.method === "review")) load(question);
  }
}
