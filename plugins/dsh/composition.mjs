// Finds the parts of dsh that the plugin takes hold of, and says why not if one is missing.
//
// The rest of the guard uses dsh's events. None of those lets a plugin make a file's write, put
// words before a command's sandbox, or learn who registered a tool.

/** @import { Context } from "./types.js" */

/** A shell executor starts every command in one of these. dsh 0.2 has only the last. */
export const STARTERS = ["runArgv", "startArgv", "executeArgv"];

/** Each class by its package, with the methods that the plugin needs. */
const PARTS = /** @type {const} */ ({
  ToolRuntime: ["tools", "register", "get"],
  FsError: ["fs"],
  LocalFileSystem: ["fs-local", "writeText", "editText"],
  SandboxedFileSystem: ["fs-sandbox", "writeText", "editText"],
  LocalBashExecutor: ["bash-local"],
  PwshLocalExecutor: ["pwsh-local"],
});

/** @typedef {Record<keyof typeof PARTS, any>} Parts */

/** @param {Context} ctx @returns {Promise<Parts>} */
export async function findParts(ctx) {
  const rows = [...ctx.loader.entries()].filter((row) => !row.disabled).map((row) => row.options);
  /** @param {string} name */
  const row = (name) => rows.find((options) => options.name === `@deepseek-ai/dsh-${name}`);
  // dsh ignores a patch for a row that it does not have.
  expect(row("tools")?.inject?.includes("onepen"), "its tool service does not wait for onepen");
  expect(row("agent-loop"), "it runs another agent loop than dsh-agent-loop");
  expect(row("fs-sandbox") ?? row("fs-local"), "its files are served by neither dsh-fs-sandbox nor dsh-fs-local");

  const parts = /** @type {Parts} */ ({});
  for (const [name, [source, ...methods]] of Object.entries(PARTS)) {
    const part = (await ctx.loader.import(`@deepseek-ai/dsh-${source}`))[name];
    expect(part, `it has no ${name}`);
    for (const method of methods) expect(part.prototype[method], `its ${name} has no method ${method}`);
    Object.assign(parts, { [name]: part });
  }
  for (const name of /** @type {const} */ (["LocalBashExecutor", "PwshLocalExecutor"])) {
    const { runArgv, startArgv, executeArgv } = parts[name].prototype;
    expect(executeArgv ?? (runArgv && startArgv), `its ${name} starts commands in a way that onepen does not know`);
  }
  return parts;
}

/** Whether a plugin is loaded that is not dsh's or onepen's, or that runs the user's hooks. @param {Context} ctx */
export function hasUsersHooks(ctx) {
  const rows = [...ctx.loader.entries()].filter((row) => !row.disabled && !row.options.id.startsWith("onepen"));
  return rows.some(({ options: { name } }) => !/^(@deepseek-ai\/|cordis:)/.test(name) || name.includes("dsh-hooks"));
}

/** @param {unknown} condition @param {string} otherwise */
function expect(condition, otherwise) {
  if (!condition) throw new Error(otherwise);
}

/**
 * Puts `wrapper` in the place of a method, for every instance, and returns what undoes that. Unlike
 * a replaced row, this keeps the user's settings and reaches the private instances of agent presets.
 * @param {any} part
 * @param {string} method
 * @param {(self: any, proceed: (...args: any[]) => any, ...args: any[]) => unknown} wrapper
 */
export function wrap(part, method, wrapper) {
  const original = part.prototype[method];
  /** @param {unknown[]} args */
  part.prototype[method] = function (...args) {
    return wrapper(this, original.bind(this), ...args);
  };
  return () => void (part.prototype[method] = original);
}
