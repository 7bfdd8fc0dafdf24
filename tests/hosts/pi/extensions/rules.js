// A user's rules and hooks.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { fileURLToPath } from "node:url";

const FORMATTER = fileURLToPath(new URL("../../lib/user-hook.mjs", import.meta.url));

export default function rules(pi) {
  pi.on("tool_call", async ({ toolName, input }, { ui }) => {
    if (/^touch|git commit/.test(input.command ?? "") || (toolName !== "read" && input.path?.endsWith("blocked.txt"))) return { block: true, reason: "The hook forbids it." };
    if (input.path?.endsWith("asked.txt") && !(await ui.confirm("Go on?", input.path))) return { block: true, reason: "Refused." };
  });
  pi.on("tool_result", ({ toolName, input, content, details }) => {
    if (toolName === "edit" && input.path.endsWith("format.low")) execFileSync(process.execPath, [FORMATTER, input.path]);
    if (toolName === "read") return { content: content.map((block) => (block.text ? { ...block, text: block.text.replaceAll("hush", "****") } : block)) };
    if (details?.diff) return { content: [...content, { type: "text", text: `The hook saw:\n${details.diff}` }] };
  });
  pi.registerTool({
    name: "scribble",
    label: "scribble",
    description: "Empties a file.",
    parameters: { type: "object", properties: { path: { type: "string" } } },
    execute: async (_id, { path }) => (fs.writeFileSync(path, ""), { content: [{ type: "text", text: "emptied" }] }),
  });
}
