// `onepen setup dsh`, seen from a dsh that is then started without onepen.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { ONEPEN, Scratch } from "../lib/scratch.mjs";
import { Dsh, finish, step } from "./dsh.mjs";

test("setup protects dsh in this project until it is removed", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": "one\n" });
  scratch.env.DSH_HOME = path.join(scratch.home, "dsh's #1 hôme");
  const patch = path.join(scratch.env.DSH_HOME, "cordis.patch.yml");
  const own = "# mine\r\n  - id: tool-todo\r\n    disabled: true";
  scratch.write(patch, own);

  await step(t, "a dry run changes nothing", async () => {
    assert.match(await scratch.onepen("setup", "dsh", "--dry-run"), /cordis\.patch\.yml/);
    assert.equal(scratch.read(patch), own);
    assert.deepEqual(fs.readdirSync(scratch.env.DSH_HOME), ["cordis.patch.yml"]);
  });

  const binary = path.join(scratch.base, "bin", path.basename(ONEPEN));
  fs.cpSync(ONEPEN, binary);
  await scratch.ok(binary, ["setup", "dsh"]);

  await step(t, "plain dsh writes through onepen, and keeps the user's settings", async (t) => {
    const agent = await Dsh.headless(t, scratch, { bare: true });
    assert(!agent.tools.includes("todo_write"));
    await agent.ok("write", { file_path: "b.txt", content: "b\n" });
    await finish(agent);
    assert.equal(await scratch.git("status", "--porcelain"), "?? b.txt\n");
    assert.deepEqual((await scratch.log()).map(({ paths }) => paths), [["b.txt"]]);
  });

  await step(t, "in another project dsh is as it was, but cannot write into this one", async (t) => {
    const cwd = path.join(scratch.base, "other");
    await scratch.git("init", "-q", cwd);
    const agent = await Dsh.headless(t, scratch, { bare: true, cwd, env: { DSH_PERMISSION_MODE: "danger-full-access" } });
    assert.deepEqual(agent.tools.filter((name) => ["sessions", "workflow"].includes(name)), ["workflow"]);
    assert.doesNotMatch(agent.text, /onepen(?!-)/);
    assert.match(await agent.ok("write", { file_path: "b.txt", content: "" }), /<content>\nCreated file/);
    await agent.refused("UNMEDIATED_WRITE_DENIED", "write", { file_path: scratch.path("c.txt"), content: "" });
    await finish(agent);
    assert(!fs.existsSync(path.join(cwd, ".git", "onepen")));
  });

  await step(t, "`onepen run` still works, and doctor finds the plugin", async (t) => {
    const agent = await Dsh.headless(t, scratch);
    await agent.ok("sessions");
    await finish(agent);
    assert.match((await scratch.run(binary, ["doctor"])).stdout, /ok +dsh +It composes onepen's plugin/);
  });

  const addsNoRows = async () => {
    const [cwd, link, rows] = [path.join(scratch.base, "other"), path.join(scratch.base, "link"), scratch.read(patch)];
    fs.symlinkSync(scratch.env.DSH_HOME, link, "junction");
    for (const more of [[], ["--remove"]]) {
      await scratch.ok(binary, ["setup", "dsh", ...more], { cwd, env: { DSH_HOME: link } });
      assert.equal(scratch.read(patch), rows);
    }
    assert(fs.existsSync(path.join(scratch.env.DSH_HOME, "onepen", "installed.mjs")));
  };
  await step(t, "a second project shares the rows, however it spells dsh's home", addsNoRows);

  const stopsOnlyHere = async (t, reason, options) => {
    const here = await Dsh.start(t, scratch, { bare: true, ...options });
    const { status, stderr } = await here.done;
    const elsewhere = await Dsh.headless(t, scratch, { bare: true, cwd: path.join(scratch.base, "other"), ...options });
    await elsewhere.ok("write", { file_path: `${elsewhere.id}.txt`, content: "" });
    await finish(elsewhere);
    assert.deepEqual([status, here.modelRequests], [1, 0]);
    assert.match(stderr, reason);
  };
  await step(t, "a dsh that cannot be guarded stops in this project alone", (t) =>
    stopsOnlyHere(t, /onepen cannot protect this dsh: its tool service/, { rows: [{ id: "tools", inject: [] }] }),
  );
  await step(t, "so does a dsh whose onepen has gone", async (t) => {
    await scratch.onepen("stop");
    fs.rmSync(binary);
    await stopsOnlyHere(t, /onepen is set up here, but .* does not run/);
  });

  await step(t, "removing it restores the settings and keeps the records", async () => {
    await scratch.onepen("setup", "dsh", "--remove");
    assert.equal(scratch.read(patch), own);
    assert(!fs.existsSync(path.join(scratch.env.DSH_HOME, "onepen")));
    assert.equal((await scratch.log()).length, 1);
  });
});
