// The two APIs in which dsh asks its model: Chat Completions in 0.1, and Messages in 0.2.
import { textOf } from "../lib/agent.mjs";
import { sendEvents } from "../lib/mock.mjs";

const chat = {
  tools: (body) => (body.tools ?? []).map((tool) => tool.function.name),
  result: (body, id) => body.messages.find((message) => message.tool_call_id === id)?.content,

  answer(response, { text, calls, tokens = 10 }) {
    const tool_calls = calls?.map(({ id, name, args }, index) => ({ index, id, type: "function", function: { name, arguments: JSON.stringify(args) } }));
    sendEvents(response, [
      { choices: [{ index: 0, delta: { role: "assistant", ...(calls ? { tool_calls } : { content: text }) } }] },
      { choices: [{ index: 0, delta: {}, finish_reason: calls ? "tool_calls" : "stop" }], usage: { prompt_tokens: tokens, completion_tokens: 1, total_tokens: tokens + 1 } },
      "[DONE]",
    ]);
  },
};

const messages = {
  tools: (body) => (body.tools ?? []).map((tool) => tool.name),
  result(body, id) {
    const result = body.messages.flatMap(({ content }) => content).find((block) => block.tool_use_id === id);
    return result && textOf(result.content);
  },

  answer(response, { text, calls, tokens = 10 }) {
    const blocks = calls?.map(({ id, name, args }) => ({ type: "tool_use", id, name, input: args })) ?? [{ type: "text", text }];
    sendEvents(response, [
      { type: "message_start", message: { usage: { input_tokens: tokens } } },
      ...blocks.flatMap((content_block, index) => [{ type: "content_block_start", index, content_block }, { type: "content_block_stop", index }]),
      { type: "message_delta", delta: { stop_reason: calls ? "tool_use" : "end_turn" }, usage: { output_tokens: 1 } },
      { type: "message_stop" },
    ]);
  },
};

/** The suite `dsh` runs 0.2 from PyPI, and `dsh-0.1` the same tests on 0.1 from npm. */
export const OLDEST = !process.env.ONEPEN_TEST_PATH.includes("deepseek-harness-runtime");
export const api = OLDEST ? chat : messages;

/** Every string in `value`, a line each. */
export function allText(value) {
  return typeof value === "object" ? Object.values(value ?? {}).map(allText).join("\n") : String(value);
}
