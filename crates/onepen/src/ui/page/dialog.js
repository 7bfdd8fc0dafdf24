// The one modal dialog, in which a person confirms an action and sees why it was refused.
import { find, h } from "./dom.js";
import { refresh } from "./live.js";
import { refused } from "./parts.js";
import { Refusal } from "./rpc.js";
import { set, state, toast } from "./state.js";

/** @typedef {NonNullable<typeof state.dialog>} Dialog */
/** @typedef {Omit<Dialog, "title">} Content */

/** @param {Dialog} dialog */
export function openDialog(dialog) {
  set({ dialog, toast: null });
}

/**
 * Opens a dialog at once, and fills it when its content has come.
 * @param {Dialog["title"]} title
 * @param {() => Promise<Content>} load
 */
export async function loadDialog(title, load) {
  const waiting = { title, body: h("p.faint", {}, "Asking the coordinator…"), actions: null };
  openDialog(waiting);
  const content = await load().catch((error) => ({ body: null, actions: null, refusal: Refusal.from(error) }));
  if (state.dialog === waiting) openDialog({ title, ...content });
}

/**
 * Runs the dialog's action. It closes on success, and otherwise stays to show the refusal.
 * @param {() => Promise<string | Content>} action Returns a sentence on what was done, or else a new question.
 */
export async function act(action) {
  if (!state.dialog || state.dialog.busy) return;
  const busy = { ...state.dialog, busy: true, refusal: undefined };
  set({ dialog: busy });
  try {
    const done = await action();
    if (state.dialog === busy) set({ dialog: typeof done === "string" ? null : { title: busy.title, ...done } });
    if (typeof done === "string") toast(done);
  } catch (error) {
    const refusal = Refusal.from(error);
    if (state.dialog === busy) set({ dialog: { ...busy, busy: false, refusal } });
    else toast(refusal.sentences(), true);
  }
  refresh();
}

export function dialogView() {
  const { dialog } = state;
  const close = () => set({ dialog: null });
  return h(
    "dialog",
    { "aria-labelledby": "dialog-title", "aria-busy": dialog?.busy, oncancel: close, onclose: (event) => event.target.open || close() },
    dialog && [
      h("h2", { id: "dialog-title" }, dialog.title),
      h("div.body", { tabindex: 0 }, dialog.body),
      h("div.outcome", { role: "alert" }, dialog.refusal && refused(dialog.refusal)),
      h("footer", {}, h("button", { key: "close", autofocus: true, onclick: close }, dialog.actions ? "Cancel" : "Close"), dialog.actions),
    ],
  );
}

/** Opens or closes the element, once it has been drawn. */
export function syncDialog() {
  const element = /** @type {HTMLDialogElement} */ (find("dialog"));
  if (state.dialog && !element.open) element.showModal();
  if (!state.dialog && element.open) element.close();
}
