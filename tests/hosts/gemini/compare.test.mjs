import { Agent } from "../lib/agent.mjs";
import { comparesWithStock, userHook } from "../lib/compare.mjs";
import { otherServer } from "../lib/promises.mjs";
import { connect } from "../lib/rpc.mjs";
import { gemini } from "./dialect.mjs";

const group = (moment) => [{ matcher: "replace|write_file", hooks: [{ type: "command", command: userHook(moment) }] }];

comparesWithStock({
  ...gemini,
  title: "Gemini CLI",
  instructions: "GEMINI.md",
  protectedName: ".env",
  configure(scratch) {
    scratch.write(`${scratch.home}/.gemini/policies/mine.toml`, `[[rule]]\npriority = 100\ntoolName = "replace"\nargsPattern = 'denied'\ndecision = "deny"\n`);
    const [command, ...args] = otherServer(scratch);
    return { settings: { hooks: { BeforeTool: group("before"), AfterTool: group("after") }, mcpServers: { other: { command, args } } } };
  },
  otherTool: ["mcp_other_wipe", {}],
  async asksWithDiff({ t, agent: first, scratch, stock }) {
    await first.finish();
    const agent = await Agent.start(t, gemini, scratch, { stock, prompt: ["--acp"], args: [], keepStdin: true });
    const editor = connect(agent.process);
    await editor.call("initialize", { protocolVersion: 1, clientCapabilities: {} });
    const { sessionId } = await editor.call("session/new", { cwd: scratch.root, mcpServers: [] });
    editor.send({ id: "turn", method: "session/prompt", params: { sessionId, prompt: [{ type: "text", text: "Work." }] } });
    const asked = editor.asked("session/request_permission");
    await agent.read("ask.txt");
    await agent.begin(...agent.fileCall("edit", "ask.txt", "one", "ONE"));
    return (await asked).toolCall.content.some(({ type }) => type === "diff");
  },
  addsUnder: 10_500,
});
