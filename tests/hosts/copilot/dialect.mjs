// Copilot CLI, headless and offline. It speaks Chat Completions as OpenCode does.
import path from "node:path";

import { SUBTASK } from "../lib/agent.mjs";
import { INSTALL } from "../lib/scratch.mjs";
import { opencode } from "../opencode/dialect.mjs";

/** Keeps Copilot CLI off the network. It unpacks 200 MB of itself into its cache, so runs share one. */
export const QUIET = { COPILOT_OFFLINE: "true", COPILOT_AUTO_UPDATE: "false", XDG_CACHE_HOME: path.join(INSTALL, "cache") };

/** Writes one of the user's files of settings. */
export const configure = (scratch, name, value) => scratch.write(path.join(scratch.home, ".copilot", name), JSON.stringify(value));

export const copilot = {
  name: "copilot",
  tool: (name) => `onepen-${name}`,
  shell: (command) => ["bash", { command, description: "a command" }],
  own: {
    read: (path) => ["view", { path, view_range: [1, -1] }],
    edit: (path, old_str, new_str) => ["edit", { path, old_str, new_str }],
    write: (path, file_text) => ["create", { path, file_text }],
  },
  keeps: ["read"],
  delegate: ["task", { agent_type: "general-purpose", name: "helper", description: "help", prompt: SUBTASK, mode: "sync" }],

  launch(_scratch, url, { args = ["--allow-all-tools"], model = "m" }) {
    return { args: ["--prompt", "Work.", ...args], env: { ...QUIET, COPILOT_PROVIDER_BASE_URL: `${url}/v1`, COPILOT_MODEL: model } };
  },

  parse(request) {
    const { body } = request;
    // It asks for a summary with the whole conversation, tools included.
    const isSummary = /^Please create a detailed summary/.test(body.messages.at(-1).content);
    const tools = isSummary ? [] : body.tools?.map((tool) => ({ function: tool.function ?? tool.custom }));
    return opencode.parse({ ...request, body: { ...body, tools } });
  },
  answer: opencode.answer,
};
