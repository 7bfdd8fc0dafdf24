// OpenCode, headless, and the Chat Completions API as it speaks it.
import path from "node:path";

import { SUBTASK, textOf } from "../lib/agent.mjs";
import { sendEvents } from "../lib/mock.mjs";

const OFF = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"];
/** Keeps OpenCode off the network. */
export const QUIET = { ...Object.fromEntries(OFF.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])), npm_config_offline: "true" };

export const opencode = {
  name: "opencode",
  tool: (name) => `onepen_${name}`,
  shell: (command) => ["bash", { command, description: "a command" }],
  own: {
    read: (filePath) => ["read", { filePath }],
    edit: (filePath, oldString, newString) => ["edit", { filePath, oldString, newString }],
    write: (filePath, content) => ["write", { filePath, content }],
  },
  keeps: ["read", "edit", "write"],
  delegate: ["task", { description: "help", prompt: SUBTASK, subagent_type: "general" }],

  launch(scratch, url, { args = [], command = ["run", ...args, "Work."], settings }) {
    const models = { m: { limit: { context: 100_000, output: 1000 } } };
    const mock = { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${url}/v1`, apiKey: "dummy" }, models };
    const config = { $schema: "https://opencode.ai/config.json", model: "mock/m", provider: { mock }, ...settings };
    const file = path.join(scratch.base, `opencode-${new URL(url).port}.json`);
    scratch.write(file, JSON.stringify(config));
    return { args: command, env: { ...QUIET, OPENCODE_CONFIG: file } };
  },

  parse: ({ body }) => ({
    tools: (body.tools ?? []).map((tool) => tool.function.name),
    userText: textOf(body.messages.filter(({ role }) => role === "user").map(({ content }) => content)),
    result: (id) => textOf(body.messages.find((message) => message.tool_call_id === id)?.content),
  }),

  answer(response, { text, id, name, args, more = [], tokens = 10 }) {
    const call = ({ id, name, args }, index) => ({ index, id, type: "function", function: { name, arguments: JSON.stringify(args) } });
    const usage = { prompt_tokens: tokens, completion_tokens: 1, total_tokens: tokens + 1 };
    sendEvents(response, [
      { choices: [{ index: 0, delta: name ? { tool_calls: [{ id, name, args }, ...more].map(call) } : { content: text } }] },
      { choices: [{ index: 0, delta: {}, finish_reason: name ? "tool_calls" : "stop" }], usage },
      "[DONE]",
    ]);
  },
};
