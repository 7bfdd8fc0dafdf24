// Claude Code, headless, and the Messages API as it speaks it.
import { SUBTASK, textOf } from "../lib/agent.mjs";
import { sendEvents } from "../lib/mock.mjs";

export const claude = {
  name: "claude",
  tool: (name) => `mcp__onepen__${name}`,
  shell: (command) => ["Bash", { command }],
  own: {
    read: (file_path) => ["Read", { file_path }],
    edit: (file_path, old_string, new_string) => ["Edit", { file_path, old_string, new_string }],
    write: (file_path, content) => ["Write", { file_path, content }],
  },
  keeps: ["read", "edit", "write"],
  // If a peer's edit replaces the file just as Claude Code resolves its path, it takes the old file's new name for a link.
  asksAgain: /resolves through a symlink to \S+\/onepen\/staging\//,
  delegate: ["Agent", { description: "help", prompt: SUBTASK, subagent_type: "general-purpose", run_in_background: false }],

  launch: (scratch, url, { args = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"], prompt = ["Work."], mode = ["-p"] }) => ({
    args: [...mode, ...prompt, ...args],
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "dummy",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_TELEMETRY: "1",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_TMPDIR: scratch.tmp,
    },
  }),

  parse({ body }) {
    const said = body.messages.filter(({ role }) => role === "user").map(({ content }) => content);
    const last = (id) => body.messages.findIndex(({ content }) => content.some?.((block) => block.tool_use_id === id));
    return {
      tools: (body.tools ?? []).map(({ name }) => name),
      userText: textOf(said),
      // What a hook adds comes after the result, in the same message or the next.
      result: (id) => textOf(body.messages.slice(last(id)).flatMap(({ content }) => content).map((block) => block.content ?? block)),
    };
  },

  answer(response, { text, id, name, args, more = [] }, { body }) {
    const usage = { input_tokens: 10, output_tokens: 1 };
    const call = ({ id, name, args }) => [{ type: "tool_use", id, name, input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(args) }];
    const blocks = name ? [{ id, name, args }, ...more].map(call) : [[{ type: "text", text: "" }, { type: "text_delta", text }]];
    sendEvents(response, [
      { type: "message_start", message: { id: `msg_${crypto.randomUUID()}`, role: "assistant", model: body.model, content: [], usage } },
      ...blocks.flatMap(([content_block, delta], index) => [
        { type: "content_block_start", index, content_block },
        { type: "content_block_delta", index, delta },
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason: name ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ]);
  },
};
