import path from "node:path";

import { comparesWithStock } from "../lib/compare.mjs";
import { otherServer } from "../lib/promises.mjs";
import { opencode } from "./dialect.mjs";

const plugin = (log) => `
import fs from "node:fs";
export const Mine = async () => ({
  async "tool.execute.before"({ tool }, { args }) {
    if (tool === "edit" && args.filePath.endsWith("blocked.txt")) throw new Error("Not that file.");
  },
  async event({ event }) {
    if (event.type === "permission.asked") fs.writeFileSync(${JSON.stringify(log)}, JSON.stringify(event.properties));
  },
});`;

comparesWithStock({
  ...opencode,
  title: "OpenCode",
  instructions: "AGENTS.md",
  protectedName: ".npmrc",
  configure(scratch) {
    scratch.write(`${scratch.tmp}/mine.js`, plugin(`${scratch.tmp}/asked`));
    const command = [process.execPath, path.join(import.meta.dirname, "../lib/user-hook.mjs"), "$FILE"];
    return {
      settings: {
        plugin: [`${scratch.tmp}/mine.js`],
        formatter: { mine: { command, extensions: [".low"] } },
        permission: { edit: { "denied.txt": "deny", "ask.txt": "ask" } },
        mcp: { other: { type: "local", command: otherServer(scratch) } },
      },
    };
  },
  otherTool: ["other_wipe", {}],
  // With nobody to ask, the question ends the run.
  async asksWithDiff({ agent, scratch }) {
    await agent.read("ask.txt");
    await agent.begin(...agent.fileCall("edit", "ask.txt", "one", "ONE"));
    await agent.process.done;
    const { permission, metadata } = JSON.parse(scratch.read(`${scratch.tmp}/asked`));
    return permission === "edit" && metadata.diff.includes("\n-one\n+ONE\n two\n") && !scratch.read("ask.txt").includes("ONE");
  },
  addsUnder: 2500,
});
