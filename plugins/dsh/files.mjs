// dsh's own file tools, with onepen behind them: it gives `read` its lines, and makes each write.
//
// A write is taken over inside the file service, so the tool's checks, the sandbox and any approval
// have all passed by then, and the tool words and draws the result as it always does.
import { AsyncLocalStorage } from "node:async_hooks";
import path from "node:path";

import { linesOf } from "../shared/session.mjs";
import { folderOf, message, textOf } from "./agents.mjs";
import { hasUsersHooks, wrap } from "./composition.mjs";
import { MUTATORS } from "./mutators.mjs";

/** @import { Session } from "../shared/session.mjs" */
/** @import { Reply, Window } from "../shared/types.js" */
/** @import { Agents } from "./agents.mjs" */
/** @import { Parts } from "./composition.mjs" */
/** @import { Agent, Context, Definition, Disposer, Execution, Result, Target, Verdict } from "./types.js" */

/** What a sandbox could also take over without its being a change. */
const READERS = ["constructor", "listDir", "lstat", "readByteRange", "readBytes", "readText", "resolve", "stat", "streamText", "watch"];
/** How dsh refuses a change to a file that it has not seen read. */
const UNREAD = ["FS_NOT_OBSERVED", "FS_NOT_FOUND"];
/** The failures of dsh's reader that onepen must hear of, or can get past with a declared encoding. */
const UNREADABLE = ["FS_NOT_FOUND", "FS_NOT_TEXT"];

export class Files {
  #parts;
  #agents;
  /** @type {AsyncLocalStorage<{ session: Session, exec: Execution } | undefined>} The file tool that runs. */
  #running = new AsyncLocalStorage();
  /** @type {WeakMap<Session, Map<string, Reply[]>>} By the model's call, until its result is final. */
  #replies = new WeakMap();
  /** @type {WeakSet<Execution>} The calls that have changed a file. */
  #changed = new WeakSet();

  /** @param {Parts} parts @param {Agents} agents */
  constructor(parts, agents) {
    this.#parts = parts;
    this.#agents = agents;
  }

