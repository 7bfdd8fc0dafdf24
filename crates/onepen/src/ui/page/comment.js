// A person's comment on a line, which its agent gets as a message.
import { act, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { delivery, isSendKey } from "./messages.js";
import { path, who } from "./parts.js";
import { newId } from "./rpc.js";
import { set } from "./state.js";

/** @import { Line } from "./diff.js" */

/** Enough to find the line by. */
const QUOTED_CHARACTERS = 200;

/**
 * @param {{ id: string, name: string }} session
 * @param {string} file
 * @param {Line} line
 */
export function askForComment(session, file, { sign, text, old, now }) {
  // Others' work may lie above it, so the number is only near, and the line's text goes along.
  const place = sign === "-" ? `the line that you removed from ${file} near line ${old}` : `${file} near line ${now}`;
  const quoted = [...text.trim()].slice(0, QUOTED_CHARACTERS).join("");
  let [comment, requestId] = ["", newId()];
  const type = (/** @type {{ target: HTMLTextAreaElement }} */ event) => {
    [comment, requestId] = [event.target.value, newId()];
    set();
  };
  const submit = () => act(async (send) => delivery(await send("sendMessage", { requestId, to: session.id, text: `On ${place}:\n    ${quoted}\n${comment}` })));
  const onKey = (/** @type {KeyboardEvent} */ event) => {
    if (!isSendKey(event)) return;
    event.preventDefault();
    if (comment.trim()) submit();
  };
  openDialog({
    title: ["Comment to ", who(session.name)],
    body: () => [
      h("p", {}, path(file), `, line ${now ?? old}`),
      h("pre.output", {}, quoted),
      h("textarea", { "aria-label": "Comment", rows: 3, "data-focus": true, oninput: type, onkeydown: onKey }),
    ],
    actions: () => h("button.primary", { disabled: !comment.trim(), onclick: submit }, "Send the comment"),
  });
}
