// The live page, with real agents at work behind it.
import assert from "node:assert/strict";
import { suite, test } from "node:test";

import { ONEPEN } from "../lib/scratch.mjs";
import { assertFits } from "./looks.mjs";
import { NOTES, Ui } from "./ui.mjs";

// Each test has a checkout of its own, and mostly waits for the page's next poll.
suite("the live page", { concurrency: 3 }, () => {
  test("the page follows agents as they work, and a person acts with the mouse", async (t) => {
    const ui = await Ui.open(t, { "notes.txt": NOTES });
    const { page, scratch } = ui;
    await ui.shows(".empty strong", "No agent is here", "No changes yet", "No diff yet", "No messages yet");
    const [ann, bob] = [await ui.join("ann"), await ui.join("bob")];

    await t.test("sessions, changes and the newest diff appear without a reload", async () => {
      await ann.ok("sessions", { task: "Count in French" });
      await ann.edit("notes.txt", "one", "un");
      await bob.edit("notes.txt", "five", "five and six");
      await ui.shows(".session", /^ann.*Running.*Count in French1 file\+1−1$/, /^bob/);
      await ui.shows(".change .by", "bobedit", "annedit");
      await ui.shows(".lane", "ann", "bob");
      await ui.shows(".detail :is(.removed, .added)", "5-five", "5+five and six");
      await ui.shows(".detail mark", " and six");
    });

    await t.test("a mark on the timeline picks its change, which then stays as others come", async () => {
      await page.locator(".mark").first().click();
      await ann.call("edit", { file_path: "notes.txt", old_string: "seven", new_string: "sept" });
      await ui.shows(".change .by", "anneditno match", "bobedit", "annedit");
      await ui.shows(".detail :is(.removed, .added)", "1-one", "1+un");
      await ui.panel("Changes").getByRole("option", { name: /no match/ }).click();
      await ui.shows(".detail [data-code=NO_MATCH]", /notes\.txt/);
    });

    await t.test("a message reaches its agent alone, and shows when it was read", async () => {
      await ui.button("Message bob").click();
      await page.keyboard.type("Leave the numbers alone.");
      await ui.button("Send").click();
      await ui.shows(".message", /^personto bobunread.*Leave the numbers alone\.$/);
      assert.equal(await page.getByRole("textbox").inputValue(), "");
      assert.doesNotMatch(await ann.ok("sessions"), /numbers/);
      assert.match(await bob.ok("message", { to: "ann", text: "Noted." }), /> Leave the numbers alone\./);
      await ui.shows(".message", /^bobto annunread.*Noted\.$/, /^personto bob\d/);
      await ann.ok("sessions");
    });

    await t.test("a message past the limit is refused, and stays in its box", async () => {
      await page.getByRole("textbox").fill("x".repeat(9000));
      await ui.button("Send").click();
      await ui.shows(".toast", "The message has 9000 bytes; the limit is 8192.");
      assert.equal((await page.getByRole("textbox").inputValue()).length, 9000);
      await page.getByRole("textbox").clear();
    });

    await t.test("a freed claim goes to the session that waits for it", async () => {
      await ann.ok("claim_files", { paths: ["notes.txt"], reason: "translating", ttl_seconds: 3600 });
      const waited = bob.ok("wait", { paths: ["notes.txt"], timeout_seconds: 170 });
      await ui.shows(".claim", /^notes\.txtFreeann\d+ min lefttranslatingbob is waiting$/);
      await ui.shows(".state", "Running", "Waiting");
      await ui.button("Free notes.txt").click();
      await ui.button("Free the claim").click();
      await waited;
      await ui.shows(".claim .holder .who", "bob");
      await ann.call("release_files");
    });

    await t.test("a claim that has passed to another while the question was open is left alone", async () => {
      await ui.button("Free notes.txt").click();
      await bob.ok("release_files");
      await ann.ok("claim_files", { paths: ["notes.txt"] });
      await ui.button("Free the claim").click();
      await ui.shows(".toast", "That claim had ended already.");
      assert.equal((await scratch.status()).claims[0].session, "ann");
      await ann.ok("release_files");
    });

    await t.test("a command shows while it runs, and what it changed when it has ended", async () => {
      const script = "process.stdin.resume().on('end', () => fs.writeFileSync('made.txt', 'by a command'))";
      const command = scratch.start(ONEPEN, ["exec", "--session", "bob", "--", "node", "-e", script], { keepStdin: true });
      await ui.shows(".session:nth-child(2) .command code", /^node -e /);
      command.child.stdin.end();
      await command.done;
      await ui.shows(".session .command");
      await ui.shows(".change:first-child", /^made\.txt.*bobcommand node -e /);
    });

    await t.test("undo changes nothing until its preview is confirmed, and keeps the others' work", async () => {
      await ui.panel("Changes").getByRole("option", { name: /ann/ }).last().click();
      await ui.button("Undo…").click();
      await ui.shows("dialog :is(.removed, .added)", "1-un", "1+one");
      await ui.button("Cancel").click();
      assert.match(scratch.read("notes.txt"), /^un\n/);
      await ui.button("Undo…").click();
      await ui.button("Undo").click();
      await ui.shows(".change:first-child .by", "personundo");
      assert.equal(scratch.read("notes.txt"), NOTES.replace("five", "five and six"));
    });

    await t.test("an undo that later work has overtaken says why, and changes nothing", async () => {
      await ui.panel("Changes").getByRole("option", { name: /notes\.txt.*bob/ }).click();
      await ui.button("Undo…").click();
      await ui.button("Undo").waitFor();
      await ann.edit("notes.txt", "five and six", "cinq");
      await ui.button("Undo").click();
      await ui.shows("dialog [data-code=VERSION_CONFLICT]", /ann/);
      await page.keyboard.press("Escape");
      assert.equal(scratch.read("notes.txt"), NOTES.replace("five", "cinq"));
    });

    await t.test("a session's card narrows the page to its work, and undoing that takes no more than was previewed", async () => {
      const cy = await ui.join("cy");
      await cy.edit("notes.txt", "three", "trois");
      await ui.panel("Sessions").getByRole("button", { name: "cy", exact: true }).click();
      await ui.shows(".change .by", "cyedit");
      await ui.button("Undo all…").click();
      await ui.shows("dialog .removed", "3-trois");
      await cy.ok("write", { file_path: "cy.txt", content: "mine\n" });
      await ui.shows(".detail .added", "1+mine", "3+trois");
      await ui.button("Undo").click();
      await ui.shows("dialog .refusal", /^The files have changed since the preview/);
      assert(scratch.exists("cy.txt"));
      await ui.button("Undo").click();
      await ui.shows(".detail .empty strong", "Nothing to commit");
      assert.deepEqual([scratch.read("notes.txt"), scratch.exists("cy.txt")], [NOTES.replace("five", "cinq"), false]);
      await cy.close();
      await ui.shows(".session:has(.state) .head .who", "ann", "bob");
    });

    await t.test("a file's button in a diff narrows the list to that file", async () => {
      await ui.button("Show every session").click();
      await ui.button("Show the changes of cy.txt").click();
      await ui.shows(".change .by", "personundo", "cywriteundone");
    });

    await t.test("an editor's save shows by itself", async () => {
      await page.keyboard.press("Escape");
      await ui.shows(".change:nth-child(3) .by", "cyeditundone");
      scratch.write("notes.txt", scratch.read("notes.txt").replace("cinq", "fünf"));
      await ui.shows(".change:first-child .who", "outside");
      await ui.shows(".detail .added", "5+fünf");
    });
  });

  test("every action works by keyboard, also while the page updates", async (t) => {
    const ui = await Ui.open(t, { "notes.txt": NOTES }, { colorScheme: "light" });
    const { page, scratch } = ui;
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const ann = await ui.join("ann");
    for (const word of ["one", "three", "five"]) await ann.edit("notes.txt", word, word.toUpperCase());
    await ann.ok("claim_files", { paths: ["held.txt"], ttl_seconds: 3600 });
    await ui.shows(".claim .path", "held.txt");
    await ui.shows(".detail .added", "5+FIVE");

    await press("d");
    await ui.button("Follow newest").waitFor();
    await press("j", "ArrowDown", "k");
    await ui.shows(".detail .added", "3+THREE");
    await press("u");
    await ui.button("Undo").waitFor();
    assert.equal(await ui.focused(), "Cancel");
    await press("Tab", "Enter");
    await ui.shows(".toast", /^Undone/);
    assert.equal(scratch.read("notes.txt"), "ONE\ntwo\nthree\nfour\nFIVE\n");
    assert.equal(await ui.focused(), "Changes, newest first");

    await press("c", "Enter", "Tab", "Enter");
    await ui.shows(".toast", "Freed held.txt.");
    assert.deepEqual((await scratch.status()).claims, []);

    await press("s");
    await ui.shows(".chip", "ann");
    await press("m");
    await page.keyboard.type("just a");
    await ann.ok("write", { file_path: "new.txt", content: "" });
    await ui.shows(".change:first-child .path", "new.txt");
    await press("Shift+Enter");
    await page.keyboard.type("test");
    await press("Enter");
    await ui.shows(".message p", "just a\ntest");
    assert.match(await ann.ok("sessions"), /> just a\n> test/);
    await press("Escape", "Escape");
    await ui.shows(".chip");

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await press("t", "?");
    assert.notEqual(await background(), light);
    await ui.shows("dialog h2", "Keyboard shortcuts");
    await press("Escape");
    await ui.shows("dialog[open]");
  });

  test("a stopped coordinator, a freeze and a lost server each say what to do", async (t) => {
    const ui = await Ui.open(t, { "notes.txt": "old\n" });
    const { page, scratch } = ui;
    const ann = await ui.join("ann");
    await ann.edit("notes.txt", "old", "new");
    await ann.close();
    await ui.shows(".change .by", "annedit");
    await ui.damageNewestChange();
    scratch.write("notes.txt", "an editor's\n");
    await ui.shows(".banner", /^No coordinator runs/);
    assert(await ui.button("Undo…").isDisabled());

    await ui.button("Start a coordinator").click();
    await ui.shows(".need[data-kind=frozen]", /^Frozen: notes\.txt, since a change by ann was cut short/);
    await ui.shows(".change .badge", "outcome unknown");
    assert.match(await page.title(), /^\(\d\) repo/);
    await page.keyboard.press("r");
    await ui.shows("dialog .added", "1+old", "1+new");
    scratch.write("notes.txt", "saved again\n");
    await ui.button("Keep old").click();
    await ui.shows("dialog .refusal", /^The file has changed since you opened this/);
    await ui.shows("dialog .removed", "1-saved again", "1-saved again");
    await ui.button("Keep new").click();
    await ui.shows(".need[data-kind=frozen]");
    await ui.shows(".change:first-child .by", "personresolve");
    await ui.shows(".change .badge");
    assert.equal(scratch.read("notes.txt"), "new\n");

    ui.server.kill();
    await ui.shows(".banner", /^This page has lost its server.*onepen ui/);
  });

  test("hostile names, lines, tasks and messages stay text, and stay inside their panels", async (t) => {
    const markup = "<img src=x onerror=alert(1)>";
    const ui = await Ui.open(t, {});
    const { page } = ui;
    const ann = await ui.join("ann");
    const names = [
      ["gpj.\u202etxt.exe", "gpj.\\u{202e}txt.exe"],
      ["é ' &amp; #%2e `${x}`.txt"],
      [`${"deep/".repeat(12)}${"w".repeat(90)}`],
      ["__proto__"],
      // Windows allows none of these.
      ...(process.platform === "win32" ? [] : [[`"><b>${markup}`], ["two\nlines\u001b[2J", "two\\nlines\\u{1b}[2J"]]),
    ];
    for (const [file_path] of names) await ann.ok("write", { file_path, content: `</div>${markup}\n\u202e@@ -1 +1 @@\n${"w".repeat(5000)}\n` });
    await ann.ok("sessions", { task: markup + "w".repeat(400) });
    await ann.ok("claim_files", { paths: names.map(([name]) => name), reason: markup });
    await ui.join("b".repeat(64));
    await ann.ok("message", { to: "all", text: `${markup}\u2028${"w".repeat(500)}` });

    const shown = names.map(([name, escaped]) => escaped ?? name).reverse();
    await ui.shows(".message p", `${markup}\\u{2028}${"w".repeat(500)}`);
    await ui.shows(".change .path", ...shown);
    await ui.shows(".reason", ...names.map(() => markup));
    await ui.shows(".task", markup + "w".repeat(400));
    await ui.shows(".detail .added bdi", `</div>${markup}`, "\\u{202e}@@ -1 +1 @@", `${"w".repeat(2000)}… Show long lines whole`);
    await ui.button("Show long lines whole").click();
    await ui.shows(".detail .added:last-child bdi", "w".repeat(5000));
    await assertFits(ui);

    await ui.button(`Free ${names[0][1]}`).click();
    await ui.shows("dialog h2", `Free ${names[0][1]}?`);
    await ui.button("Free the claim").click();
    await ui.shows(".toast", `Freed ${names[0][1]}.`);
    assert.equal(await page.locator("main img, main b").count(), 0);
    assert.deepEqual(ui.faults, []);

    await t.test("the browser itself refuses to turn a string into markup", async () => {
      await assert.rejects(page.evaluate((html) => (document.body.innerHTML = html), markup), /TrustedHTML/);
      await page.close();
      ui.faults = [];
    });
  });
});
