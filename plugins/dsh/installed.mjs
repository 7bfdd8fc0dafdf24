// Written by `onepen setup dsh`, and removed by `onepen setup dsh --remove`.

export const name = "onepen";
export const inject = ["loader"];

/** @param {import("./types.js").Context} ctx */
export async function apply(ctx) {
  /** @type {typeof import("../shared/loader.mjs")} */
  const { load } = await import(new URL("loader.mjs", import.meta.url).href);
  const { plugin, config, check } = await load("dsh");
  if (!check) return plugin.apply(ctx, config);
  ctx.on("agent/pre-step", async ({ agent }, next) => {
    check(agent.session.header.cwd ?? process.cwd());
    return next();
  });
  ctx.provide("onepen", {});
}
