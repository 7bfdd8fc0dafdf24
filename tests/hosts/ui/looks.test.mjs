// How the page looks when it is busy, and how its source hangs together.
import assert from "node:assert/strict";
import fs from "node:fs";
import { suite, test } from "node:test";

import { assertAccessible, assertFits, assertInSight } from "./looks.mjs";
import { FILES, play } from "./scene.mjs";
import { NOTES, Ui } from "./ui.mjs";

suite("the page's looks", { concurrency: 2 }, () => {
  test("a busy checkout fits every width, and is accessible in both themes", async (t) => {
    const ui = await Ui.open(t, FILES, { viewport: { width: 1440, height: 920 } });
    await play(ui);
    await ui.shows(".waiters", "dsh-lynx is waiting");
    await ui.shows(".session .command code", "node test/run.js");
    await ui.review("claude-otter");
    await ui.shows(".detail .file .leaf", "cursor.ts", "orders.ts", "routes.ts", "orders.test.ts");
    await ui.shows(".detail .file:first-child [class^=syntax]", "export", "const");
    await ui.page.mouse.move(0, 0);
    if (process.env.ONEPEN_TEST_SCREENSHOT) await ui.page.screenshot({ path: process.env.ONEPEN_TEST_SCREENSHOT });
    await assertAccessible(ui);
    await ui.button("Commit…").click();
    await assertAccessible(ui);
    await ui.button("Cancel").click();
    await assertFits(ui);
  });

  test("twenty sessions leave the diff and the message box in sight in a small window", async (t) => {
    const ui = await Ui.open(t, { "notes.txt": NOTES }, { viewport: { width: 1280, height: 720 } });
    for (let index = 1; index <= 20; index++) {
      const agent = await ui.join(`claude-${index}`, "claude");
      await agent.ok("sessions", { task: `Part ${index} of a task whose description goes on for longer than a line` });
      await agent.ok("write", { file_path: `src/part${index}.py`, content: `def part():\n    return ${index}  # for now\n` });
    }
    const end = await ui.startCommand("claude-20", `fs.writeFileSync('notes.txt', 'short') /* ${"long ".repeat(20)}*/`);
    await end();
    await ui.shows(".change:first-child .by", /^claude-20command node/);
    await ui.shows(".session .work", ...Array(20).fill(/file/));
    await assertInSight(ui, ".composer", ".change .who", ".detail .line", ".detail .undo", ".session");
    await assertAccessible(ui);
    await ui.page.keyboard.press("S");
    await assertInSight(ui, ".session.chosen .cover");
    await ui.page.setViewportSize({ width: 800, height: 720 });
    await assertInSight(ui, ".detail .line", ".detail .commit");
    await assertFits(ui);
  });

  test("no modules of the page import each other in a circle", () => {
    const folder = new URL("../../../crates/onepen/src/ui/page/", import.meta.url);
    const sound = new Set();
    const visit = (name, above) => {
      assert(!above.includes(name), [...above, name].join(" > "));
      if (sound.has(name)) return;
      for (const [, imported] of fs.readFileSync(new URL(name, folder), "utf8").matchAll(/^import .* from "\.\/(.*)";$/gm)) visit(imported, [...above, name]);
      sound.add(name);
    };
    visit("main.js", []);
    assert.deepEqual([...sound].sort(), fs.readdirSync(folder).filter((name) => name.endsWith(".js")).sort());
  });
});
