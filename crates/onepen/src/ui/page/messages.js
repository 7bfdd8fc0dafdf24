// What the sessions say to each other, and a person's own word to them.
import { find, h } from "./dom.js";
import { ask, refresh } from "./live.js";
import { PERSON, commas, empty, hue, iconButton, panel, time, who } from "./parts.js";
import { notLoaded } from "./refusal.js";
import { Refusal, call, newId } from "./rpc.js";
import { isLive, set, state, toast } from "./state.js";

/** @import { Message, Now } from "./rpc.js" */

/** The last message that is not known to be stored. Sent again, it keeps its id, and so arrives once. */
let pending = { requestId: "", to: "", text: "" };

function input() {
  return /** @type {HTMLTextAreaElement | null} */ (find(".composer textarea"));
}

/** @param {string} recipient */
export function compose(recipient) {
  set({ recipient });
  input()?.focus();
}

/** @param {Now} now */
export function messagesPanel({ status }) {
  const [{ recipient }, answer] = [state, ask("listMessages", {})];
  const messages = answer.result?.messages;
  // A chosen session that has left stays chosen, or the message would go to everybody instead.
  const names = [...new Set(["all", ...status.sessions.map(({ name }) => name), recipient])];
  const options = names.map((name) => h("option", { key: name, value: name }, name === "all" ? "Everyone" : name));
  const none = h("div.scroll", {}, messages ? empty("message", "No messages yet", "An agent reads yours with its next tool reply.") : notLoaded(answer));
  return panel(
    "Messages",
    null,
    messages?.length ? h("ol.scroll", { tabindex: 0, "aria-label": "Messages, newest first" }, messages.map(bubble)) : none,
    h(
      "div.composer",
      {},
      h("select", { "aria-label": "Recipient", value: recipient, onchange: (event) => set({ recipient: event.target.value }) }, options),
      h("textarea", { "aria-label": "Message", placeholder: "Write a message", rows: 1, onkeydown: onInputKey }),
      iconButton("send", "Send", { class: "primary", disabled: !isLive(), onclick: send }),
    ),
  );
}

/** @param {Message} message */
function bubble({ id, from, to, unread, text, at }) {
  const waiting = unread.length === to.length ? "unread" : `unread by ${unread.length}`;
  return h(
    "li.message",
    { key: id, class: from === PERSON && "own", ...hue(from) },
    h(
      "div.head",
      {},
      who(from),
      h("span.to", { title: to.join(", ") }, "to ", to.length > 2 ? `${to.length} sessions` : commas(to, who)),
      unread.length > 0 && h("span.unread", { title: `Not yet shown to ${unread.join(", ")}` }, waiting),
      time(at),
    ),
    h("p", { dir: "auto" }, text.replaceAll("\r\n", "\n")),
  );
}

/** @param {KeyboardEvent} event */
export function isSendKey(event) {
  return event.key === "Enter" && !event.shiftKey && !event.isComposing;
}

/** @param {{ to: string[], later: string[] }} sent */
export function delivery({ to, later }) {
  return `Sent to ${to.join(", ")}.${later.length > 0 ? ` It waits for the next turn of ${later.join(", ")}.` : ""}`;
}

/** @param {KeyboardEvent} event */
function onInputKey(event) {
  if (!isSendKey(event)) return;
  event.preventDefault();
  send();
}

async function send() {
  const box = input();
  if (!box?.value.trim()) return;
  const [to, text] = [state.recipient, box.value];
  if (pending.to !== to || pending.text !== text) pending = { requestId: newId(), to, text };
  try {
    const sent = await call("sendMessage", pending);
    pending = { requestId: "", to: "", text: "" };
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
    toast(delivery(sent));
  } catch (error) {
    const { code, message } = Refusal.from(error);
    toast(code === "NOT_FOUND" && to === "all" ? "No session is here to read it." : message, true);
  }
  refresh();
}
