// The one modal dialog, in which a person confirms an action and sees why it was refused.
import { find, h } from "./dom.js";
import { refresh } from "./live.js";
import { refused, sentences } from "./refusal.js";
import { Refusal, call } from "./rpc.js";
import { set, state, toast } from "./state.js";

/** @import { Dialog } from "./state.js" */
/** @typedef {Partial<Dialog> & Pick<Dialog, "body">} Content */

const CANCELLED = Symbol("cancelled");

/** @param {Dialog} dialog */
export function openDialog(dialog) {
  set({ dialog, toast: null });
}

export function closeDialog() {
  set({ dialog: null });
}

/**
 * Opens a dialog at once, and fills it when its content has come.
 * @param {Dialog["title"]} title
 * @param {() => Promise<Content>} load
 */
export async function loadDialog(title, load) {
  const waiting = { title, body: () => h("p.faint", {}, "Asking the coordinator…") };
  openDialog(waiting);
  const again = () => h("button", { onclick: () => loadDialog(title, load) }, "Try again");
  const content = await load().catch((error) => ({ body: () => null, actions: again, refusal: Refusal.from(error) }));
  if (state.dialog !== waiting) return;
  openDialog({ title, ...content });
  find("dialog [data-focus]")?.focus();
}

/**
 * Runs the dialog's action. It closes on success, and otherwise stays to show the refusal.
 *
 * The action checks with `call` that it still is what was agreed to, and then acts with `send`. That
 * sends nothing once the dialog is closed.
 * @param {(send: typeof call) => Promise<string | Content>} action Returns a sentence on what was done, or else what to show next.
 */
export async function act(action) {
  const { dialog } = state;
  if (!dialog || dialog.phase) return;
  const update = (/** @type {Partial<Dialog>} */ news) => {
    Object.assign(dialog, news);
    set();
  };
  /** @type {typeof call} */
  const send = (method, params) => {
    if (state.dialog !== dialog) throw CANCELLED;
    update({ phase: "sent" });
    return call(method, params);
  };
  // How a sent action ended is shown even to a person who has closed the dialog meanwhile.
  const show = (/** @type {Dialog} */ next, /** @type {string} */ inShort) => {
    if (state.dialog === dialog || (dialog.phase === "sent" && !state.dialog)) openDialog(next);
    else if (dialog.phase === "sent") toast(inShort, Boolean(next.refusal));
  };
  update({ phase: "checking", refusal: undefined });
  try {
    // While a slow coordinator keeps this waiting, the person can still cancel.
    await call("now", {});
    const done = await action(send);
    if (typeof done !== "string") show({ title: dialog.title, ...done }, `${done.title ?? "It has changed, so nothing was done"}.`);
    else if (state.dialog === dialog) closeDialog();
    if (typeof done === "string") toast(done);
  } catch (error) {
    if (error === CANCELLED) return;
    const refusal = Refusal.from(error);
    show({ ...dialog, phase: undefined, refusal }, sentences(refusal));
  }
  refresh();
}

export function dialogView() {
  const { dialog } = state;
  const [actions, isSent] = [dialog?.actions?.(), dialog?.phase === "sent"];
  return h(
    "dialog",
    { "aria-labelledby": "dialog-title", "aria-busy": Boolean(dialog?.phase), onkeydown: (event) => state.dialog?.onKey?.(event), oncancel: closeDialog, onclose: (event) => event.target.open || closeDialog() },
    dialog && [
      h("h2", { id: "dialog-title" }, dialog.title),
      h("div.body", { tabindex: 0 }, dialog.body()),
      h("div.outcome", { role: "alert" }, dialog.refusal && refused(dialog.refusal, dialog.remedy?.(dialog.refusal))),
      h(
        "footer",
        {},
        isSent && h("span.faint", {}, "Under way. Closing this does not stop it."),
        h("button", { key: "close", autofocus: true, onclick: closeDialog }, actions && !isSent ? "Cancel" : "Close"),
        actions,
      ),
    ],
  );
}

/** Opens or closes the element, once it has been drawn. */
export function syncDialog() {
  const element = /** @type {HTMLDialogElement} */ (find("dialog"));
  if (state.dialog && !element.open) {
    element.showModal();
    find("dialog [data-focus]")?.focus();
  }
  if (!state.dialog && element.open) element.close();
}
