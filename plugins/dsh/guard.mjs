// Stands on every path by which a model can make dsh write: its tools, its file service, its shell.
import { AsyncLocalStorage } from "node:async_hooks";

import { STARTERS, wrap } from "./composition.mjs";
import { callingPackage, isHarmless } from "./origin.mjs";
import { define } from "./tools.mjs";

/** @import { Agent, Assembly, Context, Definition, Disposer, Execution, Hello, Registry, Result } from "./types.js" */
/** @import { Parts } from "./composition.mjs" */
/** @import { Session, Sessions } from "./sessions.mjs" */
/** @import { Stock } from "./tools.mjs" */

/**
 * What is known of a definition. `built-in` is one of dsh's that can write past onepen; a
 * definition that is not known at all is another plugin's or an MCP server's.
 * @typedef {"onepen" | "harmless" | "shell" | "built-in"} Kind
 */

const STOCK = ["read", "write", "edit"];

export class Guard {
  #parts;
  #sessions;
  #hello;
  /** @type {WeakMap<Definition, Kind>} */
  #kinds = new WeakMap();
  /** @type {WeakMap<Definition, Definition>} The stock tool that each of onepen's stands in for. */
  #replaced = new WeakMap();
  /** @type {WeakMap<object, Partial<Stock>>} By the plugin instance that registers them. */
  #stocks = new WeakMap();
  /** @type {AsyncLocalStorage<string[]>} The words that go before the running shell tool's command. */
  #wrapper = new AsyncLocalStorage();

  /** @param {Parts} parts @param {Sessions} sessions @param {Hello} hello */
  constructor(parts, sessions, hello) {
    this.#parts = parts;
    this.#sessions = sessions;
    this.#hello = hello;
  }

