// Reviewing and shipping a session's work, checked against the command line and git.
import assert from "node:assert/strict";
import fs from "node:fs";
import { suite, test } from "node:test";

import { NOTES, Ui } from "./ui.mjs";

const NINE = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const POSIX = { skip: process.platform === "win32" && "Windows cannot pause a process by a signal" };

/** Ann has work in two files and Bob in one of them, and Ann's is on show. */
async function reviewing(t, files = {}) {
  const ui = await Ui.open(t, { "notes.txt": NOTES, ...files });
  const [ann, bob] = [await ui.join("ann"), await ui.join("bob")];
  await ann.edit("notes.txt", "one", "un");
  await ann.ok("write", { file_path: "-new file.txt", content: "new\n" });
  await bob.edit("notes.txt", "five", "cinq");
  await ui.review("ann");
  await ui.agrees("ann");
  return { ui, ann, bob, page: ui.page, scratch: ui.scratch };
}

async function commit(ui, message, label) {
  await ui.button("Commit…").click();
  await ui.page.getByLabel("Commit message").fill(message);
  await ui.button(label).click();
}

suite("reviewing on the page", { concurrency: 3 }, () => {
  test("the work on show follows each kind of event, as the command line does", async (t) => {
    const { ui, ann, scratch } = await reviewing(t, { "other.txt": NINE });
    const paths = async () => (await ui.agrees("ann")).map(({ path }) => path);
    await scratch.onepen("commit", "--session", "ann", "-m", "part", "notes.txt");
    assert.deepEqual(await paths(), ["-new file.txt"]);
    await ann.edit("other.txt", "5", "five");
    assert.deepEqual(await paths(), ["-new file.txt", "other.txt"]);
    await scratch.git("commit", "-m", "plain", "other.txt");
    assert.deepEqual(await paths(), ["-new file.txt"]);

    await scratch.onepen("stop");
    await ann.ok("write", { file_path: "keys.txt", content: "hunter2\n" });
    assert.deepEqual(await paths(), ["-new file.txt", "keys.txt"]);
    scratch.write("keys.txt", "");
    await ui.agrees("ann");
    await ui.panel("Changes").getByRole("option", { name: /keys\.txt/ }).click();
    await ui.shows(".detail .added bdi", "hunter2");
    await scratch.onepen("forget", "keys.txt");
    await ui.shows(".detail .file .note", /were forgotten/);
  });

  test("with the coordinator down, no name stands over another's lines", async (t) => {
    const { ui, ann, bob, scratch } = await reviewing(t);
    await Promise.all([ann.close(), bob.close()]);
    await scratch.onepen("stop");
    await ui.shows(".link", "No coordinator");
    await ui.review("bob");
    await ui.shows(".detail .refusal p", /^This cannot be loaded/);
    await ui.shows(".detail .line");
    await ui.panel("Diff").getByRole("button", { name: "Start a coordinator" }).click();
    await ui.agrees("bob");
    await ui.shows(".state", "Offline", "Offline");
  });

  test("a commit shows its hooks' output, and takes only what was reviewed and ticked", async (t) => {
    const { ui, ann, page, scratch } = await reviewing(t);
    const hook = (status) => fs.writeFileSync(scratch.path(".git/hooks/pre-commit"), `#!/bin/sh\nprintf '\\033[31m<b>lint</b> says ${status}\\n'\nexit ${status}\n`, { mode: 0o755 });
    hook(1);
    await commit(ui, "--amend é\n\n# more", "Commit 2 files");
    await ui.shows("dialog .output", /^<b>lint<\/b> says 1/);
    await ui.shows("dialog .refusal p", /Nothing was committed/);
    hook(0);

    await ann.edit("notes.txt", "two", "deux");
    await ui.button("Commit 2 files").click();
    await ui.button("Look at it again").click();
    assert.equal(await scratch.git("log", "--format=%s"), "start\n");
    await ui.agrees("ann");

    await ui.button("Commit…").click();
    await page.getByRole("checkbox", { name: /notes/ }).uncheck();
    await ui.button("Commit 1 file").click();
    await ui.shows("dialog h2", "Committed to main");
    await ui.shows("dialog .output", /says 0/);
    await ui.button("Close").click();
    assert.equal(await scratch.git("show", "--format=%B", "--name-only"), "--amend é\n\n# more\n\n\n-new file.txt\n");
    await ui.agrees("ann");

    await page.keyboard.press("C");
    await page.keyboard.type("The rest");
    await page.keyboard.press("Control+Enter");
    await ui.shows(".detail .empty strong", "Nothing to commit");
    assert.equal(await scratch.git("show", "HEAD:notes.txt"), NOTES.replace("one\ntwo", "un\ndeux"));
  });

  test("work goes to a branch of its own, and a second round goes there too", async (t) => {
    const { ui, ann, page, scratch } = await reviewing(t);
    await ui.button("Commit…").click();
    await page.getByLabel("Commit message").fill("First round");
    await page.getByLabel("A branch of its own").check();
    await page.getByLabel("Branch name").fill("no..name");
    await ui.button("Commit 2 files").click();
    await ui.shows("dialog .refusal p", /^(?!.*(--|`)).*no\.\.name/);
    await page.getByLabel("Branch name").fill("french");
    await ui.button("Commit 2 files").click();
    await ui.shows("dialog h2", "Committed to french");
    await ui.button("Close").click();
    await ui.shows(".on-branch", "onfrench");
    assert.match(await scratch.onepen("status"), /Next: onepen diff --session bob,/);

    await ann.edit("notes.txt", "two", "deux");
    await ui.shows(".on-branch", "partly onfrench");
    assert.match(await scratch.onepen("status"), /Next: .* onepen commit --session ann --branch french -m/);
    await page.reload();
    await ui.agrees("ann");
    await commit(ui, "Second round", "Commit 2 files");
    await ui.shows("dialog h2", "Committed to french");
    assert.equal(await scratch.git("log", "--format=%s", "main..french"), "Second round\nFirst round\n");
    assert.equal(await scratch.git("show", "french:notes.txt"), NOTES.replace("one\ntwo", "un\ndeux"));
  });

  test("work that builds on another's is refused in plain words, with a button that commits both", async (t) => {
    const { ui, bob, scratch } = await reviewing(t);
    await bob.edit("-new file.txt", "new\n", "newer\n");
    await ui.review("bob");
    await ui.shows(".detail .builds", "builds on ann");
    await commit(ui, "Both", "Commit 2 files");
    await ui.shows("dialog .refusal p", /^(?!.*(--|`)).*ann/);
    await ui.button("Commit the work of ann with it").click();
    await ui.shows("dialog h2", "Committed to main");
    assert.equal(await scratch.git("status", "--porcelain"), "");
  });

  test("one file is undone alone, and a claim in the way has a button", async (t) => {
    const { ui, bob, scratch } = await reviewing(t);
    await bob.ok("claim_files", { paths: ["notes.txt"], ttl_seconds: 3600 });
    await ui.button("Undo the work in notes.txt").click();
    await ui.shows("dialog [data-code=FILE_BUSY] p", /^(?!.*(--|`)).*bob/);
    await ui.page.getByRole("button", { name: /^Free the claim on/ }).click();
    await ui.button("Free the claim").click();
    await ui.button("Undo the work in notes.txt").click();
    await ui.button("Undo").click();
    await ui.shows(".toast", /^Undone, in 1 file/);
    assert.deepEqual([scratch.read("notes.txt"), scratch.exists("-new file.txt")], [NOTES.replace("five", "cinq"), true]);
    await ui.agrees("ann");
  });

  test("work is given to another or taken, and a change that is undone offers its undo instead", async (t) => {
    const { ui, ann, page, scratch } = await reviewing(t);
    await ui.button("Give or take…").click();
    await page.getByLabel("New owner").selectOption("bob");
    await ann.edit("notes.txt", "two", "deux");
    await ui.button("Give it").click();
    await ui.button("Look at it again").click();
    await ui.agrees("ann");
    await ui.button("Give or take…").click();
    await page.getByLabel("New owner").selectOption("bob");
    await page.getByRole("checkbox", { name: /notes/ }).uncheck();
    await ui.button("Give it").click();
    await ui.shows(".toast", "It is the work of bob now.");
    assert.deepEqual((await ui.agrees("ann")).map(({ path }) => path), ["notes.txt"]);
    await page.keyboard.press("g");
    await ui.button("Take it").click();
    await ui.review("person");
    assert.deepEqual((await ui.agrees("person")).map(({ path }) => path), ["notes.txt"]);

    await ui.panel("Changes").getByRole("option", { name: /notes\.txt.*adopt/ }).click();
    await ui.button("Undo…").click();
    await ui.button("Undo").click();
    await ui.shows(".detail > header .badge", "undone");
    await ui.shows(".detail .undo");
    assert.equal((await scratch.status()).work[0].session, "ann");
    await ui.button("Show the undo").click();
    await ui.shows(".detail > header .kind", "undo");
  });

  test("the person's own saves are listed as work, in any file, and can be committed", async (t) => {
    const { ui, scratch } = await reviewing(t, { "other.txt": NINE });
    scratch.write("other.txt", NINE.replace("5", "mine"));
    scratch.write("notes.txt", scratch.read("notes.txt").replace("three", "drei"));
    scratch.write("draft.txt", "never seen\n");
    await ui.shows(".session[data-hue=person] .work", /^3 files/);
    scratch.write("draft.txt", "saved again\n");
    await ui.review("person");
    await ui.agrees("person");
    await commit(ui, "Mine", "Commit 3 files");
    await ui.shows("dialog h2", "Committed to main");
    assert.equal(await scratch.git("show", "HEAD:notes.txt"), NOTES.replace("three", "drei"));
    await ui.shows(".session[data-hue=person]");
  });

  test("what a running command has written is named, and left only on the person's word", async (t) => {
    const { ui, scratch } = await reviewing(t);
    const end = await ui.startCommand("ann", "fs.writeFileSync('half.txt', 'half')");
    await ui.shows(".detail .toggle", "-new file.txt", "half.txt", "notes.txt");
    await commit(ui, "Not yet", "Commit 3 files");
    await ui.shows("dialog .outcome .refusal p", /^(?!.*(--|`)).*still being written.*half\.txt/);
    await ui.button("Commit the rest").waitFor();
    await ui.button("Cancel").click();
    await ui.button("Undo all…").click();
    await ui.shows("dialog .refusal", /running command has written, in half\.txt/, /^ann is still running/);
    const previewed = await ui.page.locator("dialog .toggle").allTextContents();
    await ui.button("Undo the rest").click();
    await ui.shows(".toast", /^Undone/);
    assert.deepEqual([previewed, scratch.exists("half.txt")], [["-new file.txt", "notes.txt"], true]);
    await end();
  });

  test("work in a work tree inside this one is counted and named", async (t) => {
    const ui = await Ui.open(t, {});
    await ui.scratch.git("init", "-q", "inner");
    await (await ui.join("ann")).ok("write", { file_path: "inner/a.txt", content: "a\n" });
    await ui.review("ann");
    await ui.shows(".session .work", /^1 file/);
    await ui.shows(".detail .scroll > *", /^It has work in 1 file of inner\./);
  });

  test("a comment on a line reaches its agent, by keyboard alone", async (t) => {
    const { ui, ann, bob, page } = await reviewing(t);
    for (const key of ["l", "Tab", "Tab", "Tab", "Tab", "ArrowDown"]) await page.keyboard.press(key);
    assert.equal(await ui.focused(), "Comment on line 1");
    await page.keyboard.press("Enter");
    await page.getByRole("textbox", { name: "Comment" }).fill("x".repeat(9000));
    await page.keyboard.press("Enter");
    await ui.shows("dialog [data-code=TOO_LARGE]", /the limit is 8192/);
    await page.getByRole("textbox", { name: "Comment" }).fill("<b>English</b>, please");
    await page.keyboard.press("Enter");
    await ui.shows(".toast", "Sent to ann.");
    assert.equal(await ui.focused(), "Comment on line 1");
    assert.match(await ann.ok("sessions"), /> On notes\.txt near line 1:\n> +un\n> <b>English<\/b>, please/);
    assert.doesNotMatch(await bob.ok("sessions"), /English/);
  });

  test("uncertain work is shown and marked, and is undone or committed only by choice", async (t) => {
    const ui = await Ui.open(t, { ".onepen.toml": "trace = false\n" });
    const { page, scratch } = ui;
    await (await ui.join("ann")).ok("write", { file_path: "sure.txt", content: "sure\n" });
    const ends = [await ui.startCommand("bob"), await ui.startCommand("ann")];
    await ui.review("ann");
    await ui.button("Undo all…").click();
    await ui.shows("dialog .refusal", /^ann is still running node/);
    await ui.button("Cancel").click();
    await ui.shows(".session:first-child .notes", /^[1-9]\d* s$/);
    for (const name of ["a.txt", "b.txt"]) scratch.write(name, `whose ${name}\n`);
    for (const end of ends.reverse()) await end();

    assert.equal((await ui.agrees("ann")).length, 3);
    await ui.shows(".detail .file:has(.badge) .path", "a.txt", "b.txt");
    assert.match(await page.title(), /^\(\d\) /);
    await ui.button("Undo all…").click();
    await ui.shows("dialog .toggle", "sure.txt");
    await ui.button("Undo that too…").click();
    await ui.shows("dialog .toggle", "a.txt", "b.txt", "sure.txt");
    await ui.button("Cancel").click();

    await ui.button("Commit…").click();
    await page.getByLabel("Commit message").fill("With one");
    await page.getByRole("checkbox", { name: /a\.txt/, checked: false }).check();
    await ui.button("Commit 2 files").click();
    await ui.button("Close").waitFor();
    await ui.shows("dialog h2", "Committed to main");
    await ui.button("Close").click();
    assert.equal(await scratch.git("status", "--porcelain"), "?? b.txt\n");

    await ui.agrees("ann");
    await ui.button("Undo all…").click();
    await ui.button("Undo that too…").click();
    await ui.shows("dialog .refusal", /^This takes the uncertain work too/);
    await ui.button("Undo").click();
    await ui.shows(".need");
    assert(!scratch.exists("b.txt"));
  });

  test("an action that is cancelled while the coordinator is slow does not happen", POSIX, async (t) => {
    const { ui, bob, page, scratch } = await reviewing(t);
    await bob.ok("claim_files", { paths: ["held.txt"], ttl_seconds: 3600 });
    const before = await scratch.status();
    for (const [open, confirm, check] of [["Undo all…", "Undo", "/undo"], ["Free held.txt", "Free the claim", "/now"], ["Commit…", "Commit 2 files", "/showDiff"]]) {
      await ui.button(open).click();
      if (open === "Commit…") await page.getByLabel("Commit message").fill("No");
      await ui.button(confirm).waitFor();
      process.kill(before.coordinator.pid, "SIGSTOP");
      try {
        const asked = page.waitForRequest((request) => request.url().endsWith(check));
        await ui.button(confirm).click();
        await ui.button("Cancel").click();
        process.kill(before.coordinator.pid, "SIGCONT");
        await (await asked).response();
      } finally {
        process.kill(before.coordinator.pid, "SIGCONT");
      }
    }
    await bob.ok("write", { file_path: "later.txt", content: "later\n" });
    await ui.agrees("ann");
    const after = await scratch.status();
    assert.deepEqual([after.work[0].files, after.claims.length], [before.work[0].files, 1]);
  });
});
