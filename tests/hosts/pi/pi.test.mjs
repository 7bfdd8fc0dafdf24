import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { Agent } from "../lib/agent.mjs";
import { keepsCommitsApart } from "../lib/commits.mjs";
import { Peer } from "../lib/peer.mjs";
import { until } from "../lib/process.mjs";
import { DENIED, LINES, keepsThePromises, otherServer, steps } from "../lib/promises.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { QUIET, extension, pi } from "./dialect.mjs";

keepsThePromises({
  ...pi,
  configure(scratch) {
    const [command, ...args] = otherServer(scratch);
    return { args: extension("rules"), servers: { other: { command, args, exposure: "direct" } }, settings: { compaction: { keepRecentTokens: 1 } } };
  },
  otherTool: ["mcp__other__wipe", {}],
  allowOther: "mcp__other__*",
  scratchFile: (scratch) => path.join(scratch.tmp, "new", "note.txt"),
  readOnly: { args: ["--tools", "read,grep,find,ls"] },
  settings: {},
  quiet: QUIET,
  inOrder: /pi is set up in this project/,
  compact: (agent) => agent.call(...pi.shell("true"), { tokens: 200_000 }),
});

keepsCommitsApart(pi, { barred: { "past an extension's rule on git commit": { args: extension("rules") } } });

test("a protected pi gives the model and the user's extensions what a stock one does", async (t) => {
  const pixel = Buffer.from("R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=", "base64");
  const files = { "a.txt": "\ufeffone\r\ntwo\r\nthree\r\n", "b.txt": "x\nit’s \nx\ny\nz", "it’s.txt": "1\n", "empty.txt": "", "dot.gif": pixel };
  const edit = (path, ...pairs) => ["edit", { path, edits: pairs.map(([oldText, newText]) => ({ oldText, newText })) }];
  async function converse(options) {
    const scratch = await Scratch.create(t, files);
    const agent = await Agent.start(t, pi, scratch, { ...options, args: extension("rules"), settings: { shellCommandPrefix: "set -e" } });
    const results = [];
    for (const call of [
      ...["a.txt", "b.txt", "it's.txt", "empty.txt", "dot.gif", "missing.txt", "."].map(pi.own.read),
      ["read", { path: "a.txt", offset: 2, limit: 1 }],
      edit("a.txt", ["three", "3"], ["one\n", "1\n"]),
      edit("b.txt", ["it's\n", "loosely\n"]),
      edit("b.txt", ["y\nz", "loosely"], ["loosely", "exactly"]),
      edit("b.txt", ["x\n", "twice"]),
      edit("it's.txt", ["1", "2"]),
      pi.own.write("new/c.txt", "c\n"),
      pi.shell("echo 'a  $b' \"$PI_MODEL\"; false; echo unreached"),
    ]) {
      results.push((await agent.call(...call)).replaceAll(scratch.root, ""));
    }
    await agent.finish();
    return { scratch, seen: [results, ["a.txt", "b.txt", "it’s.txt", "new/c.txt"].map((name) => scratch.read(name))] };
  }
  const [stock, guarded] = await Promise.all([converse({ stock: true }), converse()]);
  assert.deepEqual(guarded.seen, stock.seen);
  assert.deepEqual(stock.seen[1], ["\ufeff1\r\ntwo\r\n3\r\n", "x\nexactly\nx\nloosely", "2\n", "c\n"]);
  assert.equal((await guarded.scratch.log()).length, 5);
});

