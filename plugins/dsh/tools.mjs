// onepen's tools as dsh definitions, under dsh's sandbox modes and approvals.
import { cardData, cards } from "./cards.mjs";

/** @import { Agent, Context, Definition, Execution, Tool } from "./types.js" */
/** @import { Sessions } from "./sessions.mjs" */
/** @typedef {Record<"read" | "write" | "edit", Definition>} Stock dsh's own file tools. */

/**
 * @typedef {object} Setting
 * @property {Context} ctx The context in which dsh registered `stock`.
 * @property {Stock} stock
 * @property {Sessions} sessions
 * @property {any} sandbox The module `dsh-sandbox`.
 */

/** @type {WeakMap<Execution, string>} */
const replies = new WeakMap();

/** @param {Tool} tool @param {Setting} setting @returns {Definition} */
export function define(tool, setting) {
  const { ctx, stock, sessions } = setting;
  const { name, description, access } = tool;
  const original = stock[/** @type {keyof Stock} */ (name)];
  const { sandbox_permissions, justification } = stock.write.parameters.properties;
  const escalation = access === "writes" && sandbox_permissions ? { sandbox_permissions, justification } : {};
  return {
    name,
    description,
    parameters: { ...tool.parameters, properties: { ...tool.parameters.properties, ...escalation } },
    output: {
      schema: { type: "object" },
      render: (args, value) => (value.stock ? original.output.render(args, value.stock) : [{ type: "text", text: value.text }]),
      presentationMeta: (args, value) => (value.stock ? original.output.presentationMeta(args, value.stock) : cardData(stock, args, value)),
    },
    isConcurrencySafe: () => access === "reads",
    async execute(args, exec) {
      const session = await sessions.of(exec.agent);
      const own = access === "writes" ? withoutEscalation(args) : args;
      const moved = hasMoved(ctx, exec.agent);
      const { elsewhere, writes } = (await session?.request("route", { tool: name, arguments: own, moved })) ?? {};
      if (original && (!session || elsewhere)) return { stock: await original.execute(args, exec) };
      if (!session) throw new Error(`unknown tool "${name}"`);

      const targets = access === "writes" ? await permit(setting, exec, args, writes) : [];
      const reply = await session.call(exec, own);
      replies.set(exec, reply.text);
      if (reply.refused) throw new Error(reply.text);
      // dsh reloads a skill when it hears that its file was written.
      for (const target of targets) ctx.emit("fs/observed", target, { kind: "present", version: "onepen" }, exec);
      return reply;
    },
    // After Esc, dsh calls every result "aborted", even that of a change which has landed.
    finalizeContent(exec, { error }) {
      const text = replies.get(exec);
      return text && error?.info?.code === "ABORTED" ? [{ type: "text", text }] : undefined;
    },
    ...cards(stock, name),
  };
}

/**
 * In later versions of dsh, an agent can leave the folder that it started in.
 * @param {Context} ctx @param {Agent | undefined} agent
 */
function hasMoved(ctx, agent) {
  const folder = agent && ctx.get("workingDirectory")?.get(agent.session);
  return Boolean(folder) && folder !== agent?.session.header.cwd;
}

/** @param {unknown} args */
function withoutEscalation(args) {
  if (args?.constructor !== Object) return args;
  return { ...args, sandbox_permissions: undefined, justification: undefined };
}

/**
 * Asks dsh's sandbox, and its user if the call escalates, just as dsh's own `write` does.
 * @param {Setting} setting @param {Execution} exec @param {any} args @param {string[]} paths
 */
async function permit({ ctx, sandbox }, exec, args, paths) {
  const fs = ctx.get("fs");
  const targets = await Promise.all(paths.map((path) => fs.resolve(path)));
  if (fs.sandboxMode === undefined) return targets;

  const { agent, callId, name: toolName, signal } = exec;
  const { sandbox_permissions: requestedMode, justification } = args ?? {};
  const policy = { ...ctx.get("sandboxPolicy").resolve({ session: agent?.session }) };
  sandbox.validateEscalationArgs(requestedMode, justification);
  if (requestedMode !== undefined) {
    const request = { requestedMode, justification, effectiveMode: policy.mode, subject: "operation" };
    policy.mode = await sandbox.approveEscalation(request, { approver: ctx.get("approval"), agent, callId, toolName, signal });
  }
  try {
    return await Promise.all(targets.map((target) => fs.checkedTarget(target, policy)));
  } catch (/** @type {any} */ error) {
    if (error.code !== "FS_SANDBOX_DENIED") throw error;
    error.message = `${sandbox.sandboxDenialMarker(policy.mode)}\n${sandbox.escalationHintMarker("operation")}`;
    throw error;
  }
}
