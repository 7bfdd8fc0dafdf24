// A day that ends in a pull request for each of three hosts, with a bare repository as the remote.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { claude } from "../claude/dialect.mjs";
import { codex } from "../codex/dialect.mjs";
import { Dsh, finish } from "../dsh/dsh.mjs";
import { Agent } from "../lib/agent.mjs";
import { steps } from "../lib/promises.mjs";
import { Scratch } from "../lib/scratch.mjs";

const PLACES = ["add", "double", "half", "person"];
/** A file with a marked place for each feature, and these lines below the marks. */
const marked = (lines = {}) => PLACES.map((place) => `// ${place}\n${lines[place] ?? ""}// ${place} ends\n\n`).join("");
const CODE = { add: "exports.add = (a, b) => a + b;\n", double: "exports.double = (a) => a + a;\n", half: "exports.half = (a) => a / 2;\n" };
const TESTS = { add: "check(app.add(1, 1));\n", double: "check(app.double(1));\n", half: "check(app.half(4));\n" };
const HEAD = 'const app = require("./app.js");\nconst check = (two) => console.log(two === 2 ? "passed" : process.exit(1));\n\n';

test("three hosts build three features in shared files, and each gets a pull request", async (t) => {
  const scratch = await Scratch.create(t, { "app.js": marked(), "test.js": HEAD + marked() });
  const remote = path.join(scratch.base, "remote.git");
  await scratch.git("init", "-q", "--bare", "-b", "main", remote);
  await scratch.git("remote", "add", "origin", remote);
  await scratch.git("push", "-qu", "origin", "main");
  let clones = 0;
  /** Makes a fresh clone of a branch, and returns what runs a script there. */
  async function clone(branch) {
    const cwd = path.join(scratch.base, `clone-${++clones}`);
    await scratch.git("clone", "-q", "-b", branch, remote, cwd);
    return (script) => scratch.ok("sh", ["-ec", script], { cwd });
  }
  const [dora, carl, cody] = await Promise.all([
    Dsh.headless(t, scratch, { name: "dora", env: { DSH_PERMISSION_MODE: "danger-full-access" } }),
    Agent.start(t, claude, scratch, { name: "carl" }),
    Agent.start(t, codex, scratch, { name: "cody", args: ["-s", "danger-full-access"] }),
  ]);
  async function dorasEdit(file_path, old_string, new_string) {
    await dora.call("read", { file_path });
    return dora.call("edit", { file_path, old_string, new_string });
  }
  const agents = {
    add: { edit: carl.edit.bind(carl), commit: (branch) => carl.onepen("commit", { message: branch, branch }) },
    double: { edit: cody.edit.bind(cody), commit: (branch) => cody.onepen("commit", { message: branch, branch }) },
    half: { edit: dorasEdit, commit: (branch) => dora.call("commit", { message: branch, branch }) },
  };
  async function publish(feature) {
    const said = await agents[feature].commit(feature);
    assert.match(said, new RegExp(`Push it with: git push -u origin ${feature}`));
    await scratch.git("push", "-qu", "origin", feature);
  }
  const step = steps(t);

  await step("each branch has its feature alone, and passes in a fresh clone", async () => {
    scratch.write("app.js", marked({ person: "// a person's note\n" }));
    await Promise.all(
      Object.entries(agents).map(async ([feature, { edit }]) => {
        for (const [file, lines] of [["app.js", CODE], ["test.js", TESTS]]) {
          const reply = await edit(file, `// ${feature} ends`, `${lines[feature]}// ${feature} ends`);
          assert(scratch.read(file).includes(lines[feature]), reply);
        }
      }),
    );
    for (const feature of Object.keys(agents)) {
      await publish(feature);
      assert.equal(await (await clone(feature))("node test.js; cat app.js"), "passed\n" + marked({ [feature]: CODE[feature] }));
    }
  });

  const revised = "exports.double = (a) => 2 * a;\n";
  await step("a review round goes on top of what the reviewer has pushed", async () => {
    await (await clone("double"))("echo 'It doubles.' > README; git add README; git commit -qm review; git push -q");
    await agents.double.edit("app.js", CODE.double.trim(), revised.trim());
    await publish("double");
    const inClone = await clone("double");
    assert.equal(await inClone("node test.js; git log --format=%s; git show --shortstat --format="), "passed\ndouble\nreview\ndouble\nstart\n 1 file changed, 1 insertion(+), 1 deletion(-)\n");
  });

  await step("after a squash, an abandoned branch and a sync, the tree is upstream plus the open work", async () => {
    await (await clone("main"))("git merge -q --squash origin/add; git commit -qm squashed; echo 1 > NEWS; git add NEWS; git commit -qm news; git push -q");
    await scratch.onepen("undo", "--session", "dora");
    await scratch.git("branch", "-D", "half");
    assert.match(await scratch.onepen("sync"), /Upstream has merged the branch add/);
    assert.equal(await scratch.git("rev-parse", "HEAD"), await scratch.git("rev-parse", "origin/main"));
    assert.equal(scratch.read("app.js"), marked({ add: CODE.add, double: revised, person: "// a person's note\n" }));
    assert.equal(scratch.read("test.js"), HEAD + marked({ add: TESTS.add, double: TESTS.double }));
    assert.equal(await scratch.git("status", "--porcelain"), " M app.js\n M test.js\n");
    const { work, branches } = await scratch.status();
    assert.deepEqual(work.map((it) => it.session).filter((name) => name !== "person"), ["cody"]);
    assert.deepEqual(branches.map((it) => [it.branch, it.lacksSome]), [["double", false]]);
  });

  await Promise.all([finish(dora), carl.finish(), cody.finish()]);
});
