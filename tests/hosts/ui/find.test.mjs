// Finding a change in a long history, and a line in a large change.
import assert from "node:assert/strict";
import { suite, test } from "node:test";

import { assertInSight } from "./looks.mjs";
import { NOTES, Ui } from "./ui.mjs";

suite("finding things on the page", { concurrency: 3 }, () => {
  test("every page of a long history is reached, and work that was left behind stays in sight", async (t) => {
    const ui = await Ui.open(t, {});
    const { page } = ui;
    const [early, ann] = [await ui.join("early"), await ui.join("ann")];
    await early.ok("write", { file_path: "first.txt", content: "first\n" });
    await early.close();
    for (let index = 0; index < 200; index++) await ann.call("delete", { file_path: `${index}.txt` });
    await ui.shows(".change:is(:first-child, :last-child) .path", "199.txt", "100.txt");
    await ui.shows(".session:has([data-state=offline])", /^early.*1 file\+1/);
    await assertInSight(ui, ".mark.picked");

    await ui.button("Older changes").press("Enter");
    await ui.shows(".change:is(:first-child, :last-child) .path", "99.txt", "0.txt");
    assert.equal(await ui.focused(), "Changes, newest first");
    for (const key of ["End", "j"]) await page.keyboard.press(key);
    await ui.shows(".detail .added bdi", "first");
    await page.reload();
    await ui.shows(".change .path", "first.txt");
    await page.goBack();
    await ui.shows(".change[aria-selected=true] .path", "0.txt");
  });

  test("the address holds a session, a file and a change, and another day's rows have their time", async (t) => {
    const ui = await Ui.open(t, { "notes.txt": NOTES });
    const { page } = ui;
    const [ann, bob] = [await ui.join("ann"), await ui.join("bob")];
    await ann.edit("notes.txt", "one", "un");
    await ann.ok("write", { file_path: "a&b #é.txt", content: "new\n" });
    await bob.edit("a&b #é.txt", "new\n", "new\nmore\n");
    await ui.review("ann");
    await ui.button("Show the changes of a&b #é.txt").click();
    await page.clock.setSystemTime(Date.now() + 24 * 3600_000);
    await page.reload();
    await ui.shows(".chip", "ann", "a&b #é.txt");
    await ui.shows(".change", /^a&b #é\.txt\w+ \d+, \d\d:\d\dannwrite$/);
    await ui.shows(".detail .added bdi", "new");
    await page.goBack();
    await ui.agrees("ann");

    await page.goto(`${ui.url}#change=ffffffffffff&before=x&session=nobody`);
    await ui.shows(".panel .refusal p", /^This cannot be loaded.*nobody/, /^This cannot be loaded.*ffffffffffff/);
    await ui.button("Show every session").click();
    await ui.shows(".change .who", "bob", "ann", "ann");
  });

  test("a search finds a file through its moves, a command and a session, by keyboard", async (t) => {
    const ui = await Ui.open(t, { "notes.txt": NOTES });
    const { page } = ui;
    const [ann, bob] = [await ui.join("ann"), await ui.join("bob")];
    await ann.edit("notes.txt", "one", "un");
    await ann.ok("rename", { from: "notes.txt", to: "docs/Count.txt" });
    await (await ui.startCommand("bob", "fs.writeFileSync('made.txt', '<b>scaffold')"))();
    await bob.ok("write", { file_path: "other.txt", content: "other\n" });
    const search = async (text, ...expected) => {
      await page.keyboard.press("/");
      await page.getByRole("searchbox").fill(text);
      await ui.shows(".change .by", ...expected);
      await page.keyboard.press("Enter");
    };
    await search("count", "annrename", "annedit");
    await search("<b>scaffold", /^bobcommand node/);
    await ui.shows(".detail .command code", /<b>scaffold/);
    await search("x".repeat(1001));
    await ui.shows(".changes .refusal p", /^This cannot be loaded.*the limit is 1000/);
    await search("nothing like it");
    await ui.shows(".changes .empty strong", "No changes found");
    await search("bob", "bobwrite", /^bobcommand/);
    await page.reload();
    await ui.shows(".change .by", "bobwrite", /^bobcommand/);
    assert.equal(await page.getByRole("searchbox").inputValue(), "bob");
    await page.goBack();
    await ui.shows(".change .who", "bob", "bob", "ann", "ann");
    assert.equal(await page.getByRole("searchbox").inputValue(), "");
  });

  test("every file of a large change opens, and every line of a long file", async (t) => {
    const ui = await Ui.open(t, {});
    const { page } = ui;
    const added = (name, lines) => `*** Add File: ${name}\n${Array.from({ length: lines }, (_, index) => `+line ${index + 1} of ${name} ${".".repeat(60)}\n`).join("")}`;
    const names = Array.from({ length: 210 }, (_, index) => `f${String(index).padStart(3, "0")}.txt`);
    const ann = await ui.join("ann");
    await ann.ok("apply_patch", { patch: `*** Begin Patch\n${added("a.lock.txt", 3500)}${names.map((name) => added(name, 20)).join("")}*** End Patch` });

    await ui.button("Show more of the 11 files left").click();
    await page.locator(".toggle", { hasText: "f209.txt" }).click();
    await ui.shows(".detail .file:last-child .line:last-child bdi", /^line 20 of f209/);
    await page.locator(".toggle", { hasText: "a.lock.txt" }).click();
    for (const left of ["2,500", "1,500"]) await page.getByText(`Show more of the ${left} lines left`).click();
    await ui.shows(".detail .file:first-child .line:last-child bdi", /^line 3500 of/);
  });
});
