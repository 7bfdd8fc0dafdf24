// pi's own shell tools, with each command checked by onepen. Other extensions see it as the model wrote it.
import os from "node:os";
import path from "node:path";

import { shellWord } from "../shared/commit.mjs";

/** @import { Session } from "../shared/session.mjs" */
/** @import { Agent } from "./agent.mjs" */
/** @import { Api, Definition, Host, ShellOperations } from "./types.js" */

/** @param {Api} pi @param {Host} host @param {Agent} agent @param {string} cwd @returns {Definition[]} */
export function shellTools(pi, host, agent, cwd) {
  return ["Bash", "PowerShell"].map((title) => {
    const define = host[`create${title}ToolDefinition`];
    const stock = define(cwd);
    return {
      ...stock,
      async execute(id, args, ...rest) {
        const settings = title === "Bash" ? pi.getSettings() : {};
        const shellPath = settings.shellPath?.replace(/^~(?=[/\\]|$)/, () => os.homedir());
        const [session, local] = [await agent.session(), host[`createLocal${title}Operations`]({ shellPath })];
        const operations =
          process.platform === "win32" ? checkedAround(session, local, stock.name, args) : underExec(session, local, host.getShellConfig(shellPath), args.command);
        return define(cwd, { operations, commandPrefix: settings.shellCommandPrefix }).execute(id, args, ...rest);
      },
    };
  });
}

/**
 * pi starts and ends the shell, which becomes `onepen exec` and runs the command in another.
 * @param {Session} session @param {ShellOperations} local @param {{ shell: string, args: string[] }} config @param {string} label
 * @returns {ShellOperations}
 */
function underExec(session, local, { shell, args }, label) {
  return {
    async exec(command, ...rest) {
      const words = [...(await session.shellWords(label)), shell, ...args, command];
      return local.exec(`exec ${words.map(shellWord).join(" ")}`, ...rest);
    },
  };
}

/**
 * Windows has no tracing to gain from `exec`, and no quoting that survives two shells.
 * @param {Session} session @param {ShellOperations} local @param {string} tool @param {unknown} input
 * @returns {ShellOperations}
 */
function checkedAround(session, local, tool, input) {
  return {
    async exec(command, cwd, options) {
      const { environment, settle } = await session.admit({ tool, trust: "command", input }, options.signal);
      const { PATH, ...variables } = environment;
      const env = { ...options.env, ...variables };
      // onepen's `git` comes first, and the folder of pi's own programs stays.
      const name = Object.keys(env).find((key) => key.toUpperCase() === "PATH") ?? "PATH";
      env[name] = [...new Set([PATH, env[name]].flatMap((list) => list?.split(path.delimiter) ?? []))].join(path.delimiter);
      const running = local.exec(command, cwd, { ...options, env });
      const [ended] = await Promise.allSettled([running]);
      const { overruled, report } = await settle(ended.status === "fulfilled" ? ended.value.exitCode === 0 : undefined);
      options.onData(Buffer.from(report.map((line) => `\n${line}`).join("")));
      const { exitCode } = await running;
      return { exitCode: exitCode || Number(overruled) };
    },
  };
}
