// The keyboard's shortcuts, and the dialog that lists them.
import { step } from "./changes.js";
import { openDialog } from "./dialog.js";
import { find, h } from "./dom.js";
import { switchTheme } from "./header.js";
import { look } from "./live.js";
import { compose } from "./messages.js";
import { state, subject } from "./state.js";

/** @type {[key: string, does: string, run: () => unknown][]} */
const KEYS = [
  ["j", "Older change", () => step(1)],
  ["k", "Newer change", () => step(-1)],
  ["d", "Go to the diff", () => find(".detail .scroll")?.focus()],
  ["s", "Next session's work", nextSession],
  ["u", "Undo what is shown, after a preview", () => find(".detail .undo")?.click()],
  ["m", "Write a message", () => compose(subject().session ?? state.recipient)],
  ["c", "Go to the claims", () => find(".claims button")?.focus()],
  ["r", "Resolve a freeze", () => find(".frozen button")?.click()],
  ["t", "Light or dark", switchTheme],
  ["Escape", "Follow everybody's newest change again", () => look({ picked: null, filter: {} })],
  ["?", "These keys", showKeys],
];

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (state.dialog || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const { target } = event;
  if (target instanceof HTMLElement && target.matches("textarea, select")) {
    if (event.key === "Escape") target.blur();
    return;
  }
  const run = KEYS.find(([key]) => key === event.key)?.[2];
  if (!run) return;
  event.preventDefault();
  run();
}

function nextSession() {
  const names = state.now?.status.sessions.map(({ name }) => name) ?? [];
  look({ filter: { session: names[names.indexOf(state.filter.session ?? "") + 1] }, picked: null });
}

export function showKeys() {
  const rows = KEYS.map(([key, does]) => [h("dt", {}, h("kbd", {}, key === "Escape" ? "Esc" : key)), h("dd", {}, does)]);
  openDialog({ title: "Keyboard shortcuts", body: h("dl.keys", {}, rows), actions: null });
}
