import { comparesWithStock } from "../lib/compare.mjs";
import { otherServer } from "../lib/promises.mjs";
import { dsh } from "./dialect.mjs";
import { plugin } from "./dsh.mjs";

comparesWithStock({
  ...dsh,
  title: "dsh",
  instructions: "AGENTS.md",
  protectedName: ".npmrc",
  configure(scratch) {
    const [command, ...args] = otherServer(scratch);
    const config = { transport: "stdio", serverName: "other", command, args, failOnStartupError: true };
    // With these allowed nothing is hidden, so all of the difference in size is what onepen adds.
    scratch.write(".onepen.toml", 'allow_tools = ["str_replace_editor", "workflow", "mcp__other__*"]\n');
    return { rows: [plugin("compared", { asked: `${scratch.tmp}/asked` }), { insert: [{ id: "other", name: "@deepseek-ai/dsh-mcp-client", config }] }] };
  },
  otherTool: ["mcp__other__wipe", {}],
  // Its page shows a question under the card of the call.
  async asksWithDiff({ agent, scratch }) {
    await agent.edit("ask.txt", "one", "ONE");
    const { card, diffs } = JSON.parse(scratch.read(`${scratch.tmp}/asked`));
    return card === "diff" && diffs[0].newText === "ONE" && !scratch.read("ask.txt").includes("ONE");
  },
  addsUnder: 2500,
});
