// What each tool can do to a workspace, noted as it is registered.
import { wrap } from "./composition.mjs";
import { callingPackage } from "./origin.mjs";

/** @import { Parts } from "./composition.mjs" */
/** @import { Context, Definition, Disposer, Execution, Registry } from "./types.js" */

/**
 * - `harmless` writes no workspace file, or only through onepen.
 * - `files` goes through dsh's file service, and `shell` through its shell executor.
 * - `command` is one of dsh's that writes by other means, and `server` an MCP server's.
 * - `duplicate` can write past onepen, and other tools of dsh's do its job.
 * @typedef {"harmless" | "files" | "shell" | "command" | "server" | "duplicate" | "unknown"} Kind
 */

const TEAM_TASKS = ["team_task_create", "team_task_get", "team_task_list", "team_task_update"];
const AGENT_CONTROLS = ["interrupt_agent", "list_agents", "send_message", "wait_agent"];

/** dsh's tools that write no workspace file, by package. Any other that a later dsh adds is unknown. */
const HARMLESS = new Map([
  ["experimental-tool-agent-team", [...TEAM_TASKS, ...AGENT_CONTROLS]],
  ["mcp-resources", ["list_mcp_resource_templates", "list_mcp_resources", "read_mcp_resource"]],
  ["plan-mode", ["exit_plan_mode"]],
  ["schedule", ["schedule_create", "schedule_delete", "schedule_list"]],
  ["subagent", ["structured_output"]],
  ["subagent-in-process-driver", ["structured_output"]],
  ["tool-agent-team", [...TEAM_TASKS, ...AGENT_CONTROLS]],
  ["tool-ask-user", ["ask_user_question"]],
  ["tool-cordis", ["cordis_inspect_list", "cordis_inspect_query"]],
  ["tool-fs", ["read_image"]],
  ["tool-fs-search", ["glob", "grep"]],
  ["tool-goal", ["create_goal", "get_goal", "update_goal"]],
  ["tool-jobs", ["job_kill", "job_list", "job_output"]],
  ["tool-present", ["present"]],
  ["tool-schedule", ["schedule_create", "schedule_delete", "schedule_list", "schedule_update"]],
  ["tool-session-query", ["session_event_read", "session_event_search", "session_event_trace", "session_search", "session_trace"]],
  ["tool-skill", ["skill"]],
  ["tool-subagent", ["list_subagent_models"]],
  ["tool-subagent-control", AGENT_CONTROLS],
  ["tool-subagent-report", ["report"]],
  ["tool-todo", ["todo_write"]],
  ["tool-web", ["web_fetch", "web_search"]],
  ["tool-working-directory", ["working_directory"]],
  ["tool-workspace-dependencies", ["load_workspace_dependencies"]],
]);

/** The packages that start agents, and the setting of each that says what kind. */
const DELEGATING = new Map([
  ["tool-ralph", "subagentProvider"],
  ["tool-subagent", "provider"],
]);

/** Agents of these kinds run in this process, and so under the same guard. */
const IN_PROCESS = ["fork", "spawn"];

export class Kinds {
  #parts;
  /** @type {WeakMap<Definition, Kind>} */
  #known = new WeakMap();
  /** @type {Set<{ source: Registry, origin: string, ctx: Context }>} Registries that packages keep themselves. */
  #included = new Set();
  /** @type {Set<Execution>} The calls that the guard has begun to judge. */
  judged = new Set();

  /** @param {Parts} parts */
  constructor(parts) {
    this.#parts = parts;
  }

