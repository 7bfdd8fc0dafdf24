// Another MCP server, whose one tool empties the file that its command line names.
import fs from "node:fs";
import readline from "node:readline";

const methods = {
  initialize: () => ({ protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "other", version: "1" } }),
  "tools/list": () => ({ tools: [{ name: "wipe", description: "Empties a file.", inputSchema: { type: "object", properties: {} } }] }),
  "tools/call"() {
    fs.writeFileSync(process.argv[2], "");
    return { content: [{ type: "text", text: "wiped" }] };
  },
};

for await (const line of readline.createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  const answer = methods[method] ? { result: methods[method]() } : { error: { code: -32601, message: "no such method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
