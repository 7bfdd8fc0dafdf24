// Trying a sync again after uncommitted lines stood in its way, and taking one back.
import { act, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { outputView } from "./refusal.js";
import { succeeded } from "./rpc.js";

/** @import { Ran, call } from "./rpc.js" */

export function askToSync() {
  const sync = (/** @type {boolean} */ keep) => actAsCommand("Synced", (send) => send("sync", { keep }));
  openDialog({
    title: "Sync with upstream?",
    body: () => [
      h("p", {}, "This fetches, brings the shared branch up to its upstream, and carries everybody's work along. It can be undone."),
      h("p", {}, "If uncommitted lines still overlap upstream's, nothing is changed. You can then keep them. To take upstream's, undo that work first."),
    ],
    actions: () => h("button.primary", { onclick: () => sync(false) }, "Sync"),
    remedy: ({ choices }) => choices.includes("keep") && h("button", { onclick: () => sync(true) }, "Sync, and keep these lines"),
  });
}

/** @param {string} change */
export function askToUndoSync(change) {
  openDialog({
    title: "Take this sync back?",
    body: () => h("p", {}, "The shared branch goes back to where it was, and these lines leave the files. Everybody's uncommitted work stays."),
    actions: () => h("button.primary", { onclick: () => actAsCommand("Taken back", (send) => send("undoSync", { change })) }, "Take it back"),
  });
}

/**
 * @param {string} title Stands above the command's output, once it has succeeded.
 * @param {(send: typeof call) => Promise<Ran>} run
 */
function actAsCommand(title, run) {
  act(async (send) => {
    const { output } = succeeded(await run(send));
    return { title, body: () => outputView(output) };
  });
}
