// pi, headless. It speaks Chat Completions as OpenCode does.
import path from "node:path";

import { opencode } from "../opencode/dialect.mjs";

/** Keeps pi off the network. */
export const QUIET = { PI_OFFLINE: "1", PI_TELEMETRY: "0" };

/** The arguments that load one of the extensions beside this file. */
export const extension = (name) => ["--extension", path.join(import.meta.dirname, "extensions", `${name}.js`)];

export const pi = {
  name: "pi",
  tool: (name) => name,
  shell: (command) => ["bash", { command }],
  own: {
    read: (path) => ["read", { path }],
    edit: (path, oldText, newText) => ["edit", { path, edits: [{ oldText, newText }] }],
    write: (path, content) => ["write", { path, content }],
  },
  keeps: ["read", "edit", "write"],

  launch(scratch, url, { args = [], prompt = ["--print", "Work."], settings, servers }) {
    const user = (name, value) => scratch.write(path.join(scratch.home, ".pi", "agent", name), JSON.stringify(value));
    if (settings) user("settings.json", settings);
    if (servers) user("mcp.json", { mcpServers: servers });
    return { args: [...extension("model"), "--model", "mock/m", ...args, ...prompt], env: { ...QUIET, MOCK_URL: url } };
  },

  parse: opencode.parse,
  answer: opencode.answer,
};