  /** @param {Context} ctx @returns {Generator<Disposer>} */
  *install(ctx) {
    const { LocalFileSystem, SandboxedFileSystem } = this.#parts;
    // The sandbox has to stand before every method that changes a file, so it names them all.
    const fenced = Object.getOwnPropertyNames(SandboxedFileSystem.prototype).filter((name) => !READERS.includes(name));
    for (const method of new Set([...Object.keys(MUTATORS), ...fenced])) {
      if (typeof Object.getOwnPropertyDescriptor(LocalFileSystem.prototype, method)?.value !== "function") continue;
      yield wrap(LocalFileSystem, method, (fs, proceed, ...args) => this.#mutate(fs, method, proceed, args));
    }
    for (const event of /** @type {const} */ (["fs/write-intent", "fs/edit-intent", "fs/delete-intent"])) {
      ctx.on(event, (target, _exec, next) => this.#intent(target, next), { prepend: true });
    }
    ctx.on("tools/post-execute", async (exec, result, next) => this.#addNotes(exec, result, await this.#runHooks(ctx, exec, next)), { prepend: true });
  }

  /**
   * What the user's plugins write after a change, as a formatter does, is recorded as the session's.
   * @param {Context} ctx @param {Execution} exec @param {() => Promise<Verdict>} next
   */
  async #runHooks(ctx, exec, next) {
    const session = exec.agent && this.#changed.has(exec) && hasUsersHooks(ctx) ? this.#agents.sessions.live(exec.agent.id) : undefined;
    // The change has landed, and its result must say so even if the coordinator has gone since.
    const admitted = await session?.admit({ tool: `hooks after ${exec.name}`, trust: "hook", input: exec.arguments }).catch(() => undefined);
    const verdict = next();
    await Promise.allSettled([verdict]);
    const notes = await admitted?.settle().then(({ report }) => report.join("\n"), String);
    if (session && notes) this.#keep(session, exec, { id: 0, code: null, text: notes, notes });
    return verdict;
  }

  /**
   * Runs one of dsh's file tools.
   * @param {Context} ctx @param {Session} session @param {Definition} tool @param {Execution} exec @param {() => Promise<Result>} run
   */
  async run(ctx, session, tool, exec, run) {
    const result = await this.#running.run({ session, exec }, run);
    const reads = tool.name === "read" && (!result.isError || UNREADABLE.includes(result.error?.info?.code ?? ""));
    return reads ? this.#read(ctx, session, tool, exec, result) : result;
  }

  /** Runs any other tool, which a file tool may have called. @template T @param {() => T} run */
  without(run) {
    return this.#running.run(undefined, run);
  }

  /**
   * Takes the lines that dsh's reader chose from onepen, so that the receipt is for just what is shown.
   * @param {Context} ctx @param {Session} session @param {Definition} tool @param {Execution} exec @param {Result} stock
   * @returns {Promise<Result>}
   */
  async #read(ctx, session, tool, exec, stock) {
    const [agent, args] = [/** @type {Agent} */ (exec.agent), exec.arguments];
    const file_path = path.resolve(ctx.get("workingDirectory")?.get(agent.session) ?? folderOf(agent), args.file_path);
    if (!(await session.handles(file_path, "reads"))) return stock;
    const { lines = [], totalLines = 0 } = stock.value ?? {};
    const limit = lines.at(-1)?.number < totalLines ? lines.length : args.limit;
    /** @param {Window} window */
    const valueOf = (window) => ({
      path: stock.value?.path ?? file_path,
      offset: window.firstLine,
      lines: linesOf(window).map((text, index) => ({ number: window.firstLine + index, text })),
      totalLines: window.totalLines,
    });
    // A program of the model's gets the lines, and the model only what the program prints.
    /** @param {Window} window */
    const render = (window) => (exec.parent ? window.lines.join("\n") : textOf(tool.output.render(args, valueOf(window))));
    const reply = await session.read({ id: exec.rootCallId, signal: exec.signal }, { file_path, offset: args.offset, limit }, render);
    this.#keep(session, exec, reply);
    return reply.read ? { isError: false, value: valueOf(reply.read), content: [] } : stock;
  }

  /**
   * dsh refuses a change to a file that is unread or stale as a whole. onepen judges that by lines.
   * @param {Target} target @param {() => Promise<unknown>} next
   */
  async #intent(target, next) {
    if (!(await this.#running.getStore()?.session.handles(target.targetKey, "writes"))) return next();
    try {
      await next();
    } catch (/** @type {any} */ error) {
      if (!UNREAD.includes(error.code)) throw error;
    }
    return undefined;
  }

  /** @param {any} fs @param {string} method @param {(...args: any[]) => unknown} proceed @param {any[]} args */
  async #mutate(fs, method, proceed, args) {
    /** @type {Target[]} */
    const targets = args.filter((arg) => arg?.targetKey);
    const [running, mutator] = [this.#running.getStore(), MUTATORS[method]];
    const handled = await Promise.all(targets.map(({ targetKey }) => running?.session.handles(targetKey, "writes")));
    if (!running || !mutator || !handled.includes(true)) {
      const paths = args.flatMap((arg) => arg?.targetKey ?? (!mutator && typeof arg === "string" && path.isAbsolute(arg) ? arg : []));
      for (const file of paths) await this.#agents.sessions.bridge.request("hostWrite", { path: file });
      return proceed(...args);
    }
    const { session, exec } = running;
    const { tool, args: own, outcome } = mutator(targets[0], ...args.slice(1));
    const reply = await session.change({ id: exec.rootCallId, signal: exec.signal }, tool, own);
    if (reply.code) throw new this.#parts.FsError(reply.text, reply.code);
    this.#keep(session, exec, reply);
    this.#changed.add(exec);
    const [changed = { path: "", before: "", after: "" }] = reply.changed ?? [];
    const [before, after] = [changed.before, changed.after].map((text) => text?.replaceAll("\r\n", "\n") ?? null);
    return outcome({ ...changed, before, after, version: (await fs.stat(targets.at(-1)))?.version ?? "missing" });
  }

  /** @param {Session} session @param {Execution} exec @param {Reply} reply */
  #keep(session, { rootCallId }, reply) {
    const replies = this.#replies.get(session) ?? new Map();
    this.#replies.set(session, replies.set(rootCallId, [...(replies.get(rootCallId) ?? []), reply]));
  }

  /**
   * Adds what onepen has to say, such as the lines that it merged, to the result of the model's call.
   * @param {Execution} exec @param {Result} result @param {Verdict} verdict @returns {Verdict}
   */
  #addNotes({ agent, parent, rootCallId }, result, verdict) {
    const session = agent && !parent ? this.#agents.sessions.live(agent.id) : undefined;
    const kept = session && this.#replies.get(session);
    // After Esc, dsh calls every result "aborted", even that of a change which has landed.
    const aborted = result.error?.info?.code === "ABORTED";
    const texts = (kept?.get(rootCallId) ?? []).map((reply) => (aborted && reply.changed ? reply.text : reply.notes));
    kept?.delete(rootCallId);
    const text = texts.filter(Boolean).join("\n");
    if (!text) return verdict;
    if (verdict.kind !== "accept" || "value" in verdict) {
      return { ...verdict, additionalContexts: [...(verdict.additionalContexts ?? []), message(text)] };
    }
    return { ...verdict, content: [...(verdict.content ?? result.content), { type: "text", text: `\n${text}` }] };
  }
}
