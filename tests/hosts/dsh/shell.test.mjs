// dsh's shell, wrapped in `onepen exec`.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Peer } from "../lib/peer.mjs";
import { until } from "../lib/process.mjs";
import { INSTALL, ONEPEN, Scratch } from "../lib/scratch.mjs";
import { Dsh, finish, step } from "./dsh.mjs";
import { OLDEST } from "./model.mjs";

const WINDOWS = process.platform === "win32";

// Every command here means the same to bash and to PowerShell.
async function shellIsSettled(t, { shell, ...options }) {
  const scratch = await Scratch.create(t, { "a.txt": "one\ntwo\n", "sub/b.txt": "" });
  // The sandbox treats the temporary folder, where the scratch folders are, unlike a user's own.
  const elsewhere = fs.mkdtempSync(path.join(WINDOWS ? INSTALL : "/var/tmp", "onepen-"));
  t.after(() => fs.rmSync(elsewhere, { recursive: true, force: true, maxRetries: 10 }));
  scratch.env.ONEPEN_HOME = path.join(elsewhere, "state");
  if (!WINDOWS) scratch.env.TMPDIR = "/tmp";
  await (await Peer.join(scratch, "bob")).edit("a.txt", "two", "two, by bob");
  const binary = path.join(elsewhere, path.basename(ONEPEN));
  fs.copyFileSync(ONEPEN, binary);
  const agent = await Dsh.headless(t, scratch, { name: "alice", binary, ...options });
  const call = (command, more) => [shell, { command, description: "a test's command", ...more }];
  const run = (command, more) => agent.call(...call(command, more));

  await step(t, "output, exit status and working folder are the command's, and its change is on record", async () => {
    assert.match(await run("echo made > made.txt; echo said; exit 7", { workdir: "sub" }), /^said\s[^]*bob changed a\.txt[^]*\[exit code: 7\]$/);
    const [{ session, paths }] = await scratch.log();
    assert.deepEqual({ session, paths }, { session: "alice", paths: ["sub/made.txt"] });
  });

  const refusesStash = async () => {
    assert.match(await run("git stash"), /bob[^]*exit code: 1/);
    assert.equal(await scratch.git("stash", "list"), "");
  };
  await step(t, "inside the sandbox, git refuses to stash another's work", refusesStash, { skip: WINDOWS });

  await step(t, "a background command cannot drop another's work", async () => {
    const [job_id] = /(?:bash|pwsh)-\w+/.exec(await run("git checkout .", { run_in_background: true }));
    assert.match(await agent.ok("job_output", { job_id, wait: true, timeout_ms: 170_000 }), /bob/);
    assert.equal(scratch.read("a.txt"), "one\ntwo, by bob\n");
  });

  await step(t, "a job that is killed is settled all the same", async () => {
    const [job_id] = /(?:bash|pwsh)-\w+/.exec(await run("git checkout .; sleep 600", { run_in_background: true }));
    await until("the job has dropped the work", () => scratch.exists("a.txt") && scratch.read("a.txt") === "one\ntwo\n");
    await agent.ok("job_kill", { job_id });
    await until("the work is back", () => scratch.read("a.txt") === "one\ntwo, by bob\n");
  });

  await step(t, "a command past its time is ended, or in dsh 0.2 becomes a job", async () => {
    const result = await run("sleep 600", { timeoutMs: 1000 });
    if (OLDEST) assert.match(result, /timed out/);
    else await agent.ok("job_kill", { job_id: /moved to background job (\S+)\]/.exec(result)[1] });
  });

  await step(t, "the sandbox holds until the user lifts it, and then onepen still does", async () => {
    const outside = path.join(elsewhere, "out.txt");
    assert.match(await run(`echo out > '${outside}'`), /\[sandbox: file access denied/);
    assert(!scratch.exists(outside));

    const lifted = { sandbox_permissions: "danger-full-access", justification: "It needs to." };
    const ids = await agent.send([call(`echo out > '${outside}'; cat '${outside}'; rm '${outside}'; git checkout .`, lifted)]);
    (await agent.dsh.event("approval")).answer("allowed-once");
    assert.match((await agent.results(ids))[0], /^out[^]*bob/);
    assert.equal(scratch.read("a.txt"), "one\ntwo, by bob\n");
  });

  await step(t, "the commit tool takes its lines alone, and its hooks stay in the sandbox", async () => {
    const [outside, message] = [path.join(elsewhere, "escaped"), "It's ‘one’ $HOME\n\nMore."];
    fs.writeFileSync(scratch.path(".git/hooks/pre-commit"), `#!/bin/sh\necho hooked; echo > '${outside}'; exit 0\n`, { mode: 0o755 });
    // The sandbox hides the scratch home folder.
    for (const name of ["user.name", "user.email"]) await scratch.git("config", name, "test");
    await agent.ok("read", { file_path: "a.txt" });
    await agent.edit("a.txt", "one", "ONE");
    assert.match(await agent.ok("diff"), /\+ONE/);
    assert.match(await agent.ok("commit", { message, paths: ["a.txt"] }), /hooked/);
    assert.deepEqual([await scratch.git("show", "HEAD:a.txt"), await scratch.git("log", "-1", "--format=%B")], ["ONE\ntwo\n", `${message}\n\n`]);
    assert(!scratch.exists(outside));
  });

  await step(t, "mutation_status is offered once a result has named it", async () => {
    assert(!agent.tools.includes("mutation_status"));
    await run("echo mutation_status");
    assert(agent.tools.includes("mutation_status"));
  });

  await finish(agent);
}

if (!WINDOWS) test("bash runs under onepen exec", (t) => shellIsSettled(t, { shell: "bash" }));

/** PowerShell from PATH, or else from conda-forge into this suite's cache. */
function findPwsh() {
  const fetched = path.join(INSTALL, "powershell");
  const runs = (program, ...args) => spawnSync(program, args).status === 0;
  const found = () => ["pwsh", path.join(fetched, "bin", "pwsh")].find((pwsh) => runs(pwsh, "-Version"));
  return found() ?? (runs("micromamba", "create", "-qy", "-p", fetched, "-c", "conda-forge", "powershell=7.6.6") && found());
}

test("PowerShell runs under onepen exec", { skip: OLDEST }, async (t) => {
  const pwshPath = findPwsh();
  if (!pwshPath && process.env.CI !== "true") return t.skip("neither pwsh nor micromamba is on PATH");
  assert(pwshPath, "PowerShell is not on PATH, and micromamba did not fetch it");
  const rows = ["bash-sandbox", "tool-bash", "pwsh-sandbox", "tool-pwsh"].map((id) => ({ id, disabled: id.includes("bash") }));
  rows.push({ id: "pwsh-sandbox", config: { pwshPath } });
  await shellIsSettled(t, { shell: "pwsh", rows, env: { POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off" } });
});
