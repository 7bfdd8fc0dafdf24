// onepen's plugin for DeepSeek Harness. It translates; every rule is in the `onepen bridge` that it starts.
//
// dsh's tool service is made to wait for the service `onepen`. So no tool is registered, and no agent
// runs, before the guard stands, and all of them stop before it is taken down.
import { findParts } from "./composition.mjs";
import { Guard } from "./guard.mjs";
import { Sessions } from "./sessions.mjs";

/** @import { Config, Context } from "./types.js" */

export const name = "onepen";
export const inject = ["loader"];

/** @param {Context} ctx @param {Config} config */
export async function apply(ctx, config) {
  const parts = await findParts(ctx);
  const sessions = new Sessions(config);
  const guard = new Guard(parts, sessions, await sessions.bridge.request("hello", {}));
  sessions.follow(ctx);
  // One effect is undone in reverse order, each step after the last has finished.
  ctx.effect(function* () {
    yield () => sessions.close();
    yield* guard.install(ctx);
    yield ctx.provide("onepen", {});
  });
}
