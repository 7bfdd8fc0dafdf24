// What an agent of a protected project is offered besides dsh's own tools, and what is hidden from it.
import { offer } from "../shared/bridge.mjs";
import { commitCommand } from "../shared/commit.mjs";
import { folderOf, textOf } from "./agents.mjs";

/** @import { Config, Offer, Tool } from "../shared/types.js" */
/** @import { Agents } from "./agents.mjs" */
/** @import { Kinds } from "./kinds.mjs" */
/** @import { Agent, Context, Definition, Execution } from "./types.js" */

/** @param {Context} ctx @param {Config} config @param {Agents} agents @param {Kinds} kinds */
export function offerTools(ctx, config, agents, kinds) {
  /** @type {WeakMap<Agent, Offer>} */
  const offers = new WeakMap();
  /** @param {Agent} agent @param {Tool} tool */
  const add = (agent, tool) => agent.ctx.tools.register(kinds.own(define(tool, config, agents)));
  ctx.on("agent/created", ({ agent }) => {
    const { tools } = agent.ctx;
    // Other denied tools stay on offer, since their denial is how a person learns what to allow.
    const duplicates = ["str_replace_editor", "workflow"].filter((name) => kinds.of(tools.get(name, agent)) === "duplicate");
    const offered = offer(config, folderOf(agent), duplicates);
    if (!offered) return;
    offers.set(agent, offered);
    for (const tool of offered.tools) if (!tool.isRare) add(agent, tool);
    if (offered.denied.length > 0) tools.restrict({ deny: offered.denied });
  });
  ctx.on("tools/result", ({ agent }, { content }) => {
    for (const tool of (agent && offers.get(agent)?.tools) ?? []) {
      if (!agent || !tool.isRare || !textOf(content).includes(tool.name)) continue;
      tool.isRare = false;
      add(agent, tool);
    }
  });
  ctx.on("system-prompt/assemble", async (_assembly, { agent }, next) => {
    const [assembly, offered] = [await next(), agent && offers.get(agent)];
    if (!offered) return assembly;
    const sections = assembly.sections.filter(({ name }) => !offered.denied.some((tool) => name === `tool:${tool}`));
    return { ...assembly, sections: [...sections, { name: "onepen", text: offered.instructions }] };
  });
}

/** @param {Tool} tool @param {Config} config @param {Agents} agents @returns {Definition} */
function define({ name, description, parameters, readOnly, commits }, { bin }, agents) {
  return {
    name,
    description,
    parameters,
    output: { schema: { type: "string" }, render: (_args, text) => [{ type: "text", text }] },
    isConcurrencySafe: () => readOnly,
    async execute(args, exec) {
      const { agent, rootCallId: id, signal } = exec;
      if (commits && agent) return commit(bin, args, agent, exec);
      const session = await agents.sessionOf(agent);
      if (!session) throw new Error(`unknown tool "${name}"`);
      const { code, text } = await session.call({ id, signal }, name, args);
      if (code) throw new Error(text);
      return text;
    },
  };
}

/** @param {string} bin @param {object} args @param {Agent} agent @param {Execution} exec */
async function commit(bin, args, agent, { callId, rootCallId, token, signal }) {
  const { tools } = agent.ctx;
  const name = tools.get("bash", agent) ? "bash" : "pwsh";
  const call = { command: commitCommand(bin, args, name === "pwsh"), description: "Commit this session's work" };
  const { isError, content } = await tools.execute({ callId: `${callId}/1`, rootCallId, parent: token, name, arguments: call, agent, signal });
  if (isError) throw new Error(textOf(content).replace(/^Error: /, ""));
  return textOf(content);
}
