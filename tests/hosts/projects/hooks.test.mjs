// `onepen commit` with the real hook managers, beside a peer that keeps editing.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Peer } from "../lib/peer.mjs";
import { INSTALL, Scratch } from "../lib/scratch.mjs";
import { virtualEnvironment } from "./project.mjs";

const source = (first, count) => `${first}\nconst b = 2;\nconst c = 3;\nconst count = ${count};\n`;

/** Commits Ann's badly laid out line, which the hook must format, while Bob counts in that file. */
async function commitBesideBusyPeer(scratch) {
  const [ann, bob] = await Promise.all(["ann", "bob"].map((name) => Peer.join(scratch, name)));
  await ann.edit("a.js", "const a = 1;", "const   a='ann'");
  await bob.ok("write", { file_path: "half.js", content: "not ( yet\n" });
  let [count, done] = [0, false];
  const committed = scratch.onepen("commit", "--session", "ann", "-m", "Ann's").finally(() => (done = true));
  while (!done) {
    await bob.edit("a.js", `count = ${count};`, `count = ${++count};`);
    assert.match(scratch.read("a.js"), new RegExp(`ann[^]*count = ${count};`));
    assert(scratch.exists("half.js"));
  }
  await committed;
  assert.equal(await scratch.git("show", "HEAD:a.js"), source('const a = "ann";', 0));
  assert.equal(scratch.read("a.js"), source('const a = "ann";', count));
  assert.equal(await scratch.git("status", "--porcelain"), " M a.js\n?? half.js\n");
  assert.equal(await scratch.git("stash", "list"), "");
  assert.deepEqual((await scratch.status()).work.map((it) => it.session), ["bob"]);
}

test("husky with lint-staged", async (t) => {
  const scratch = await Scratch.create(t, {
    ".gitignore": "node_modules\n",
    ".husky/pre-commit": "lint-staged\n",
    "package.json": JSON.stringify({ "lint-staged": { "*.js": "prettier --write" } }),
    "a.js": source("const a = 1;", 0),
  });
  const filter = (from) => !path.relative(INSTALL, from).includes("pnpm");
  fs.cpSync(path.join(INSTALL, "node_modules"), scratch.path("node_modules"), { recursive: true, verbatimSymlinks: true, filter });
  scratch.env.PATH = scratch.env.PATH.split(path.delimiter).filter((folder) => !folder.includes(".bin")).join(path.delimiter);
  await scratch.ok("node_modules/.bin/husky", []);
  await commitBesideBusyPeer(scratch);
});

test("the pre-commit framework", async (t) => {
  const hook = { id: "format", name: "format", language: "system", entry: "prettier --write", files: "js$" };
  const scratch = await Scratch.create(t, {
    ".pre-commit-config.yaml": JSON.stringify({ repos: [{ repo: "local", hooks: [hook] }] }),
    "a.js": source("const a = 1;", 0),
  });
  const bin = virtualEnvironment(scratch.base, "tools", "pre-commit==4.7.0");
  await scratch.ok(path.join(bin, "pre-commit"), ["install"]);
  await commitBesideBusyPeer(scratch);
});
