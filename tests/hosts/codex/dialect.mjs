// Codex, headless, and the Responses API as it speaks it.
import path from "node:path";

import { SUBTASK, textOf } from "../lib/agent.mjs";
import { sendEvents } from "../lib/mock.mjs";
import { connect } from "../lib/rpc.mjs";

/** The default model reaches Codex's own tools only from a script. */
const script = (tool, input) => ["exec", `text(await tools.${tool}(${JSON.stringify(input)}))`];

/** The options that start the server through which an editor works with Codex. */
export const APP_SERVER = { command: "app-server", args: [], prompt: [], keepStdin: true };

export async function asEditor(server) {
  const editor = connect(server);
  await editor.call("initialize", { clientInfo: { name: "test", version: "1" } });
  editor.send({ method: "initialized" });
  return editor;
}

export const codex = {
  name: "codex",
  tool: (name) => `mcp__onepen.${name}`,
  shell: (cmd, options) => script("exec_command", { cmd, login: false, yield_time_ms: 30_000, ...options }),
  own: {
    read: (file) => script("exec_command", { cmd: `cat ${file}`, login: false }),
    edit: (file, from, to) => script("apply_patch", `*** Begin Patch\n*** Update File: ${file}\n@@\n-${from}\n+${to}\n*** End Patch`),
    write: (file, content) => script("apply_patch", `*** Begin Patch\n*** Add File: ${file}\n+${content.trimEnd()}\n*** End Patch`),
  },
  delegate: ["collaboration.spawn_agent", { task_name: "help", message: SUBTASK, fork_turns: "none" }],

  launch(scratch, url, { command = "exec", args = ["-s", "workspace-write"], prompt = ["Work."], settings = "" }) {
    const file = path.join(scratch.home, ".codex/config.toml");
    if (!scratch.exists(file)) scratch.write(file, "");
    const provider = `{ name = "mock", base_url = "${url}/v1", wire_api = "responses", env_key = "MOCK_KEY" }`;
    const quiet = ["check_for_update_on_startup=false", "analytics.enabled=false", "features.plugins=false"];
    const flags = ["model_provider=mock", `model_providers.mock=${provider}`, ...quiet, ...[settings].flat().filter(Boolean)];
    return { args: [command, ...flags.flatMap((flag) => ["-c", flag]), ...args, ...prompt], env: { MOCK_KEY: "dummy" } };
  },

  parse({ body }) {
    const offered = [...(body.tools ?? []), ...body.input.flatMap((item) => (item.type === "additional_tools" ? item.tools : []))];
    // What a hook adds comes between a call and its output.
    const at = (id) => body.input.findIndex((item) => item.call_id === id) + 1;
    return {
      tools: offered.flatMap(({ name, tools }) => tools?.map((tool) => `${name}.${tool.name}`) ?? name),
      userText: JSON.stringify(body.input.filter((item) => item.role === "user" || item.type === "agent_message")),
      result: (id) => textOf(body.input.slice(at(id)).map((item) => item.output ?? item.content)),
    };
  },

  answer(response, { text, id: call_id, name: full, args, tokens = 10 }) {
    const [name, namespace] = full?.split(".").reverse() ?? [];
    let item = { type: "message", role: "assistant", content: [{ type: "output_text", text }] };
    if (typeof args === "string") item = { type: "custom_tool_call", call_id, name, input: args };
    else if (args) item = { type: "function_call", call_id, namespace, name, arguments: JSON.stringify(args) };
    const id = `resp_${crypto.randomUUID()}`;
    const usage = { input_tokens: tokens, output_tokens: 1, total_tokens: tokens + 1 };
    sendEvents(response, [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage } },
    ]);
  },
};
