// What the page knows apart from its address and the coordinator's answers, and the one way to change it.

/** @import { Child } from "./dom.js" */
/** @import { Now, Refusal } from "./rpc.js" */

/**
 * @typedef {object} Dialog
 * @property {Child} title
 * @property {() => Child} body
 * @property {() => Child} [actions]
 * @property {(event: KeyboardEvent) => void} [onKey]
 * @property {(refusal: Refusal) => Child} [remedy] The buttons for the next step after a refusal.
 * @property {Refusal} [refusal]
 * @property {"checking" | "sent"} [phase] Until its action is sent, closing the dialog calls it off.
 */

export const state = {
  /** @type {"connecting" | "live" | "slow" | "stopped" | "gone"} */
  link: "connecting",
  /** @type {Refusal | null} Why the link is not live. */
  trouble: null,
  /** @type {Now | null} The last answer, which stays on show while the link is down. */
  now: null,
  /** @type {Map<string, number>} For each list or diff that a person has opened or closed, how much of it shows. */
  unfolded: new Map(),
  recipient: "all",
  /** @type {Dialog | null} */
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
export function set(news = {}) {
  Object.assign(state, news);
  draw();
}

/**
 * @param {string} key
 * @param {number} amount
 */
export function unfold(key, amount) {
  state.unfolded.set(key, amount);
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
