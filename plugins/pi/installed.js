// Written by `onepen setup pi`, and removed by `onepen setup pi --remove`.
import * as host from "@earendil-works/pi-coding-agent";

/** @param {import("./types.js").Api} pi */
export default async function onepen(pi) {
  /** @type {typeof import("../shared/loader.mjs")} */
  const { load } = await import(new URL("../onepen/loader.mjs", import.meta.url).href);
  const { plugin, config, check } = await load("pi");
  if (!check) return plugin.apply(pi, host, config);
  // pi shows the first error to the user, and blocks each call with the second.
  pi.on("session_start", (_event, { cwd }) => check(cwd));
  pi.on("tool_call", (_event, { cwd }) => check(cwd));
}
