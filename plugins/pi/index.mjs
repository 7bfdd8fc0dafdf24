// onepen's extension for pi. It translates; every rule is in the `onepen bridge` that it starts.
import { offer } from "../shared/bridge.mjs";
import { commitCommand } from "../shared/commit.mjs";
import { Agent, textOf } from "./agent.mjs";
import { fileTools, followOtherReader } from "./files.mjs";
import { guard } from "./guard.mjs";
import { shellTools } from "./shell.mjs";

/** @import { Config, Offer, Tool } from "../shared/types.js" */
/** @import { Api, Context, Definition, Host } from "./types.js" */

const IS_GUARDED = "onepen:is-guarded";

/** @param {Api} pi @param {Host} host @param {Config} config */
export function apply(pi, host, config) {
  /** @type {Error | undefined} */
  let failure = new Error("it has not started");
  // pi only logs an extension's failure, and goes on with its own writers.
  pi.on("tool_call", () => failure && { block: true, reason: `UNMEDIATED_WRITE_DENIED: onepen cannot protect this pi: ${failure.message}. Ask the user to run \`onepen doctor\`.` });
  pi.on("session_start", async ({ reason }, ctx) => {
    let agent;
    try {
      // Under `onepen run` in a project that is set up, pi loads two of these.
      const asked = { isGuarded: false };
      pi.events.emit(IS_GUARDED, asked);
      const offered = asked.isGuarded ? null : offer(config, ctx.cwd);
      agent = offered && protect(pi, host, config, new Agent(pi, config, ctx, reason), offered, ctx);
      failure = undefined;
    } catch (error) {
      throw (failure = /** @type {Error} */ (error));
    }
    await agent?.idle();
  });
}

/** @param {Api} pi @param {Host} host @param {Config} config @param {Agent} agent @param {Offer} offered @param {Context} ctx */
function protect(pi, host, config, agent, offered, { cwd }) {
  const sources = new Map(pi.getAllTools().map(({ name, sourceInfo }) => [name, sourceInfo.source]));
  // A tool that another extension has replaced may be a sandbox, which onepen must not take away.
  const replaced = [...fileTools(pi, host, agent, cwd), ...shellTools(pi, host, agent, cwd)].filter(({ name }) => sources.get(name) === "builtin");
  const added = offered.tools.filter(({ name }) => !sources.has(name)).map((tool) => define(tool, config, agent));
  const rare = new Set(offered.tools.filter(({ isRare }) => isRare).map(({ name }) => name));
  // The guard knows these by their schemas, so each has one of its own.
  const own = [...replaced, ...added].map((tool) => ({ ...tool, parameters: { ...tool.parameters } }));
  const active = pi.getActiveTools();
  own.forEach((tool) => pi.registerTool(tool));
  pi.setActiveTools([...active, ...added.map(({ name }) => name).filter((name) => !rare.has(name))]);

  if (!replaced.some(({ name }) => name === "read")) followOtherReader(pi, agent, cwd);
  guard(pi, agent, own);
  agent.follow(offered.instructions);
  pi.on("tool_execution_end", ({ result }) => {
    const named = [...rare].filter((name) => textOf(result.content).includes(name) && rare.delete(name));
    if (named.length > 0) pi.setActiveTools([...pi.getActiveTools(), ...named]);
  });
  pi.events.on(IS_GUARDED, (asked) => (asked.isGuarded = true));
  return agent;
}

/** @param {Tool} tool @param {Config} config @param {Agent} agent @returns {Definition} */
function define({ name, description, parameters, readOnly, commits }, { bin }, agent) {
  return {
    name,
    label: name,
    description,
    parameters,
    annotations: { readOnlyHint: readOnly },
    async execute(id, args, signal, _onUpdate, ctx) {
      if (commits) {
        const shell = ctx.tools.some((tool) => tool.name === "powershell") ? "powershell" : "bash";
        const { result, isError } = await ctx.executeTool(shell, { command: commitCommand(bin, args, shell === "powershell") }, { signal });
        return { content: result.content, isError };
      }
      const { code, text } = await (await agent.session()).call(agent.callOf(id, signal), name, args);
      if (code) throw new Error(text);
      return { content: [{ type: "text", text }] };
    },
  };
}
