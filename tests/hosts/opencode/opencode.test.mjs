import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { Agent } from "../lib/agent.mjs";
import { Peer } from "../lib/peer.mjs";
import { until } from "../lib/process.mjs";
import { LINES, keepsThePromises, losesNothingBesideABusyPeer, otherServer, steps } from "../lib/promises.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { QUIET, opencode } from "./dialect.mjs";

keepsThePromises({
  ...opencode,
  configure: (scratch) => ({
    settings: {
      permission: { bash: { "touch *": "deny" }, external_directory: "allow" },
      mcp: { other: { type: "local", command: otherServer(scratch) } },
    },
  }),
  otherTool: ["other_wipe", {}],
  allowOther: "other_*",
  scratchFile: (scratch) => path.join(scratch.tmp, "note.txt"),
  readOnly: { args: ["--agent", "plan"] },
  settings: {},
  quiet: QUIET,
  // OpenCode puts these in any folder of its own.
  litter: [".gitignore", "package.json", "node_modules"].map((name) => `.opencode/${name}`),
  compact: (agent) => agent.call(...opencode.shell("true"), { tokens: 200_000 }),
});

losesNothingBesideABusyPeer(opencode);

test("OpenCode's server, in a project that is also set up", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES, "b.txt": LINES, "named.txt": LINES });
  await scratch.onepen("setup", "opencode");
  const settings = { tool_output: { max_bytes: 2000 } };
  const agent = await Agent.start(t, opencode, scratch, { name: "ann", command: ["serve", "--port", "0"], settings });
  const url = await until("it listens", () => /http:\/\/127\.0\.0\.1:\d+/.exec(agent.process.output.stdout)?.[0]);
  const post = (route, body = {}) => fetch(url + route, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) }).then((it) => it.json());
  const session = `/session/${(await post("/session")).id}`;
  const prompt = (...more) => post(`${session}/message`, { parts: [{ type: "text", text: "Work." }, ...more] });
  const peer = await Peer.join(scratch, "bob");
  const becomes = (file, text) => until(`${file} is ${JSON.stringify(text)}`, () => scratch.read(file) === text);
  const step = steps(t);
  let turn = prompt({ type: "file", mime: "text/plain", url: `file://${scratch.path("named.txt")}` });

  await step("a file that the prompt names counts as read", async () => {
    const shown = await agent.write("named.txt", "new\n");
    assert.equal(scratch.read("named.txt"), "new\n", shown);
  });
  await step("it has one guard, and its commands run under exec", async () => {
    assert.equal(JSON.stringify((await agent.request()).body).match(/share this checkout through onepen/g).length, 1);
    assert.match(await agent.shell("ps -o args= -p $PPID"), /onepen/);
  });
  await step("a read counts only as far as a low limit let it be shown", async () => {
    const long = "some words\n".repeat(500);
    scratch.write("long.txt", long);
    const shown = (await agent.read("long.txt")).split("some words").length - 1;
    await agent.write("long.txt", "short\n");
    assert.equal(scratch.read("long.txt"), shown === 500 ? "short\n" : long);
  });
  await step("a read that the model has not seen yet does not count for a write", async () => {
    await peer.edit("b.txt", "seven", "SEVEN");
    await agent.together(agent.fileCall("read", "b.txt"), agent.fileCall("write", "b.txt", LINES.replace("one", "ONE")));
    assert.equal(scratch.read("b.txt"), LINES.replace("seven", "SEVEN"));
    await agent.say();
    await turn;
  });
  await step("its undo and redo move its own changes, and leave the peer's", async () => {
    turn = prompt();
    await agent.edit("a.txt", "one", "ONE");
    await peer.edit("a.txt", "seven", "SEVEN");
    await agent.shell("echo made > made.txt");
    await agent.say();
    const messageID = (await turn).info.parentID;
    await post(`${session}/revert`, { messageID });
    await becomes("a.txt", LINES.replace("seven", "SEVEN"));
    assert(!scratch.exists("made.txt"));
    await post(`${session}/unrevert`);
    await until("the file is back", () => scratch.exists("made.txt"));
    await becomes("a.txt", LINES.replace("one", "ONE").replace("seven", "SEVEN"));
  });
  await step("a person's message wakes it, and a peer's waits for that turn", async () => {
    await peer.ok("message", { to: "ann", text: "mind the gap" });
    await scratch.tell("ann", "stop there");
    assert.match((await agent.request()).userText, /Message from bob.*\n> mind the gap[^]*> stop there/);
  });
});
