// Tells dsh's own tools from others of the same name, by the package whose code registers them.
import fs from "node:fs";
import { findPackageJSON } from "node:module";
import { getCallSites } from "node:util";

/** @import { Context } from "./types.js" */

const PLUGIN = new URL(".", import.meta.url).href;
const PREFIX = "@deepseek-ai/dsh-";

/** dsh's tools that write no workspace file, by package. Any other that a later dsh adds is denied. */
const HARMLESS = new Map([
  ["plan-mode", ["exit_plan_mode"]],
  ["schedule", ["schedule_create", "schedule_delete", "schedule_list"]],
  ["subagent-in-process-driver", ["structured_output"]],
  ["tool-ask-user", ["ask_user_question"]],
  ["tool-fs", ["read_image"]],
  ["tool-fs-search", ["glob", "grep"]],
  ["tool-goal", ["create_goal", "get_goal", "update_goal"]],
  ["tool-jobs", ["job_kill", "job_list", "job_output"]],
  ["tool-present", ["present"]],
  ["tool-skill", ["skill"]],
  ["tool-subagent-control", ["interrupt_agent", "list_agents", "send_message"]],
  ["tool-subagent-report", ["report"]],
  ["tool-todo", ["todo_write"]],
  ["tool-web", ["web_fetch", "web_search"]],
]);

/** The packages that start agents, and the setting of each that says what kind. */
const DELEGATING = new Map([
  ["tool-ralph", "subagentProvider"],
  ["tool-subagent", "provider"],
]);

/** Agents of these kinds run in this process, and so under the same guard. */
const IN_PROCESS = ["fork", "spawn"];

/**
 * The dsh package, such as `tool-fs`, that called into the plugin; empty for any other caller. The
 * stack is the only witness, as a tool that is registered for one agent carries no plugin's context.
 */
export function callingPackage() {
  for (const { scriptName } of getCallSites()) {
    if (scriptName.startsWith(PLUGIN)) continue;
    const name = packageOf(scriptName);
    if (name !== "@deepseek-ai/cordis") return name.startsWith(PREFIX) ? name.slice(PREFIX.length) : "";
  }
  return "";
}

/** @param {string} url @returns {string} */
function packageOf(url) {
  try {
    return JSON.parse(fs.readFileSync(findPackageJSON(url) ?? "", "utf8")).name ?? "";
  } catch {
    // A loose script belongs to no package.
    return "";
  }
}

/** @param {string} origin @param {string} tool @param {Context} ctx The context that registers it. */
export function isHarmless(origin, tool, ctx) {
  const setting = DELEGATING.get(origin);
  if (setting) return IN_PROCESS.includes(String(ctx.fiber.config?.[setting]));
  return HARMLESS.get(origin)?.includes(tool) ?? false;
}
