// Trying a sync again, after uncommitted lines stood in its way.
import { act, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { outputView } from "./refusal.js";
import { call, succeeded } from "./rpc.js";

export function askToSync() {
  const sync = (/** @type {boolean} */ keep) =>
    act(async (send) => {
      // While a slow coordinator keeps this waiting, the person can still cancel.
      await call("now", {});
      const { output } = succeeded(await send("sync", { keep }));
      return { title: "Synced", body: () => outputView(output) };
    });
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
