// Lays the panels out, and draws them again whenever the state, the address or an answer changes.
import { changesPanel } from "./changes.js";
import { claimsPanel } from "./claims.js";
import { detailPanel } from "./detail.js";
import { dialogView, syncDialog } from "./dialog.js";
import { h, printable, render } from "./dom.js";
import { header, linkBanner, workspaceName } from "./header.js";
import { onKey } from "./keys.js";
import { forgetUnasked, watch } from "./live.js";
import { messagesPanel } from "./messages.js";
import { needsPanel } from "./needs.js";
import { sessionsPanel } from "./sessions.js";
import { review } from "./shown.js";
import { isLive, onChange, state } from "./state.js";
import { restoreTheme } from "./theme.js";
import { timelinePanel } from "./timeline.js";

let [isDrawing, isOutdated] = [false, false];

function draw() {
  // Moving the focus runs handlers, which may change the state in the middle of a drawing.
  isOutdated = true;
  if (isDrawing) return;
  isDrawing = true;
  try {
    while (isOutdated) {
      isOutdated = false;
      keepingFocus(layOut);
    }
  } finally {
    isDrawing = false;
  }
}

function layOut() {
  const { now, toast } = state;
  render(document.body, [
    header(),
    h("div.banners", { role: "alert" }, linkBanner()),
    now && h("main", { "data-stale": !isLive() }, h("div.side", {}, needsPanel(), sessionsPanel(now), claimsPanel(now.status.claims)), timelinePanel(now), changesPanel(), detailPanel(), messagesPanel(now)),
    dialogView(),
    h("div.toasts", { role: "status" }, toast && h("p.toast", { class: toast.bad && "bad" }, toast.text)),
  ]);
  syncDialog();
  const needs = now && review().result?.needs.length;
  document.title = now ? printable(`${needs ? `(${needs}) ` : ""}${workspaceName(now)} · onepen`) : "onepen";
  forgetUnasked();
}

/**
 * An element that moves keeps the focus. One that goes leaves it with its panel or its dialog.
 * @param {() => void} change
 */
function keepingFocus(change) {
  const focused = document.activeElement;
  const heirs = [focused, focused?.closest(".panel") ?? focused?.closest("dialog")?.querySelector(".body")];
  change();
  for (const heir of heirs) {
    if (document.activeElement === document.body && heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }
}

restoreTheme();
onChange(draw);
draw();
document.addEventListener("keydown", onKey);
window.addEventListener("popstate", draw);
watch();
