// "Needs you": each entry as `onepen status` has it, and its action.
import assert from "node:assert/strict";
import { suite, test } from "node:test";

import { DEADLINE_MS } from "../lib/process.mjs";
import { ONEPEN } from "../lib/scratch.mjs";
import { assertAccessible, assertInSight } from "./looks.mjs";
import { NOTES, Ui } from "./ui.mjs";

/** Ann has changed the first line, and so has a commit on the branch `theirs`. */
async function diverged(t) {
  const ui = await Ui.open(t, { "notes.txt": NOTES });
  const { scratch } = ui;
  const theirs = scratch.path("../theirs");
  await scratch.git("clone", "-q", ".", theirs);
  scratch.write("../theirs/notes.txt", NOTES.replace("one", "eins").replace("five", "fünf"));
  await scratch.git("-C", theirs, "commit", "-qam", "German");
  await scratch.git("remote", "add", "-f", "origin", theirs);
  await scratch.git("branch", "--set-upstream-to", "origin/main");
  await (await ui.join("ann")).edit("notes.txt", "one", "un");
  return ui;
}

suite("what needs a person", { concurrency: 3 }, () => {
  test("a wait is listed once it is long, and freeing the claim ends it", async (t) => {
    const ui = await Ui.open(t, {});
    const [ann, bob] = [await ui.join("ann"), await ui.join("bob")];
    await ann.ok("claim_files", { paths: ["held.txt"], ttl_seconds: 3600 });
    const waited = bob.ok("wait", { paths: ["held.txt"], timeout_seconds: 170 });
    await ui.shows(".waiters", "bob is waiting");
    await ui.needs();
    await ui.page.locator(".need").waitFor({ timeout: DEADLINE_MS });
    await ui.needs("waiting");
    await ui.button("Free the claim…").click();
    await ui.button("Free the claim").click();
    await waited;
    await ui.needs();
    await ui.shows(".detail > header .kind", "free");
    await ui.shows(".detail .undo");
  });

  test("dropped work is brought back, and a put-back is discarded or dismissed", async (t) => {
    const ui = await Ui.open(t, { "notes.txt": NOTES, "todo.txt": "" }, { viewport: { width: 1280, height: 720 } });
    const { page, scratch } = ui;
    await (await ui.join("ann")).edit("notes.txt", "one", "un");
    const edited = scratch.read("notes.txt");
    await ui.shows(".session .work", /^1 file/);
    await scratch.git("checkout", "notes.txt");
    await ui.needs("dropped");
    await ui.button("Bring it back…").click();
    await ui.shows("dialog .added", "1+un");
    await ui.button("Undo").click();
    await ui.needs();
    assert.equal(scratch.read("notes.txt"), edited);

    scratch.write("todo.txt", "mine\n");
    await ui.shows(".session .work", /^1 file/, /^1 file/);
    const wipe = (name) => scratch.run(ONEPEN, ["exec", "--session", name, "--", "git", "checkout", "."]);
    for (const name of ["cy", "di", "di", "bob"]) await wipe(name);
    const needs = await ui.needs("putBack", "putBack", "putBack");
    assert.equal(needs[0].text, "bob's command dropped ann's uncommitted work in notes.txt, and dropped your uncommitted work in todo.txt. onepen put it back.");
    assert.match(await scratch.onepen("status"), /\n {2}di's .* It happened 2 times\.\n {4}Discard it: onepen undo \S+\n {4}Leave it so: onepen dismiss \d+ \d+\n/);
    await assertInSight(ui, ".need .remedy", ".session", ".composer");
    await assertAccessible(ui);
    assert.match((await scratch.run(ONEPEN, ["dismiss", "999"])).stderr, /^NOT_FOUND/);
    await scratch.onepen("dismiss", String(needs[2].alerts[0]));
    await ui.needs("putBack", "putBack");
    await ui.button("Dismiss").last().click();
    await ui.needs("putBack");
    await page.keyboard.press("n");
    for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
    await ui.button("Undo").click();
    await ui.needs();
    assert.equal(scratch.read("notes.txt"), NOTES);
  });

  test("a sync that was refused is made with the lines kept, and taken back", async (t) => {
    const ui = await diverged(t);
    const { scratch } = ui;
    assert.equal((await scratch.run(ONEPEN, ["sync"])).status, 1);
    await ui.needs("syncConflict");
    await ui.button("Sync again…").click();
    await ui.button("Sync").click();
    await ui.shows("dialog .refusal p", /^(?![^]*(--|`))[^]*notes\.txt.*\(ann\)$/);
    await ui.button("Sync, and keep these lines").click();
    await ui.shows("dialog h2", "Synced");
    await ui.button("Close").click();
    await ui.needs();
    assert.equal(scratch.read("notes.txt"), NOTES.replace("one", "un").replace("five", "fünf"));

    await ui.shows(".detail > header .kind", "sync");
    await ui.button("Undo…").click();
    await ui.button("Take it back").click();
    await ui.shows("dialog h2", "Taken back");
    assert.deepEqual([scratch.read("notes.txt"), await scratch.git("log", "--format=%s")], [NOTES.replace("one", "un"), "start\n"]);
  });

  test("a refused sync is listed while its lines are uncommitted, and git's conflict until it ends", async (t) => {
    const ui = await diverged(t);
    const { scratch } = ui;
    await scratch.run(ONEPEN, ["sync"]);
    await ui.needs("syncConflict");
    await scratch.onepen("commit", "--session", "ann", "-m", "French");
    await ui.needs();
    await scratch.run("git", ["merge", "origin/main"]);
    assert.match((await ui.needs("gitConflict"))[0].text, /^Git has left conflicts in notes\.txt\./);
    await scratch.git("merge", "--abort");
    await ui.needs();
  });
});
