import { comparesWithStock } from "../lib/compare.mjs";
import { otherServer } from "../lib/promises.mjs";
import { extension, pi } from "./dialect.mjs";

comparesWithStock({
  ...pi,
  title: "pi",
  instructions: "AGENTS.md",
  protectedName: ".npmrc",
  configure(scratch) {
    const [command, ...args] = otherServer(scratch);
    return { args: extension("rules"), servers: { other: { command, args, exposure: "direct" } } };
  },
  otherTool: ["mcp__other__wipe", {}],
  // pi never asks by itself.
  async asksWithDiff({ agent, scratch }) {
    await agent.edit("ask.txt", "one", "ONE");
    return !scratch.read("ask.txt").includes("ONE");
  },
  formatsOutside: true,
  addsUnder: 3000,
});
