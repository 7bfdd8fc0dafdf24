// The top of the page: the workspace, the state of the link, and the theme.
import { h } from "./dom.js";
import { showKeys } from "./keys.js";
import { icon, iconButton } from "./parts.js";
import { startButton } from "./refusal.js";
import { state } from "./state.js";
import { switchTheme } from "./theme.js";

/** @import { Now } from "./rpc.js" */

const LINK_WORDS = { connecting: "Connecting", live: "Live", slow: "Waiting", stopped: "No coordinator", gone: "Disconnected" };

/** @param {Now} now */
export function workspaceName({ root }) {
  return root.split(/[/\\]/).findLast(Boolean) ?? root;
}

export function header() {
  const { now, link } = state;
  return h(
    "header.top",
    {},
    h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }),
    h("h1", {}, h("span.brand", {}, "onepen"), now && h("bdi", { title: now.root }, workspaceName(now))),
    now?.branch && h("span.branch", {}, icon("branch"), h("bdi", {}, now.branch)),
    h("span.link", { "data-link": link }, LINK_WORDS[link]),
    iconButton("theme", "Switch between light and dark", { onclick: switchTheme }),
    iconButton("keys", "Keyboard shortcuts", { onclick: showKeys }),
  );
}

export function linkBanner() {
  const { link, trouble, now } = state;
  const stale = now && " What you see is from before.";
  if (link === "gone") {
    const text = [h("strong", {}, "This page has lost its server."), stale, " Run ", h("code", {}, "onepen ui"), " and open the new address."];
    return h("div.banner", {}, icon("alert"), h("p", {}, text));
  }
  if (link !== "stopped") return null;
  const text = [h("strong", {}, trouble?.message), stale, " The page goes on by itself once a coordinator answers."];
  return h("div.banner", {}, icon("alert"), h("p", {}, text), startButton());
}
