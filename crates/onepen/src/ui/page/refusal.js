// A refusal, in words for a person at the page. The coordinator's own hints are for terminals and agents.
import { h } from "./dom.js";
import { refresh } from "./live.js";
import { GONE, Refusal, call } from "./rpc.js";
import { toast } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { Answer } from "./live.js" */
/** @import { Refused } from "./rpc.js" */

/** @type {Record<string, string>} */
const ADVICE = {
  [GONE]: "If you asked for a change, look for it before you ask again.",
  OUTCOME_UNKNOWN: "Look for it in the list of changes before you ask again.",
  RESOURCE_RECOVERING: "End the freeze first, under “Needs you”.",
  PATH_CHANGED: "Try again.",
  STORAGE_ERROR: "Check that the disk has room, and try again.",
};

/**
 * @param {Refused} refusal
 * @param {Child} [remedy] Buttons for the next step.
 */
export function refused({ code, message, output }, remedy) {
  const buttons = code === "COORDINATOR_UNAVAILABLE" ? startButton() : remedy;
  return [h("div.refusal", { "data-code": code }, h("p", {}, sentences({ code, message })), h("div.remedy", {}, buttons)), outputView(output)];
}

/** @param {Refused} refusal */
export function sentences({ code, message }) {
  return [message, ADVICE[code]].filter(Boolean).join(" ");
}

/**
 * What git and its hooks have printed.
 * @param {string} [output]
 */
export function outputView(output) {
  return output?.trim() && h("pre.output", { tabindex: 0, role: "group", "aria-label": "Output" }, output.trimEnd().replaceAll("\r\n", "\n"));
}

/**
 * Stands for an answer that has not come.
 * @param {Answer<unknown>} answer
 */
export function notLoaded({ refusal }) {
  return refusal ? refused({ code: refusal.code, message: `This cannot be loaded. ${refusal.message}` }) : h("p.loading.note", {}, "Loading…");
}

export function startButton() {
  const start = async () => {
    await call("start", {}).catch((error) => toast(sentences(Refusal.from(error)), true));
    refresh();
  };
  return h("button", { onclick: start }, "Start a coordinator");
}
