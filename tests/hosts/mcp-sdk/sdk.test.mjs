// The official TypeScript SDK validates every message, so it stands in for any MCP client.
import assert from "node:assert/strict";
import { test } from "node:test";

import { ONEPEN, Scratch, requireInstalled } from "../lib/scratch.mjs";

const { Client } = requireInstalled("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = requireInstalled("@modelcontextprotocol/sdk/client/stdio.js");

test("the official SDK lists the tools and makes an edit", async (t) => {
  const client = new Client({ name: "sdk", version: "1" });
  t.after(() => client.close());
  const scratch = await Scratch.create(t, { "a.txt": "one\ntwo\n" });
  await client.connect(new StdioClientTransport({ command: ONEPEN, args: ["mcp"], cwd: scratch.root, env: scratch.env }));

  const { tools } = await client.listTools();
  const expected = `apply_patch claim_files commit delete diff edit message mutation_status read release_files rename sessions wait write`;
  assert.deepEqual(tools.map((tool) => tool.name).sort(), expected.split(" "));
  assert.equal(tools.find((tool) => tool.name === "read").annotations.readOnlyHint, true);
  assert.match(client.getInstructions(), /\bread\b/i);

  const edit = { name: "edit", arguments: { file_path: "a.txt", old_string: "two", new_string: "2" } };
  const blind = await client.callTool(edit);
  assert.equal(blind.isError, true);
  assert.match(blind.content[0].text, /^READ_REQUIRED: /);
  assert.equal(scratch.read("a.txt"), "one\ntwo\n");

  const read = await client.callTool({ name: "read", arguments: { file_path: "a.txt" } });
  assert.match(read.content[0].text, /two/);
  const landed = await client.callTool(edit);
  assert(!landed.isError, landed.content[0].text);
  assert.equal(scratch.read("a.txt"), "one\n2\n");
});
