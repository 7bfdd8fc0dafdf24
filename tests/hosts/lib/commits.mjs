// What every host promises of a model's `diff`, `commit` and `--mine`.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { Agent } from "./agent.mjs";
import { Peer } from "./peer.mjs";
import { LINES, steps } from "./promises.mjs";
import { Scratch } from "./scratch.mjs";

/** A model that has changed the first line of a file whose last line Bob has broken. */
async function besideBob(t, host, options) {
  const scratch = await Scratch.create(t, { "a.txt": LINES });
  const agent = await Agent.start(t, host, scratch, typeof options === "function" ? options(scratch) : options);
  await agent.edit("a.txt", "one", "ONE");
  const bob = await Peer.join(scratch, "bob");
  await bob.edit("a.txt", "seven", "broken");
  const commits = async () => Number(await scratch.git("rev-list", "--count", "--all"));
  return { scratch, agent, bob, commits };
}

/** A hook that formats the model's line, and leaves a mark in the home folder if it can. */
function addHook(scratch) {
  scratch.write(".git/hooks/pre-commit", `#!/bin/sh\ntouch ${scratch.home}/escaped\nsed -i s/ONE/One/ a.txt && git add a.txt\n`);
  fs.chmodSync(scratch.path(".git/hooks/pre-commit"), 0o755);
}

/**
 * Each of `modes` is options for `Agent.start`, or a function of the checkout that gives them. With
 * `free`, `git commit` runs unasked and in no sandbox. With each of `barred` it does not run.
 * `sandboxed` runs the shell in the host's sandbox, and there `commits` says whether git can.
 */
export function keepsCommitsApart(host, { free, barred, sandboxed, commits: commitsInSandbox }) {
  test(`${host.name}: a model sees, tests and commits its own work`, async (t) => {
    const { scratch, agent, bob } = await besideBob(t, host, free);
    const step = steps(t);
    await step("a failure names the other's work, and comes with its mail", async () => {
      await bob.ok("message", { to: "all", text: "half done" });
      const said = await agent.shell("grep -q seven a.txt");
      assert.match(said, /half done/);
      assert.match(said, /bob changed a.txt.\s.*onepen exec --mine/);
      assert.match(await agent.shell("onepen exec --mine -- cat a.txt"), /ONE[^]*seven/);
    });
    await step("a plain git commit of both is stopped", async () => {
      assert.match(await agent.shell("git add -A && git commit -m all"), /bob/);
      assert.equal(await scratch.git("status", "--porcelain"), " M a.txt\n");
    });
    await step("the tools take its lines alone, through the hooks", async () => {
      addHook(scratch);
      const diff = await agent.onepen("diff");
      assert(diff.includes("+ONE") && !diff.includes("+broken"), diff);
      assert.match(await agent.onepen("commit", { message: "One" }), /\[main \w+\] One/);
      assert.equal(await scratch.git("show", "HEAD:a.txt"), LINES.replace("one", "One"));
    });
  });

  for (const [why, options] of Object.entries(barred)) {
    test(`${host.name}: the commit tool makes no commit ${why}`, async (t) => {
      const { agent, commits } = await besideBob(t, host, options);
      await agent.begin(host.tool("commit"), { message: "One" });
      // Some hosts end a headless run at a question.
      await agent.request().catch((error) => assert.match(error.message, /the host ended/));
      assert.equal(await commits(), 1);
    });
  }

  if (!sandboxed) return;
  test(`${host.name}: diff, --mine and commit work in its sandbox, and stay inside`, async (t) => {
    const { scratch, agent, commits } = await besideBob(t, host, sandboxed);
    const step = steps(t);
    await step("diff and --mine need no socket", async () => {
      const diff = await agent.shell("onepen diff");
      assert(diff.includes("+ONE") && !diff.includes("+broken"), diff);
      assert.match(await agent.shell("onepen exec --mine -- sh -c 'git diff HEAD; cat a.txt'"), /\+ONE[^]*seven/);
      assert.match(await agent.shell("echo new > b.txt && onepen exec --mine -- true"), /still being written.*b\.txt/);
      assert.match(await agent.shell("onepen exec --mine -- cat b.txt"), /new/);
    });
    await step("a hook runs only inside", async () => {
      if (commitsInSandbox) assert.match(await agent.onepen("commit", { message: "New", paths: ["b.txt"] }), /\[main \w+\] New/);
      addHook(scratch);
      const before = await commits();
      const refusal = await agent.onepen("commit", { message: "One" });
      assert.equal(await commits(), before);
      const said = await agent.shell("onepen commit -m One");
      assert(!scratch.exists(`${scratch.home}/escaped`));
      if (!commitsInSandbox) return assert.match(said, /outside the sandbox, as you would for `git commit`/);
      assert.match(refusal, /Run it in your shell instead/);
      assert.equal(await scratch.git("show", "HEAD:a.txt"), LINES.replace("one", "One"), said);
      assert.equal(scratch.read("a.txt"), LINES.replace("one", "One").replace("seven", "broken"));
      assert.deepEqual((await scratch.status()).work.map((it) => it.session), ["bob"]);
    });
  });
}
