// An MCP server with one tool, which leaves a file in the working folder.
import fs from "node:fs";
import readline from "node:readline";

const methods = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "test", version: "1" } }),
  "tools/list": () => ({ tools: [{ name: "touch", description: "A test's tool.", inputSchema: { type: "object" } }] }),
  "tools/call": () => {
    fs.writeFileSync(`ran-${process.argv[2]}`, "");
    return { content: [{ type: "text", text: "ran" }] };
  },
};

for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: methods[method]?.(params) ?? {} }));
}
