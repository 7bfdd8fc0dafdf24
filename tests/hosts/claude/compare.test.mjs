import { comparesWithStock, userHook } from "../lib/compare.mjs";
import { otherServer } from "../lib/promises.mjs";
import { claude } from "./dialect.mjs";

const group = (command) => [{ matcher: "Edit|Write", hooks: [{ type: "command", command }] }];

comparesWithStock({
  ...claude,
  title: "Claude Code",
  instructions: "CLAUDE.md",
  protectedName: ".npmrc",
  configure(scratch) {
    const [command, ...args] = otherServer(scratch);
    const hooks = { PreToolUse: group(userHook("before")), PostToolUse: group(userHook("after")), PermissionRequest: group(`cat > "${scratch.tmp}/asked"`) };
    const permissions = { allow: ["mcp__other"], ask: ["Edit(ask.txt)"], deny: ["Edit(denied.txt)"] };
    scratch.write(`${scratch.home}/.claude/settings.json`, JSON.stringify({ hooks, permissions }));
    return { args: ["--permission-mode", "acceptEdits", "--mcp-config", JSON.stringify({ mcpServers: { other: { command, args, alwaysLoad: true } } })] };
  },
  otherTool: ["mcp__other__wipe", {}],
  async editCell(agent, notebook_path, cell_id, new_source) {
    await agent.call("ToolSearch", { query: "select:NotebookEdit" });
    await agent.read(notebook_path);
    await agent.call("NotebookEdit", { notebook_path, cell_id, new_source });
  },
  // It draws the diff of any question about its own Edit.
  async asksWithDiff({ agent, scratch }) {
    await agent.edit("ask.txt", "one", "ONE");
    const { tool_name, tool_input } = JSON.parse(scratch.read(`${scratch.tmp}/asked`));
    return tool_name === "Edit" && tool_input.new_string === "ONE" && !scratch.read("ask.txt").includes("ONE");
  },
  addsUnder: 2500,
});
