// Lays the panels out, and draws them again whenever the state changes.
import { changesPanel } from "./changes.js";
import { claimsPanel } from "./claims.js";
import { detailPanel } from "./detail.js";
import { dialogView, syncDialog } from "./dialog.js";
import { h, printable, render } from "./dom.js";
import { freezeBanners } from "./freezes.js";
import { header, linkBanner, restoreTheme, workspaceName } from "./header.js";
import { onKey } from "./keys.js";
import { watch } from "./live.js";
import { messagesPanel } from "./messages.js";
import { sessionsPanel } from "./sessions.js";
import { isLive, onChange, state } from "./state.js";
import { timelinePanel } from "./timeline.js";

function draw() {
  const { now, toast } = state;
  render(document.body, [
    header(),
    h("div.banners", { role: "alert" }, linkBanner(), now && isLive() && freezeBanners(now.status.frozen)),
    now &&
      h(
        "main",
        { "data-stale": !isLive() },
        h("div.side", {}, sessionsPanel(now), claimsPanel(now.status.claims)),
        timelinePanel(now),
        changesPanel(),
        detailPanel(),
        messagesPanel(now),
      ),
    dialogView(),
    h("div.toasts", { role: "status" }, toast && h("p.toast", { class: toast.bad && "bad" }, toast.text)),
  ]);
  syncDialog();
  const frozen = now?.status.frozen.length ? "Frozen: " : "";
  document.title = now ? printable(`${frozen}${workspaceName(now)} · onepen`) : "onepen";
}

restoreTheme();
onChange(draw);
draw();
document.addEventListener("keydown", onKey);
watch();
