// The keyboard's shortcuts, and the dialog that lists them.
import { go, view } from "./address.js";
import { step } from "./changes.js";
import { openDialog } from "./dialog.js";
import { find, h, reveal } from "./dom.js";
import { compose } from "./messages.js";
import { isPerson } from "./parts.js";
import { everybody, nameOf } from "./shown.js";
import { state } from "./state.js";
import { switchTheme } from "./theme.js";

/** @type {[key: string, does: string, run: () => unknown][]} */
const KEYS = [
  ["j", "Older change", () => step(1)],
  ["k", "Newer change", () => step(-1)],
  ["/", "Search the history", () => find("[type=search]")?.focus()],
  ["s", "Next session's work", () => stepSession(1)],
  ["S", "Previous session's work", () => stepSession(-1)],
  ["d", "Go to the diff", () => find(".detail .scroll")?.focus()],
  ["l", "Go to a line, to comment on it", () => find(".detail .comment[tabindex='0']")?.focus()],
  ["C", "Commit the work that is shown", () => find(".detail .commit")?.click()],
  ["g", "Give it to another, or take it", () => find(".detail .give")?.click()],
  ["u", "Undo what is shown, after a preview", () => find(".detail .undo")?.click()],
  ["m", "Write a message", writeMessage],
  ["n", "Go to what needs you", () => find(".need button")?.focus()],
  ["c", "Go to the claims", () => find(".claims button")?.focus()],
  ["r", "Resolve a freeze", () => find("[data-kind=frozen] button")?.click()],
  ["t", "Light or dark", switchTheme],
  ["Escape", "Follow everybody's newest change again", () => go({})],
  ["?", "These keys", showKeys],
];

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (state.dialog || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const { target } = event;
  if (target instanceof HTMLElement && target.matches("input, textarea, select")) {
    if (event.key === "Escape") target.blur();
    if (event.key === "Enter" && target.matches("[type=search]")) find("[role=listbox]")?.focus();
    return;
  }
  const run = KEYS.find(([key]) => key === event.key)?.[2];
  if (!run) return;
  event.preventDefault();
  run();
}

/** @param {1 | -1} way */
function stepSession(way) {
  const ids = [undefined, ...everybody().map(({ id }) => id)];
  go({ session: ids.at((Math.max(0, ids.indexOf(view().session)) + way) % ids.length) });
  reveal(".session.chosen", ".sessions .scroll");
}

function writeMessage() {
  const { session } = view();
  compose(session && !isPerson(session) ? nameOf(session) : state.recipient);
}

export function showKeys() {
  const rows = KEYS.map(([key, does]) => [h("dt", {}, h("kbd", {}, key === "Escape" ? "Esc" : key)), h("dd", {}, does)]);
  openDialog({ title: "Keyboard shortcuts", body: () => h("dl.keys", {}, rows) });
}
