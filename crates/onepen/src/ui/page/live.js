// Keeps the state up to date. One small call is polled, and the lists are fetched when it has moved.
import { diffKey, fetchDiff } from "./detail.js";
import { GONE, Refusal, call } from "./rpc.js";
import { set, state, subject } from "./state.js";

const POLL_MS = 500;
/** For a tab that nobody looks at, whose title still shows a freeze, and for a server that has gone. */
const IDLE_POLL_MS = 3000;
/** A paused coordinator is reported only after 10 s. The page says sooner that it is waiting. */
const SLOW_MS = 3000;

/** @type {Map<string, string>} What each part of the state was last fetched for. */
const fetched = new Map();
let wake = () => {};
let woken = false;

/** Asks now, and not at the next turn. */
export function refresh() {
  woken = true;
  wake();
}

/**
 * Changes what the page is looking at, and fetches it.
 * @param {Partial<typeof state>} news
 */
export function look(news) {
  set(news);
  refresh();
}

export async function watch() {
  // A person who comes back may have saved or committed, and no event tells of either.
  const fetchAll = () => {
    fetched.clear();
    refresh();
  };
  document.addEventListener("visibilitychange", fetchAll);
  window.addEventListener("focus", fetchAll);
  for (;;) {
    woken = false;
    const slow = setTimeout(() => state.link === "live" && set({ link: "slow" }), SLOW_MS);
    try {
      await catchUp();
    } catch (error) {
      const trouble = Refusal.from(error);
      fetched.clear();
      // A journal that was made anew does not know the session that the list is narrowed to.
      if (trouble.code === "NOT_FOUND") set({ filter: {}, picked: null });
      else set({ link: trouble.code === GONE ? "gone" : "stopped", trouble });
    }
    clearTimeout(slow);
    if (woken) continue;
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(resolve, document.hidden || state.link === "gone" ? IDLE_POLL_MS : POLL_MS);
    });
  }
}

async function catchUp() {
  const now = await call("now", {});
  const { limit, filter } = state;
  const changed = [now.latest.event, now.status.frozen];
  const parts = await Promise.all([
    ifMoved("now", now, async () => ({ now })),
    ifMoved("messages", now.latest.mail, () => call("listMessages", {})),
    ifMoved("changes", [changed, limit, filter], () => fetchChanges(limit, filter)),
  ]);
  if (parts.some(Boolean) || state.link !== "live") set({ ...Object.assign({}, ...parts), link: "live", trouble: null });
  const shown = subject();
  const diff = await ifMoved("diff", [diffKey(shown), shown.session && changed], () => fetchDiff(shown));
  if (diff) set({ diff });
}

/**
 * Fetches a part of the state, unless `mark` is what it was the last time.
 * @template T
 * @param {string} part
 * @param {unknown} mark
 * @param {() => Promise<T>} fetch
 */
function ifMoved(part, mark, fetch) {
  const text = JSON.stringify(mark);
  if (fetched.get(part) === text) return null;
  fetched.set(part, text);
  return fetch();
}

/**
 * @param {number} limit
 * @param {typeof state.filter} filter
 */
async function fetchChanges(limit, { session, path }) {
  const all = call("listChanges", { limit });
  const some = session || path ? call("listChanges", { limit, path, sessions: session ? [session] : [] }) : all;
  const [{ changes }, { changes: listed }] = await Promise.all([all, some]);
  return { changes, listed };
}
