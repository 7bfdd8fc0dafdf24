import { Agent } from "../lib/agent.mjs";
import { comparesWithStock, userHook } from "../lib/compare.mjs";
import { otherServer } from "../lib/promises.mjs";
import { APP_SERVER, asEditor, codex } from "./dialect.mjs";

const group = (moment) => [{ matcher: "Edit|Write", hooks: [{ type: "command", command: userHook(moment) }] }];

/** Trusts the user's hooks by the hashes that Codex itself gives them. */
async function trustHooks(scratch) {
  const server = scratch.start("codex", ["app-server", "-c", "analytics.enabled=false", "-c", "features.plugins=false"], { keepStdin: true });
  const { data } = await (await asEditor(server)).call("hooks/list", { cwds: [scratch.root] });
  server.child.stdin.end();
  const entries = data[0].hooks.map(({ key, currentHash }) => `[hooks.state."${key}"]\ntrusted_hash = "${currentHash}"\n`);
  scratch.write(`${scratch.home}/.codex/config.toml`, entries.join(""));
}

comparesWithStock({
  ...codex,
  title: "Codex",
  instructions: "AGENTS.md",
  protectedName: ".agents/new.txt",
  async configure(scratch) {
    scratch.write(`${scratch.home}/.codex/hooks.json`, JSON.stringify({ hooks: { PreToolUse: group("before"), PostToolUse: group("after") } }));
    await trustHooks(scratch);
    const [command, ...args] = otherServer(scratch);
    const server = `command="${command}", args=${JSON.stringify(args)}, required=true, default_tools_approval_mode="approve"`;
    const files = `{":root"="read", ":workspace_roots"={"."="write", "denied.txt"="read"}}`;
    return { args: [], settings: [`mcp_servers.other={${server}}`, "default_permissions=mine", `permissions.mine.filesystem=${files}`] };
  },
  otherTool: ["exec", "text(await tools.mcp__other__wipe({}))"],
  async asksWithDiff({ t, agent: first, scratch, stock }) {
    await first.finish();
    const agent = await Agent.start(t, codex, scratch, { stock, ...APP_SERVER });
    const editor = await asEditor(agent.process);
    const { thread } = await editor.call("thread/start", { cwd: scratch.root, sandbox: "read-only", approvalPolicy: "on-request" });
    await editor.call("turn/start", { threadId: thread.id, input: [{ type: "text", text: "Work." }] });
    await agent.read("ask.txt");
    const asked = editor.asked("item/fileChange/requestApproval");
    await agent.begin(...agent.fileCall("edit", "ask.txt", "one", "ONE"));
    return Promise.race([asked.then(() => true), agent.request().then(() => false)]);
  },
  addsUnder: 7000,
});
