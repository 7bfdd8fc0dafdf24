// A user's hooks for dsh's file tools. It also notes what each question for the user is about.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { fileURLToPath } from "node:url";

const FORMATTER = fileURLToPath(new URL("../../lib/user-hook.mjs", import.meta.url));

export const inject = ["tools"];

export function apply(ctx, { asked }) {
  const edits = ({ name, arguments: { file_path } }, file) => name === "edit" && file_path.endsWith(file);
  ctx.on("tools/pre-execute", async (exec, next) => {
    if (edits(exec, "blocked.txt")) return { kind: "deny", reason: "Not that file." };
    if (!edits(exec, "ask.txt")) return next();
    fs.writeFileSync(asked, JSON.stringify(ctx.tools.get(exec.name, exec.agent).presentCall(exec.arguments)));
    return { kind: "ask" };
  });
  ctx.on("tools/post-execute", async (exec, _result, next) => {
    if (edits(exec, "format.low")) execFileSync("node", [FORMATTER, exec.arguments.file_path]);
    return next();
  });
}
