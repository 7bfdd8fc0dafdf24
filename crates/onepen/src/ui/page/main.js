// Lays the panels out, and draws them again whenever the state changes.
import { changesPanel } from "./changes.js";
import { claimsPanel } from "./claims.js";
import { detailPanel } from "./detail.js";
import { dialogView, syncDialog } from "./dialog.js";
import { h, memo, printable, render } from "./dom.js";
import { freezeBanners } from "./freezes.js";
import { header, linkBanner, restoreTheme, workspaceName } from "./header.js";
import { onKey } from "./keys.js";
import { watch } from "./live.js";
import { messagesPanel } from "./messages.js";
import { sessionsPanel } from "./sessions.js";
import { isLive, onChange, state } from "./state.js";
import { timelinePanel } from "./timeline.js";

const [timelineMemo, changesMemo] = [memo(), memo()];

function draw() {
  const { now, toast, changes, listed, messages, filter, limit, picked } = state;
  const names = now?.status.sessions.map(({ name }) => name) ?? [];
  // Claims count down, so the page is drawn every second. The long lists are left out of that.
  const lists = [changes, listed, filter, limit, picked, new Date().getDate()];
  render(document.body, [
    header(),
    h("div.banners", { role: "alert" }, linkBanner(), now && isLive() && freezeBanners(now.status.frozen)),
    now &&
      h(
        "main",
        { "data-stale": !isLive() },
        h("div.side", {}, sessionsPanel(now), claimsPanel(now.status.claims)),
        timelineMemo([...lists, messages, names.join()], () => timelinePanel(names)),
        changesMemo(lists, changesPanel),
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
