// All that the page knows, and the one way to change it.

/** @import { Child } from "./dom.js" */
/** @import { Change, Message, Now, Refusal } from "./rpc.js" */
/** @typedef {{ change?: Change, session?: string }} Subject */

/** The changes that are listed at first, and that "older" adds. */
export const CHANGES_STEP = 200;
/** The most that one `listChanges` returns. */
export const CHANGES_MOST = 1000;

export const state = {
  /** @type {"connecting" | "live" | "slow" | "stopped" | "gone"} */
  link: "connecting",
  /** @type {Refusal | null} Why the link is not live. */
  trouble: null,
  /** @type {Now | null} The last answer, which stays on show while the link is down. */
  now: null,
  /** @type {Change[]} Everybody's, newest first. */
  changes: [],
  /** @type {Change[]} Those that pass the filter. */
  listed: [],
  limit: CHANGES_STEP,
  /** @type {{ session?: string, path?: string }} */
  filter: {},
  /** @type {Change | null} With none, the detail follows the newest change. */
  picked: null,
  /** @type {{ of: string, body: Child } | null} The diff that was fetched last, and its subject. */
  diff: null,
  /** @type {Message[]} Newest first. */
  messages: [],
  recipient: "all",
  /** @type {{ title: Child, body: Child, actions: Child, refusal?: Refusal, busy?: boolean } | null} */
  dialog: null,
  /** @type {{ text: string, bad: boolean } | null} */
  toast: null,
};

const TOAST_MS = 6000;

let draw = () => {};
/** @type {ReturnType<typeof setTimeout> | undefined} */
let toastTimer;

/** @param {() => void} listener */
export function onChange(listener) {
  draw = listener;
}

/** @param {Partial<typeof state>} news */
export function set(news) {
  Object.assign(state, news);
  draw();
}

/**
 * Says how an action ended.
 * @param {string} text
 */
export function toast(text, bad = false) {
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => set({ toast: null }), TOAST_MS);
  set({ toast: { text, bad } });
}

/** Whether the coordinator can be expected to take an action. */
export function isLive() {
  return state.link === "live" || state.link === "slow";
}

/**
 * What the diff is of: the picked change, else the filter's session, else the newest change.
 * @returns {Subject}
 */
export function subject() {
  const { picked, filter, listed } = state;
  if (picked) return { change: listed.find(({ seq }) => seq === picked.seq) ?? picked };
  return filter.session && !filter.path ? { session: filter.session } : { change: listed[0] };
}
