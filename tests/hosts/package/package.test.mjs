// What `cargo xtask dist` makes, installed outside the checkout as a user would install it.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { start } from "../lib/process.mjs";
import { LINES, steps } from "../lib/promises.mjs";
import { ONEPEN, Scratch } from "../lib/scratch.mjs";

const WINDOWS = process.platform === "win32";

test("the packages", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES });
  const [out, prefix] = ["dist", "npm prefix"].map((name) => path.join(scratch.base, name));
  const made = await start(process.env.ONEPEN_TEST_XTASK, ["dist", "--binary", ONEPEN, "--out", out]).done;
  assert.equal(made.status, 0, made.stderr);
  const [archive, tarball] = made.stdout.trim().split("\n");
  const version = await scratch.onepen("--version");
  const installed = path.join(prefix, WINDOWS ? "node_modules/onepen/bin/onepen.exe" : "bin/onepen");
  const step = steps(t);

  await step("the archive holds a binary that runs, its manual, completions and licences", async () => {
    await scratch.ok("tar", ["-xf", path.basename(archive)], { cwd: out });
    const folder = archive.replace(/\.(zip|tar\.gz)$/, "");
    assert.equal(await scratch.ok(path.join(folder, "bin/onepen"), ["--version"]), version);
    assert.match(scratch.read(path.join(folder, "man/man1/onepen.1")), /ONEPEN SETUP/);
    assert.match(scratch.read(path.join(folder, "completions/_onepen")), /^#compdef onepen/);
    for (const name of ["LICENSE-MIT", "LICENSE-APACHE", "docs/hosts.md"]) assert(fs.existsSync(path.join(folder, name)), name);
  });

  await step("npm installs its package with no network and no script", async () => {
    const env = { PATH: process.env.PATH, npm_config_prefix: prefix };
    await scratch.ok("npm", ["install", "--global", "--offline", "--ignore-scripts", tarball], { env, shell: WINDOWS });
    assert.equal(await scratch.ok(installed, ["--version"]), version);
  });

  await step("its demo loses no edit with onepen", async () => {
    assert.match(await scratch.ok(installed, ["demo"]), /^through onepen +(\d+) +\1 +0 /m);
  });

  await step("it protects dsh", async () => {
    const env = { ...process.env, ONEPEN_TEST_BIN: installed };
    const { status, stdout, stderr } = await start(process.execPath, [path.join(import.meta.dirname, "protects-dsh.mjs")], { env }).done;
    assert.equal(status, 0, stdout + stderr);
  });
});
