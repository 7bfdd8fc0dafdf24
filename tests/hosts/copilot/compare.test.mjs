import { comparesWithStock, userHook } from "../lib/compare.mjs";
import { otherServer } from "../lib/promises.mjs";
import { configure, copilot } from "./dialect.mjs";

const entry = (bash, matcher) => [{ type: "command", bash, matcher }];

comparesWithStock({
  ...copilot,
  title: "Copilot CLI",
  instructions: "AGENTS.md",
  protectedName: ".npmrc",
  configure(scratch) {
    const [command, ...args] = otherServer(scratch);
    configure(scratch, "mcp-config.json", { mcpServers: { other: { command, args } } });
    // One hook is in Copilot's own format and looks at the tool's name by itself, and one is in Claude Code's.
    const blocks = `grep -q '"toolName":"edit".*blocked.txt' && echo '{"permissionDecision": "deny", "permissionDecisionReason": "No."}'; true`;
    const hooks = { preToolUse: entry(blocks), PostToolUse: entry(userHook("after"), "Edit|Write"), permissionRequest: entry(`cat > "${scratch.tmp}/asked"`) };
    configure(scratch, "hooks/mine.json", { version: 1, hooks });
    // The folder is not trusted, so this must not run.
    scratch.write(".github/hooks/theirs.json", JSON.stringify({ version: 1, hooks: { preToolUse: entry("exit 2") } }));
    return { args: ["--allow-all-tools", "--deny-tool=write(denied.txt)"] };
  },
  otherTool: ["other-wipe", {}],
  // That hook gets each question as it would be shown, before any rule answers it.
  async asksWithDiff({ agent, scratch }) {
    await agent.edit("ask.txt", "one", "ONE");
    return JSON.parse(scratch.read(`${scratch.tmp}/asked`)).toolInput.diff?.includes("\n-one\n+ONE\n") ?? false;
  },
  addsUnder: 8000,
});
