// The states of a real host's agents, as onepen's live page shows them.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Ui } from "../ui/ui.mjs";
import { Dsh } from "./dsh.mjs";
import { OLDEST } from "./model.mjs";

test("the live page shows dsh running, with a subagent, awaiting approval and idle", async (t) => {
  const ui = await Ui.open(t, { "a.txt": "one\n" });
  const dsh = await Dsh.web(t, ui.scratch, { env: { DSH_PERMISSION_MODE: "read-only" } });
  const agent = await dsh.converse(ui.scratch.root);
  const [{ name }] = (await ui.scratch.status()).sessions;
  await ui.shows(".state", "Running");

  await agent.ok("read", { file_path: "a.txt" });
  const edit = { file_path: "a.txt", old_string: "one", new_string: "1", sandbox_permissions: "workspace-write", justification: "It needs to." };
  const edited = await agent.send([["edit", edit]]);
  const approval = await dsh.event("approval");
  await ui.shows(".state", "Needs approval");
  await ui.shows(".need > p", `${name} awaits your approval. Answer it in dsh.`);
  assert.match(await ui.page.title(), /^\(1\) /);
  await ui.button("Review its work").click();
  approval.answer("allowed-once");
  await agent.results(edited);
  await ui.shows(".need");
  assert.equal((await ui.agrees(name)).length, 1);

  const helped = await agent.send([["subagent", { description: "help", prompt: "Help.", ...(OLDEST && { run_in_background: false }) }]]);
  const child = await dsh.agent();
  await ui.shows(".session:nth-child(2) .fact", `subagent of${name}`);
  await child.say();
  await agent.results(helped);
  // A subagent that ran in the background may report in a turn of its own.
  await dsh.until("the agent is idle", async () => {
    if (agent.request) await agent.say();
    const { sessions } = await ui.scratch.status();
    return !agent.request && sessions.every(({ state }) => state === "idle");
  });
  await ui.shows(".session:first-child .state", "Idle");
});
