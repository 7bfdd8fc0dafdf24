// `exec --mine` in projects that real package managers have installed.
import assert from "node:assert/strict";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";

import { ONEPEN, Scratch } from "../lib/scratch.mjs";
import { annAndBob, contents, mine, virtualEnvironment } from "./project.mjs";

const json = JSON.stringify;

/** Packs a version of a package with a program, and with too many files to be simply copied. */
async function pack(scratch, version) {
  const folder = path.join(scratch.base, `tool-${version}`);
  scratch.write(`${folder}/package.json`, json({ name: "tool", version, bin: "run.js" }));
  scratch.write(`${folder}/run.js`, `#!/usr/bin/env node\nconsole.log("${version}", require(process.cwd()));`);
  for (let number = 0; number < 250; number++) scratch.write(`${folder}/part${number}.js`, version);
  await scratch.ok("npm", ["pack", "--pack-destination", scratch.base], { cwd: folder });
  return `${folder}.tgz`;
}

for (const [manager, link, add] of [["npm", "*", ["install"]], ["pnpm", "workspace:*", ["add", "-w"]]]) {
  test(`${manager} workspaces: the copy needs no install, and one there stays there`, async (t) => {
    const scratch = await Scratch.create(t, {
      ".gitignore": "node_modules\n.env\n",
      "package.json": json({ workspaces: ["packages/*"], dependencies: { lib: link }, scripts: { test: "tool" } }),
      "pnpm-workspace.yaml": "packages: [packages/*]\n",
      "index.js": 'module.exports = require("lib") + " " + require("fs").readFileSync(".env", "utf8");',
      "packages/lib/package.json": json({ name: "lib", version: "1.0.0" }),
      "packages/lib/index.js": 'module.exports = "old" +\n" " +\n"calm";\n',
    });
    scratch.env.PATH += path.delimiter + process.env.PATH;
    scratch.write(".env", "KEY=1");
    await scratch.ok(manager, [...add, "--offline", await pack(scratch, "1.0.0")]);
    await scratch.git("add", "-A");
    await scratch.git("commit", "-qm", "install");
    await annAndBob(scratch, "packages/lib/index.js");
    const originals = contents(scratch.path("node_modules"));

    assert.match(await mine(scratch, [manager, "test"]), /^1.0.0 ann calm KEY=1$/m);
    const both = await scratch.onepen("exec", "--session", "ann", "--session", "bob", "--mine", "--", manager, "test");
    assert.match(both, /^1.0.0 ann broken/m);
    await mine(scratch, [manager, ...add, "--offline", await pack(scratch, "2.0.0")]);
    assert.match(await mine(scratch, ["node_modules/.bin/tool"]), /^2.0.0 ann calm/m);
    await mine(scratch, ["sh", "-c", "echo changed > node_modules/tool/part1.js"]);
    assert.deepEqual(contents(scratch.path("node_modules")), originals);

    await scratch.ok(manager, [...add, "--offline", await pack(scratch, "3.0.0")]);
    scratch.write(".env", "KEY=22");
    assert.match(await mine(scratch, ["node_modules/.bin/tool"]), /^3.0.0 ann calm KEY=22$/m);
  });
}

for (const [place, source] of [[".venv", "src/app"], [".venv", "app"], ["../outside", "src/app"], ["../outside", "app"]]) {
  test(`an editable install of ${source} in ${place} leads into the copy`, async (t) => {
    const scratch = await Scratch.create(t, {
      ".gitignore": ".venv\n*.egg-info\n__pycache__\n",
      "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nscripts = { app = "app:main" }\n',
      [`${source}/__init__.py`]: 'A = "old"\nB = "calm"\ndef main(): print(A, B)\n',
    });
    const bin = virtualEnvironment(scratch.root, place, "-e", ".");
    await annAndBob(scratch, `${source}/__init__.py`);
    const env = { PATH: bin + path.delimiter + scratch.env.PATH, VIRTUAL_ENV: path.dirname(bin) };
    assert.equal(await mine(scratch, ["app"], { env }), "ann calm\n");
    assert.equal(await mine(scratch, [path.join(bin, "app")]), "ann calm\n");
    if (place === ".venv") await mine(scratch, ["sh", "-c", ". .venv/bin/activate && pip uninstall -qy app pip"]);
    assert.equal(await scratch.ok("app", [], { env }), "ann broken\n");
    await scratch.ok("pip", ["--version"], { env });
  });
}

test("Cargo never takes the shared tree's build for the copy's", async (t) => {
  const scratch = await Scratch.create(t, {
    ".gitignore": "Cargo.lock\n",
    "Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n',
    "src/main.rs": 'fn main() {\nprint!("old ");\nprint!("calm");\n}\n',
  });
  const { PATH, RUSTUP_TOOLCHAIN, RUSTUP_HOME = path.join(os.homedir(), ".rustup") } = process.env;
  const env = { PATH, RUSTUP_HOME, RUSTUP_TOOLCHAIN, CARGO_TARGET_DIR: path.join(scratch.base, "built") };
  await annAndBob(scratch, "src/main.rs");
  for (let round = 0; round < 2; round++) {
    assert.equal(await mine(scratch, ["cargo", "run", "-q"], { env }), "ann calm");
    assert.equal(await scratch.ok("cargo", ["run", "-q"], { env }), "ann broken");
  }
});

test("the copy has submodules, and no build output but what is listed", async (t) => {
  const library = await Scratch.create(t, { "lib.txt": "library\n" });
  const scratch = await Scratch.create(t, { ".gitignore": "dist\ndata\n", ".worktreeinclude": "data\n", "a.txt": "old\ncalm\n" });
  await scratch.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "lib");
  await scratch.git("commit", "-qm", "library");
  for (const name of ["dist/built", "data/set"]) scratch.write(name, `${name}\n`);
  await annAndBob(scratch, "a.txt");
  const ran = await scratch.run(ONEPEN, ["exec", "--session", "ann", "--mine", "--", "sh", "-c", "cat lib/lib.txt data/set; test ! -e dist"]);
  assert.deepEqual([ran.status, ran.stdout, ran.stderr], [0, "library\ndata/set\n", ""]);
});
