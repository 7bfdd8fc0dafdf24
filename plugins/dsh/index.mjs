// onepen's plugin for DeepSeek Harness. It translates; every rule is in the `onepen bridge` that it starts.
//
// dsh's tool service is made to wait for the service `onepen`. So no tool is registered, and no agent
// runs, before the guard stands, and all of them stop before it is taken down.
import { offer } from "../shared/bridge.mjs";
import { Agents, folderOf } from "./agents.mjs";
import { findParts } from "./composition.mjs";
import { Files } from "./files.mjs";
import { Guard } from "./guard.mjs";
import { Kinds } from "./kinds.mjs";
import { offerTools } from "./offer.mjs";

/** @import { Config } from "../shared/types.js" */
/** @import { Agent, Context } from "./types.js" */

export const name = "onepen";
export const inject = ["loader"];

/** @param {Context} ctx @param {Omit<Config, "host">} given */
export async function apply(ctx, given) {
  const config = { ...given, host: "dsh" };
  const parts = await findParts(ctx).catch((error) => stopProtectedAgents(ctx, config, error));
  if (!parts) return;
  const agents = new Agents(config);
  const [kinds, files] = [new Kinds(parts), new Files(parts, agents)];
  agents.follow(ctx);
  offerTools(ctx, config, agents, kinds);
  // One effect is undone in reverse order, each step after the last has finished.
  ctx.effect(function* () {
    yield () => agents.sessions.close();
    yield* kinds.install();
    yield* files.install(ctx);
    yield* new Guard(parts, agents, kinds, files).install(ctx);
    yield ctx.provide("onepen", {});
  });
}

/**
 * In a dsh that cannot be guarded, agents of other projects go on as they did.
 * @param {Context} ctx @param {Config} config @param {Error} cause
 */
function stopProtectedAgents(ctx, config, cause) {
  /** @param {Agent | undefined} agent */
  const check = (agent) => {
    if (!offer(config, agent ? folderOf(agent) : process.cwd())) return;
    const remedy = "Check the profile with `dsh --dump-config`, and the version with `onepen doctor`.";
    throw new Error(`onepen cannot protect this dsh: ${cause.message}. ${remedy}`, { cause });
  };
  ctx.on("agent/pre-step", async ({ agent }, next) => (check(agent), next()));
  ctx.on("tools/execute", async ({ agent }, next) => (check(agent), next()));
  ctx.provide("onepen", {});
}