test("pi's RPC mode, in a project that is also set up", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES, "b.txt": LINES, "secret.txt": "one\nhush\n" });
  await scratch.onepen("setup", "pi");
  const agent = await Agent.start(t, pi, scratch, { name: "ann", keepStdin: true, prompt: [], args: ["--mode", "rpc", "--tools", "+codemode", ...extension("rules")] });
  const peer = await Peer.join(scratch, "bob");
  const send = (message) => agent.process.child.stdin.write(`${JSON.stringify(message)}\n`);
  const printed = (pattern) => until(`pi prints ${pattern}`, () => pattern.exec(agent.process.output.stdout));
  const becomes = (state) => until(`ann is ${state}`, async () => (await scratch.status()).sessions.some((it) => it.name === "ann" && it.state === state));
  const step = steps(t);
  send({ type: "prompt", message: "Work." });

  await step("it has one guard, and its commands run under exec", async () => {
    assert.equal(JSON.stringify((await agent.request()).body).match(/share this checkout through onepen/g).length, 1);
    assert.match(await agent.shell("ps -o args= -p $PPID"), /onepen/);
  });
  await step("mutation_status is offered once a result has named it", async () => {
    assert(!(await agent.request()).tools.includes("mutation_status"));
    await agent.shell("echo ask mutation_status");
    assert((await agent.request()).tools.includes("mutation_status"));
  });
  await step("a read that an extension has altered does not count", async () => {
    await agent.read("secret.txt");
    assert.match(await agent.write("secret.txt", "ONE\n****\n"), /READ_REQUIRED/);
  });
  await step("a script's read counts only if the script prints it", async () => {
    await agent.call("codemode", { code: 'await tools.read({ path: "b.txt" }); await tools.write({ path: "b.txt", content: "" })' });
    assert.match(await agent.write("b.txt", "blind\n"), /READ_REQUIRED/);
    await agent.call("codemode", { code: 'text(await tools.read({ path: "b.txt" }))' });
    await agent.write("b.txt", "seen\n");
    assert.equal(scratch.read("b.txt"), "seen\n");
  });
  await step("what an extension's tools drop is put back, side by side too", async () => {
    await peer.edit("a.txt", "seven", "SEVEN");
    assert.match(await agent.call("scribble", { path: "a.txt" }), /emptied[^]*bob/);
    await agent.together(["scribble", { path: "a.txt" }], ["scribble", { path: "c.txt" }]);
    assert.match(scratch.read("a.txt"), /SEVEN/);
  });
  await step("a command that pi kills at its time is settled all the same", async () => {
    assert.match(await agent.call("bash", { command: ": > a.txt; sleep 600", timeout: 3 }), /timed out/);
    await until("bob's work is back", () => scratch.read("a.txt").includes("SEVEN"));
  });
  await step("an extension's question frees the claims, and the approved write lands", async () => {
    await agent.onepen("claim_files", { paths: ["a.txt"] });
    await agent.begin(...pi.own.write("asked.txt", "x\n"));
    const [, id] = await printed(/"id":"([^"]+)","method":"confirm"/);
    await until("the claim is gone", async () => (await scratch.status()).claims.length === 0);
    send({ type: "extension_ui_response", id, confirmed: true });
    await agent.request();
    assert.equal(scratch.read("asked.txt"), "x\n");
  });
  await step("the end of a claim that kept it out wakes it, with the mail that waits", async () => {
    await peer.ok("claim_files", { paths: ["b.txt"] });
    assert.match(await agent.replace("b.txt", "seen", "mine"), /FILE_BUSY/);
    await agent.say();
    await becomes("idle");
    await peer.ok("message", { to: "ann", text: "all yours" });
    await peer.ok("release_files");
    assert.match((await agent.request()).userText, /b\.txt[^]*all yours|all yours[^]*b\.txt/);
    await agent.say();
    await becomes("idle");
  });
  await step("a new conversation is the same session, and has read nothing", async () => {
    const [{ sessionId }] = await scratch.log();
    send({ id: "anew", type: "new_session" });
    await printed(/"id":"anew"/);
    send({ type: "prompt", message: "More." });
    assert.match(await agent.write("b.txt", "blind\n"), /READ_REQUIRED/);
    await agent.write("d.txt", "d\n");
    assert.deepEqual((await scratch.log()).slice(0, 1).map((it) => [it.session, it.sessionId, it.paths]), [["ann", sessionId, ["d.txt"]]]);
  });
});

test("an extension that replaces pi's tools keeps them, and cannot write past onepen", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES });
  const agent = await Agent.start(t, pi, scratch, { name: "ann", args: extension("replacer") });
  await agent.edit("a.txt", "one", "ONE");
  assert.match(await agent.write("a.txt", ""), DENIED);
  assert.match(await agent.shell("echo made > made.txt"), /confined/);
  assert.deepEqual((await scratch.log()).map(({ session, paths }) => `${session} ${paths}`), ["ann made.txt", "ann a.txt"]);
});

test("after setup, pi is as it was in another project, even with the binary gone", async (t) => {
  const scratch = await Scratch.create(t);
  const cwd = path.join(scratch.base, "other");
  await scratch.git("init", "-q", cwd);
  await scratch.onepen("setup", "pi");
  const loader = path.join(scratch.home, ".pi", "agent", "onepen", "loader.mjs");
  for (const isGone of [false, true]) {
    if (isGone) scratch.write(loader, scratch.read(loader).replace('const bin = "', 'const bin = "gone'));
    const agent = await Agent.start(t, pi, scratch, { stock: true, cwd });
    assert.deepEqual((await agent.request()).tools, ["read", "bash", "edit", "write"]);
    assert.match(await agent.write("a.txt", "x\n"), /Successfully/);
    await agent.finish();
  }
  const agent = await Agent.start(t, pi, scratch, { bare: true });
  assert.match(await agent.write("a.txt", "x\n"), /onepen is set up here, but .* does not run/);
});
