// What dsh does when a part of onepen is late, lost or not in place.
import assert from "node:assert/strict";
import { test } from "node:test";

import { until } from "../lib/process.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { CANNOT_PAUSE, assertWaitsFor, destroy, serveWorkspace } from "./coordinator.mjs";
import { Dsh, finish, step } from "./dsh.mjs";

test("dsh does nothing without a coordinator", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": "one\n" });
  const coordinator = await serveWorkspace(scratch);
  if (!CANNOT_PAUSE) coordinator.kill("SIGSTOP");
  const dsh = await Dsh.start(t, scratch, { env: { DSH_PERMISSION_MODE: "danger-full-access" } });

  await step(t, "while it is late, the model is not asked", () => assertWaitsFor(coordinator, dsh), { skip: CANNOT_PAUSE });

  const agent = Object.assign(await dsh.agent(), { dsh });

  const replacesBridge = async () => {
    await agent.ok("read", { file_path: "a.txt" });
    const bridges = async () => (await scratch.run("pgrep", ["-P", String(dsh.process.child.pid)])).stdout.trim();
    process.kill(Number(await bridges()) || assert.fail("dsh has not exactly one child"), "SIGKILL");
    await until("the bridge is gone", async () => !(await bridges()));
    await agent.call("sessions");
    await agent.refused("READ_REQUIRED", "write", { file_path: "a.txt", content: "" });
  };
  await step(t, "a bridge that dies is replaced, and its reads are forgotten", replacesBridge, { skip: process.platform === "win32" });

  await step(t, "once the coordinator is lost for good, no tool and no command writes", async () => {
    await agent.ok("read", { file_path: "a.txt" });
    await destroy(coordinator, scratch);
    const unavailable = /COORDINATOR_UNAVAILABLE|STORAGE_ERROR/;
    assert.match(await agent.call("edit", { file_path: "a.txt", old_string: "one", new_string: "1" }), unavailable);
    assert.match(await agent.call("write", { file_path: "b.txt", content: "" }), unavailable);
    assert.match(await agent.shell("echo changed > a.txt"), unavailable);
    assert.equal(await scratch.git("status", "--porcelain"), "");
    await finish(agent);
  });

  await step(t, "with none to be had, a new dsh says why and asks no model", async (t) => {
    const late = await Dsh.start(t, scratch);
    const { status, stderr } = await late.done;
    assert.deepEqual([status, late.modelRequests], [1, 0]);
    assert.match(stderr, /journal\.db/);
  });
});

test("a profile whose tools would not wait for the guard is stopped, with the reason", async (t) => {
  const scratch = await Scratch.create(t);
  const dsh = await Dsh.start(t, scratch, { rows: [{ id: "tools", inject: [] }] });
  const { status, stderr } = await dsh.done;
  assert.deepEqual([status, dsh.modelRequests], [1, 0]);
  assert.match(stderr, /onepen cannot protect this dsh: its tool service does not wait for onepen/);
});