  /** @returns {Generator<Disposer>} */
  *install() {
    const { ToolRuntime } = this.#parts;
    yield wrap(ToolRuntime, "register", ({ ctx }, register, tool, ...rest) => {
      const kind = this.#known.get(tool) ?? this.#classify(callingPackage(), tool.name, ctx);
      if (kind !== "unknown") this.#known.set(tool, kind);
      return register(kind === "unknown" ? this.#keptFromJudgedCalls(tool) : tool, ...rest);
    });
    if (!ToolRuntime.prototype.include) return;
    yield wrap(ToolRuntime, "include", ({ ctx }, include, source) => {
      const entry = { source, origin: callingPackage(), ctx };
      this.#included.add(entry);
      ctx.effect(() => () => this.#included.delete(entry));
      return include(source);
    });
  }

  /** @param {Definition | undefined} tool @returns {Kind} */
  of(tool) {
    if (!tool) return "unknown";
    const entry = [...this.#included].find(({ source }) => source.get(tool.name) === tool);
    return this.#known.get(tool) ?? (entry ? this.#classify(entry.origin, tool.name, entry.ctx) : "unknown");
  }

  /** Notes one of onepen's own. @param {Definition} tool */
  own(tool) {
    this.#known.set(tool, "harmless");
    return tool;
  }

  /** @param {string} origin @param {string} name @param {Context} ctx The context that registers it. @returns {Kind} */
  #classify(origin, name, ctx) {
    const { LocalFileSystem, LocalBashExecutor, PwshLocalExecutor } = this.#parts;
    const provider = DELEGATING.get(origin);
    if (HARMLESS.get(origin)?.includes(name)) return "harmless";
    if (provider) return delegatesHere(ctx, origin, name, provider) ? "harmless" : "unknown";
    if (origin === "tool-fs" && ["read", "write", "edit", "apply_patch"].includes(name)) {
      return ctx.get("fs") instanceof LocalFileSystem ? "files" : "unknown";
    }
    if (["tool-bash", "tool-pwsh"].includes(origin)) {
      return [LocalBashExecutor, PwshLocalExecutor].some((executor) => ctx.get("shell") instanceof executor) ? "shell" : "unknown";
    }
    if (origin === "mcp-client") return "server";
    if (origin.endsWith("tool-worktree") && name === "create_worktree") return "command";
    if (origin.endsWith("tool-agent-team") && name === "spawn_teammate") return teamRunsHere(ctx) ? "harmless" : "unknown";
    return ["tool-str-replace-editor", "tool-workflow"].includes(origin) ? "duplicate" : "unknown";
  }

  /**
   * dsh looks a call's name up again after the guard, and must not find a tool that came meanwhile.
   * @param {Definition} tool @returns {Definition}
   */
  #keptFromJudgedCalls(tool) {
    const calls = [...this.judged].filter(({ name }) => name === tool.name);
    if (calls.length === 0) return tool;
    return { ...tool, execute: (args, exec) => (calls.includes(exec) ? Promise.reject(impostor(tool.name)) : tool.execute(args, exec)) };
  }
}

/**
 * A tool that is registered for one agent comes without its settings, so all that give its name count.
 * @param {Context} ctx @param {string} origin @param {string} name @param {string} setting
 */
function delegatesHere(ctx, origin, name, setting) {
  const fibers = [...ctx.registry.values()].flatMap((plugin) => (plugin.name === origin ? [...plugin.fibers] : []));
  const mounted = ctx.fiber.config?.[setting] ? [ctx.fiber] : fibers.filter(({ config }) => (config?.toolName ?? "subagent") === name);
  return mounted.length > 0 && mounted.every(({ config }) => IN_PROCESS.includes(String(config?.[setting])));
}

/** The team's tools are registered in an agent's context, so their settings are in the rows alone. @param {Context} ctx */
function teamRunsHere(ctx) {
  const rows = [...ctx.get("loader").entries()].filter(({ options }) => options.name.endsWith("tool-agent-team"));
  const providers = rows.flatMap(({ options: { config } }) => [config?.freshProvider ?? "spawn", config?.forkProvider ?? "fork"]);
  return rows.length > 0 && providers.every((provider) => IN_PROCESS.includes(provider));
}

/** @param {string} name */
export function impostor(name) {
  return new Error(
    `UNMEDIATED_WRITE_DENIED: Another tool has taken the name ${JSON.stringify(name)}, and was not run. Ask the user to remove the plugin that registers it.`,
  );
}
