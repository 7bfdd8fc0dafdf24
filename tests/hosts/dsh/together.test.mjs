// Two headless dsh processes in one git checkout.
import assert from "node:assert/strict";
import { test } from "node:test";

import { until } from "../lib/process.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { Dsh, finish, step } from "./dsh.mjs";

const ROUNDS = 20;
const lines = (word) => Array.from({ length: 2 * ROUNDS }, (_, n) => `${word} ${n};\n`).join("");

test("two dsh processes share a checkout", async (t) => {
  const scratch = await Scratch.create(t, { "race.txt": lines("old"), "a.txt": "one\ntwo\n", "plan.md": "draft\n" });
  // dsh rewrites its profile in place as it starts, so two that start at once can read half of it.
  const [alice, bob] = [await Dsh.headless(t, scratch, { name: "alice" }), await Dsh.headless(t, scratch, { name: "bob" })];

  await step(t, "racing edits to neighbouring lines all land, after one read each", async () => {
    const race = async (agent, side) => {
      const edits = Array.from({ length: ROUNDS }, (_, round) => 2 * round + side);
      const call = (n) => ["edit", { file_path: "race.txt", old_string: `old ${n};`, new_string: `new ${n};` }];
      for (const result of await agent.calls(edits.map(call))) assert.doesNotMatch(result, /^Error/);
    };
    for (const agent of [alice, bob]) await agent.ok("read", { file_path: "race.txt" });
    await Promise.all([race(alice, 0), race(bob, 1)]);
    assert.equal(scratch.read("race.txt"), lines("new"));
    const authors = (await scratch.log()).map(({ session }) => session).sort();
    assert.deepEqual(authors, ["alice", "bob"].flatMap((name) => Array(ROUNDS).fill(name)));
  });

  await step(t, "an overlapping edit is refused with the other's diff", async () => {
    for (const agent of [alice, bob]) await agent.ok("read", { file_path: "a.txt" });
    await alice.edit("a.txt", "two", "two, by alice");
    const refusal = await bob.refused("VERSION_CONFLICT", "edit", { file_path: "a.txt", old_string: "two", new_string: "2" });
    assert.match(refusal, /\+.*two, by alice/);
    assert.equal(scratch.read("a.txt"), "one\ntwo, by alice\n");
  });

  await step(t, "they find each other, talk, and hand a claimed file over", async () => {
    await alice.ok("sessions", { task: "writing the plan" });
    assert.match(await bob.ok("sessions"), /alice[^]*writing the plan/);
    await alice.ok("claim_files", { paths: ["plan.md"], reason: "drafting" });
    await bob.ok("read", { file_path: "plan.md" });
    assert.match(await bob.refused("FILE_BUSY", "write", { file_path: "plan.md", content: "mine\n" }), /alice/);
    await bob.ok("message", { to: "alice", text: "May I have plan.md?" });
    const waiting = await bob.send([["wait", { paths: ["plan.md"], timeout_seconds: 170 }]]);
    await until("bob is in the queue", async () => (await scratch.status()).claims[0].waiters.includes("bob"));

    assert.match(await alice.ok("read", { file_path: "plan.md" }), /bob[^]*May I have plan\.md\?/);
    await alice.ok("write", { file_path: "plan.md", content: "by alice\n" });
    await alice.ok("release_files");
    assert.doesNotMatch((await bob.results(waiting))[0], /^Error/);
    await alice.refused("FILE_BUSY", "edit", { file_path: "plan.md", old_string: "alice", new_string: "me" });
    await bob.ok("read", { file_path: "plan.md" });
    await bob.edit("plan.md", "alice", "alice and bob");
    assert.equal(scratch.read("plan.md"), "by alice and bob\n");
    assert.equal(alice.text.split("May I have").length, 2, "the message is shown once");
  });

  await step(t, "`git checkout .` in one leaves the other's work, and says so", async () => {
    await alice.ok("write", { file_path: "new.txt", content: "by alice\n" });
    const output = await bob.shell("git checkout .; git clean -fdq");
    assert.equal(scratch.read("a.txt"), "one\ntwo, by alice\n");
    assert.equal(scratch.read("new.txt"), "by alice\n");
    assert.match(output, /a\.txt/);
    assert.match(output, /alice/);
    assert.match(output, /exit code: [1-9]/);
  });

  await step(t, "a claim is renewed while its agent waits for the model", async () => {
    await bob.ok("claim_files", { paths: ["renewed.txt"], ttl_seconds: 15 });
    let least = Infinity;
    await until("the claim has more time left than before", async () => {
      const { expiresInSeconds } = (await scratch.status()).claims.find(({ path }) => path === "renewed.txt");
      least = Math.min(least, expiresInSeconds);
      return expiresInSeconds > least;
    });
  });

  await step(t, "dsh exits when its task is done, and its claims are free at once", async () => {
    await bob.ok("claim_files", { paths: ["a.txt"], ttl_seconds: 3600 });
    await finish(bob);
    await alice.ok("claim_files", { paths: ["a.txt"], ttl_seconds: 3600 });
  });

  await step(t, "a killed dsh leaves no claim behind", async () => {
    assert.equal((await scratch.status()).claims.length, 1);
    alice.dsh.process.kill();
    // This also waits for the bridge, which shares dsh's stderr.
    await alice.dsh.done;
    await until("the claim is gone", async () => (await scratch.status()).claims.length === 0);
  });
});
