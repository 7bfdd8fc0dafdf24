// dsh, headless, for the suites that run every host alike.
import { randomUUID } from "node:crypto";
import path from "node:path";

import { SHELL, environment } from "./dsh.mjs";
import { allText, api } from "./model.mjs";

export const dsh = {
  name: "dsh",
  tool: (name) => name,
  shell: (command) => [SHELL, { command, description: "a command" }],
  own: {
    read: (file_path) => ["read", { file_path }],
    edit: (file_path, old_string, new_string) => ["edit", { file_path, old_string, new_string }],
    write: (file_path, content) => ["write", { file_path, content }],
  },
  keeps: ["read", "edit", "write"],

  launch(scratch, url, { rows = [] }) {
    const patch = path.join(scratch.base, `${randomUUID()}.yml`);
    scratch.write(patch, JSON.stringify(rows));
    return { args: ["--profile", "headless", "--patch", patch, "Work."], env: environment(scratch, url) };
  },

  parse: ({ body }) => ({
    tools: api.tools(body),
    userText: allText(body.messages?.filter(({ role }) => role === "user")),
    result: (id) => api.result(body, id),
  }),

  answer: (response, { text, id, name, args, tokens }) => api.answer(response, { text, tokens, calls: name && [{ id, name, args }] }),
};
