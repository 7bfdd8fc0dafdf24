// Things that can happen to a workspace's coordinator.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { until } from "../lib/process.mjs";
import { ONEPEN } from "../lib/scratch.mjs";

/** Windows has no signal that pauses a process. */
export const CANNOT_PAUSE = process.platform === "win32";

/** Starts a coordinator that belongs to the test. */
export async function serveWorkspace(scratch) {
  const coordinator = scratch.start(ONEPEN, ["serve"]);
  await until("the coordinator runs", async () => (await scratch.status()).coordinator?.pid === coordinator.child.pid);
  return coordinator;
}

/** Checks that `dsh` starts a turn but asks no model while `coordinator` is paused, and then resumes that. */
export async function assertWaitsFor(coordinator, dsh) {
  await dsh.event("turn/start");
  // Without onepen the request follows within milliseconds. Only waiting can show that it does not.
  await sleep(500);
  assert.equal(dsh.modelRequests, 0);
  coordinator.kill("SIGCONT");
}

/** Kills `coordinator`, and damages its journal so that no other can start. */
export async function destroy(coordinator, scratch) {
  coordinator.kill();
  await coordinator.done;
  const state = scratch.env.ONEPEN_HOME;
  const files = fs.readdirSync(state, { recursive: true }).filter((file) => path.basename(file).startsWith("journal.db"));
  assert(files.length > 0);
  for (const file of files) fs.writeFileSync(path.join(state, file), "This is no database. ".repeat(500));
}
