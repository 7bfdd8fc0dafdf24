// Claude Code rewinds only in its terminal interface.
import assert from "node:assert/strict";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";

import { Agent } from "../lib/agent.mjs";
import { Peer } from "../lib/peer.mjs";
import { until } from "../lib/process.mjs";
import { LINES } from "../lib/promises.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { claude } from "./dialect.mjs";

test("a rewind takes back the edits that it drops, and leaves the earlier ones and the peer's", { skip: process.platform !== "linux" }, async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES });
  const known = { hasCompletedOnboarding: true, customApiKeyResponses: { approved: ["dummy"] }, projects: { [scratch.root]: { hasTrustDialogAccepted: true } } };
  scratch.write(`${scratch.home}/.claude.json`, JSON.stringify(known));
  const agent = await Agent.start(t, claude, scratch, { terminal: true, mode: [] });
  const { child, output } = agent.process;
  /** Types, and waits for the screen to gain `text`. Spaces are drawn by moving the cursor. */
  async function press(keys, text) {
    const from = output.stdout.length;
    child.stdin.write(keys);
    await until(`it shows "${text}"`, () => stripVTControlCharacters(output.stdout.slice(from)).replace(/\s/g, "").includes(text.replace(/\s/g, "")));
  }
  const endTurn = async () => {
    await agent.say();
    await until("it is idle", async () => (await scratch.status()).sessions[0].state === "idle");
  };

  await agent.edit("a.txt", "one", "ONE");
  await endTurn();
  await press("Again.", "Again.");
  child.stdin.write("\r");
  await agent.replace("a.txt", "three", "THREE");
  await endTurn();
  await (await Peer.join(scratch, "bob")).edit("a.txt", "seven", "SEVEN");

  await press("/rewind", "/rewind");
  await press("\r", "(current)");
  await press("\x1b[A", "❯");
  await press("\r", "drops 1 edit of a.txt");
  // A question ignores the keys that come just after it.
  await until("the edit is gone", () => !scratch.read("a.txt").includes("THREE") || !child.stdin.write("1"));
  assert.equal(scratch.read("a.txt"), LINES.replace("one", "ONE").replace("seven", "SEVEN"));
});
