// Decides each call of a tool that is not onepen's: harmless, checked like a command, or denied.

/** @import { Settled, Trust } from "../shared/types.js" */
/** @import { Agent } from "./agent.mjs" */
/** @import { Api, Definition, ToolEvent } from "./types.js" */

/** pi's tools that write no file. A script of `codemode` can only call tools, and those calls come here too. */
const HARMLESS = ["codemode", "find", "grep", "list_mcp_resource_templates", "list_mcp_resources", "ls", "read", "read_mcp_resource", "tool_search"];

/** @type {Record<string, Trust | undefined>} Another extension's `edit` or `write` knows nothing of what its model has read. */
const REPLACED = { bash: "command", powershell: "command", edit: "unknown", write: "unknown" };

/** @param {Api} pi @param {Agent} agent @param {Definition[]} own */
export function guard(pi, agent, own) {
  /** @type {Map<string, () => Promise<Settled>>} */
  const running = new Map();
  /** @param {string} id */
  const settle = (id) => {
    const found = running.get(id);
    running.delete(id);
    return found?.();
  };
  // pi blocks a call whose handler throws.
  pi.on("tool_call", async (/** @type {ToolEvent} */ { toolCallId, toolName: tool, input }, { signal }) => {
    const info = pi.getAllTools().find(({ name }) => name === tool);
    if (own.some(({ parameters }) => parameters === info?.parameters)) return;
    if (info?.sourceInfo.source === "builtin" && HARMLESS.includes(tool)) return;
    const admitted = await (await agent.session()).admit({ tool, trust: REPLACED[tool] ?? "server", input }, signal);
    running.set(toolCallId, admitted.settle);
  });
  pi.on("tool_result", async (/** @type {ToolEvent} */ { toolCallId }) => {
    const settled = await settle(toolCallId);
    agent.tell(agent.callOf(toolCallId), settled?.report.join("\n") ?? "");
    return settled?.overruled ? { isError: true } : undefined;
  });
  // A call that a later extension blocks has no result.
  pi.on("tool_execution_end", async ({ toolCallId }) => void (await settle(toolCallId)));
}