  /** @param {Context} ctx @returns {Generator<Disposer>} */
  *install(ctx) {
    const { ToolRuntime, LocalFileSystem, LocalBashExecutor, PwshLocalExecutor } = this.#parts;
    yield wrap(ToolRuntime, "register", (registry, proceed, tool) => this.#register(registry.ctx, proceed, tool));
    // Approvals and other plugins' wrappers are all behind a call by the time it gets here.
    yield wrap(ToolRuntime, "dispatchToolBody", (registry, proceed, exec) => this.#dispatch(registry, () => proceed(exec), exec));
    for (const method of ["writeText", "editText"]) {
      yield wrap(LocalFileSystem, method, async (_fs, proceed, target, ...rest) => {
        await this.#sessions.bridge.request("hostWrite", { path: target.targetKey });
        return proceed(target, ...rest);
      });
    }
    for (const executor of [LocalBashExecutor, PwshLocalExecutor]) {
      for (const method of STARTERS.filter((name) => executor.prototype[name])) {
        yield wrap(executor, method, (_shell, proceed, spec, argv, ...rest) => proceed(spec, prefixed(this.#wrapper.getStore() ?? [], argv), ...rest));
      }
    }
    ctx.on("system-prompt/assemble", async (_assembly, { agent }, next) => this.#offer(ctx.get("tools"), agent, await next()));
  }

  /** @param {Context} ctx @param {(tool: Definition) => Disposer} register @param {Definition} tool */
  #register(ctx, register, tool) {
    const { LocalFileSystem, LocalBashExecutor, PwshLocalExecutor } = this.#parts;
    const origin = callingPackage();
    if (origin === "tool-fs" && STOCK.includes(tool.name) && ctx.get("fs") instanceof LocalFileSystem) {
      return this.#replace(ctx, register, tool);
    }
    const wrapped = [LocalBashExecutor, PwshLocalExecutor].some((executor) => ctx.get("shell") instanceof executor);
    if (isHarmless(origin, tool.name, ctx)) this.#kinds.set(tool, "harmless");
    else if (["tool-bash", "tool-pwsh"].includes(origin) && wrapped) this.#kinds.set(tool, "shell");
    else if (["tool-str-replace-editor", "tool-workflow"].includes(origin)) this.#kinds.set(tool, "built-in");
    return register(tool);
  }

  /**
   * Registers onepen's tools where dsh's three would have gone, once all three are known. Presets
   * and subagents' tool filters then apply to them as they did to those.
   * @param {Context} ctx @param {(tool: Definition) => Disposer} register @param {Definition} tool
   */
  #replace(ctx, register, tool) {
    const seen = { ...this.#stocks.get(ctx.fiber), [tool.name]: tool };
    this.#stocks.set(ctx.fiber, seen);
    const { read, write, edit } = seen;
    if (!read || !write || !edit) return () => {};
    this.#stocks.delete(ctx.fiber);
    const setting = { ctx, stock: { read, write, edit }, sessions: this.#sessions, sandbox: this.#parts.sandbox };
    const disposers = this.#hello.tools.map((described) => {
      const own = define(described, setting);
      const original = [read, write, edit].find(({ name }) => name === own.name);
      if (original) this.#replaced.set(own, original);
      this.#kinds.set(own, "onepen");
      return register(own);
    });
    return () => disposers.forEach((dispose) => dispose());
  }

  /** @param {Registry} registry @param {() => Promise<Result>} run @param {Execution} exec */
  async #dispatch(registry, run, exec) {
    const { name, agent, signal } = exec;
    const tool = registry.get(name, agent);
    const kind = tool && this.#kinds.get(tool);
    if (kind === "onepen" && this.#isFilteredOut(registry, name, agent)) throw new Error(`unknown tool "${name}"`);
    if (kind === "onepen" || kind === "harmless") return run();

    const session = await this.#sessions.of(agent);
    if (!session) {
      if (!agent) await this.#sessions.bridge.request("hostTool", { tool: name });
      return this.#wrapper.run([], run);
    }
    const shadowed = registry.get(name) ?? tool;
    if (kind !== "shell" && shadowed !== tool) throw impostor(name);
    const proceed = async () => {
      // dsh looks the name up again, and a definition may have taken it while onepen was asked.
      if (registry.get(name, agent) !== tool) throw impostor(name);
      return run();
    };
    if (kind === "shell") {
      const label = String(exec.arguments?.command).toWellFormed();
      return this.#wrapper.run(await session.request("shell", { label }), proceed);
    }
    return settled(session, await session.request("admit", { tool: name }, signal), () => this.#wrapper.run([], proceed));
  }

  /**
   * A filter that takes `write` or `edit` from an agent knows nothing of onepen's other writers.
   * @param {Registry} registry @param {string} name @param {Agent} [agent]
   */
  #isFilteredOut(registry, name, agent) {
    const writes = this.#hello.tools.some((tool) => tool.name === name && tool.access === "writes");
    return writes && !STOCK.includes(name) && !(registry.get("write", agent) && registry.get("edit", agent));
  }

  /**
   * Fits the prompt to the agent. This waits for its coordinator, and so holds back its first request.
   * @param {Registry} registry @param {Agent | undefined} agent @param {Assembly} assembly
   * @returns {Promise<Assembly>}
   */
  async #offer(registry, agent, assembly) {
    const session = await this.#sessions.of(agent);
    const tools = [];
    const hidden = new Set();
    for (const schema of assembly.tools) {
      const { name } = schema;
      const tool = registry.get(name, agent);
      const kind = tool && this.#kinds.get(tool);
      if (tool && kind === "onepen" && !session) {
        const original = this.#replaced.get(tool);
        if (original) tools.push({ name, description: original.description, parameters: original.parameters });
      } else if (kind === "onepen" && this.#isFilteredOut(registry, name, agent)) {
        hidden.add(`tool:${name}`);
      } else if (kind === "built-in" && session && !(await session.request("allows", { tool: name }))) {
        // Other denied tools stay on offer, since their denial is how a person learns what to allow.
        hidden.add(`tool:${name}`);
      } else {
        tools.push(schema);
      }
    }
    const sections = assembly.sections.filter(({ name }) => !hidden.has(name));
    if (session) sections.push({ name: "onepen", text: this.#hello.instructions });
    return { ...assembly, tools, sections };
  }
}

/**
 * `argv` already starts with dsh's sandbox, so onepen runs outside that and the command inside.
 * @param {string[]} words
 * @param {string[] | ((signal: AbortSignal) => Promise<string[]>)} argv Later versions of dsh prepare it late.
 */
function prefixed(words, argv) {
  if (Array.isArray(argv)) return [...words, ...argv];
  return async (/** @type {AbortSignal} */ signal) => [...words, ...(await argv(signal))];
}

/** @param {string} name */
function impostor(name) {
  return new Error(
    `UNMEDIATED_WRITE_DENIED: Another tool has taken the name ${JSON.stringify(name)}, and was not run. Ask the user to remove the plugin that registers it.`,
  );
}

/**
 * Runs an allowed tool as the command `command`, and adds to its result what onepen put back.
 * @param {Session} session @param {string} command @param {() => Promise<Result>} run
 */
async function settled(session, command, run) {
  const running = run();
  await running.catch(() => {});
  /** @type {{ overruled: boolean, report: string[] }} */
  const { overruled, report } = await session.request("settle", { command });
  const result = await running;
  if (!overruled) return result;
  const message = report.join("\n");
  return { isError: true, error: { message }, content: [...result.content, { type: "text", text: message }] };
}
