// Decides each tool call: through onepen, checked like a command, harmless, or denied.
import { AsyncLocalStorage } from "node:async_hooks";

import { STARTERS, wrap } from "./composition.mjs";
import { impostor } from "./kinds.mjs";

/** @import { Settled } from "../shared/types.js" */
/** @import { Agents } from "./agents.mjs" */
/** @import { Parts } from "./composition.mjs" */
/** @import { Files } from "./files.mjs" */
/** @import { Kinds } from "./kinds.mjs" */
/** @import { Context, Disposer, Execution, Registry, Result } from "./types.js" */

export class Guard {
  #parts;
  #agents;
  #kinds;
  #files;
  /** @type {AsyncLocalStorage<string[]>} The words that go before the running shell tool's command. */
  #wrapper = new AsyncLocalStorage();

  /** @param {Parts} parts @param {Agents} agents @param {Kinds} kinds @param {Files} files */
  constructor(parts, agents, kinds, files) {
    this.#parts = parts;
    this.#agents = agents;
    this.#kinds = kinds;
    this.#files = files;
  }

  /** @param {Context} ctx @returns {Generator<Disposer>} */
  *install(ctx) {
    for (const executor of [this.#parts.LocalBashExecutor, this.#parts.PwshLocalExecutor]) {
      for (const method of STARTERS.filter((name) => executor.prototype[name])) {
        yield wrap(executor, method, (_shell, proceed, spec, argv, ...rest) => proceed(spec, prefixed(this.#wrapper.getStore() ?? [], argv), ...rest));
      }
    }
    // The user's hooks and approvals are behind a call by the time it gets here.
    ctx.on("tools/execute", async (exec, next) => {
      try {
        return await this.#wrapper.run([], () => this.#files.without(() => this.#judge(ctx, exec, next)));
      } finally {
        this.#kinds.judged.delete(exec);
      }
    });
  }

  /** @param {Context} ctx @param {Execution} exec @param {() => Promise<Result>} run */
  async #judge(ctx, exec, run) {
    const { name, agent, signal, arguments: input } = exec;
    const session = await this.#agents.sessionOf(agent);
    /** @type {Registry} */
    const registry = ctx.get("tools");
    const tool = exec.definition ?? registry.get(name, agent, exec.toolSet);
    const kind = this.#kinds.of(tool);
    if (!session) {
      if (!agent && kind !== "harmless" && kind !== "files") await this.#agents.sessions.bridge.request("hostTool", { tool: name });
      return run();
    }
    this.#kinds.judged.add(exec);
    if (kind === "harmless") return run();
    if (tool && kind === "files") return this.#files.run(ctx, session, tool, exec, run);
    if (kind === "shell") return this.#wrapper.run(await session.shellWords(String(input?.command), input?.run_in_background === true), run);
    if (kind === "unknown" && (registry.get(name) ?? tool) !== tool) throw impostor(name);
    const trust = kind === "command" || kind === "server" ? kind : "unknown";
    const { settle } = await session.admit({ tool: name, trust, input }, signal);
    return settled(settle, run);
  }
}

/**
 * `argv` already starts with dsh's sandbox, so onepen runs outside that and the command inside.
 * @param {string[]} words
 * @param {string[] | ((signal: AbortSignal) => Promise<string[]>)} argv dsh 0.2 prepares it late.
 */
function prefixed(words, argv) {
  if (Array.isArray(argv)) return [...words, ...argv];
  return async (/** @type {AbortSignal} */ signal) => [...words, ...(await argv(signal))];
}

/**
 * Runs a tool as a command, and adds to its result what onepen put back.
 * @param {() => Promise<Settled>} settle @param {() => Promise<Result>} run
 */
async function settled(settle, run) {
  const running = run();
  await Promise.allSettled([running]);
  const { overruled, report } = await settle();
  const result = await running;
  if (!overruled) return result;
  const message = report.join("\n");
  return { isError: true, error: { message }, content: [...result.content, { type: "text", text: message }] };
}
