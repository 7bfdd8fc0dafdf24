// Gemini CLI, headless, and the Gemini API as it speaks it.
import path from "node:path";

import { textOf } from "../lib/agent.mjs";
import { sendEvents, sendJson } from "../lib/mock.mjs";

export const gemini = {
  name: "gemini",
  tool: (name) => `mcp_onepen_${name}`,
  shell: (command) => ["run_shell_command", { command }],
  own: {
    read: (file_path) => ["read_file", { file_path }],
    edit: (file_path, old_string, new_string) => ["replace", { file_path, old_string, new_string, instruction: "Change it." }],
    write: (file_path, content) => ["write_file", { file_path, content }],
  },
  keeps: ["read"],

  launch(scratch, url, { args = ["--approval-mode", "yolo"], prompt = ["-p", "Work."], settings }) {
    const quiet = {
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      model: { disableLoopDetection: true },
    };
    scratch.write(path.join(scratch.home, ".gemini/settings.json"), JSON.stringify({ ...quiet, ...settings }));
    return {
      args: ["-m", "gemini-3-pro-preview", ...prompt, ...args],
      env: { GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_CLI_NO_RELAUNCH: "true" },
    };
  },

  parse({ body }) {
    const said = body.contents.filter(({ role }) => role === "user");
    const shown = ({ functionResponse, text }) => text ?? Object.values(functionResponse.response).join("\n");
    return {
      tools: (body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => name),
      userText: textOf(said.map(({ parts }) => parts)),
      result: () => said.at(-1).parts.map(shown).join("\n"),
    };
  },

  answer(response, { text, id, name, args, tokens = 10 }, { url }) {
    const content = { role: "model", parts: [name ? { functionCall: { id, name, args } } : { text }] };
    const usageMetadata = { promptTokenCount: tokens, candidatesTokenCount: 1, totalTokenCount: tokens + 1 };
    const reply = { candidates: [{ content, finishReason: "STOP" }], usageMetadata };
    if (url.includes("stream")) sendEvents(response, [reply]);
    else sendJson(response, url.includes("countTokens") ? { totalTokens: 10 } : reply);
  },
};
