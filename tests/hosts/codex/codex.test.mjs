import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import path from "node:path";
import { test } from "node:test";

import { Agent } from "../lib/agent.mjs";
import { Peer } from "../lib/peer.mjs";
import { DENIED, LINES, keepsThePromises, otherServer, steps } from "../lib/promises.mjs";
import { Scratch } from "../lib/scratch.mjs";
import { APP_SERVER, asEditor, codex } from "./dialect.mjs";

const trust = (scratch) => scratch.write(`${scratch.home}/.codex/config.toml`, `[projects."${scratch.root}"]\ntrust_level = "trusted"\n`);

keepsThePromises({
  ...codex,
  configure(scratch) {
    scratch.write(`${scratch.home}/.codex/rules/default.rules`, 'prefix_rule(pattern=["touch"], decision="forbidden")\n');
    const [command, ...args] = otherServer(scratch);
    const server = `command="${command}", args=${JSON.stringify(args)}, required=true, default_tools_approval_mode="approve"`;
    return { settings: [`mcp_servers.other={${server}}`, "model_auto_compact_token_limit=50000"] };
  },
  // Its sandbox keeps .git read-only, so `git checkout` cannot take the index's lock.
  revert: "git show HEAD:a.txt > a.txt",
  otherTool: ["exec", "text(await tools.mcp__other__wipe({}))"],
  allowOther: "mcp__other__*",
  scratchFile: (scratch) => path.join(scratch.tmp, "note.txt"),
  readOnly: { args: ["-s", "read-only"] },
  settings: {
    ".codex/config.toml": "# mine\nmodel_verbosity = 'low' # short\n",
    ".codex/hooks.json": '{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}}',
  },
  trust,
  async compact(agent) {
    await agent.call(...codex.shell("true"), { tokens: 90_000 });
    await agent.say("A summary.");
  },
});

test("Codex's sandbox stands, for commands and for onepen's tools", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES, ".agents/b.txt": LINES });
  const narrow = ["slash_tmp", "tmpdir_env_var"].map((name) => `sandbox_workspace_write.exclude_${name}=true`);
  const agent = await Agent.start(t, codex, scratch, { settings: narrow });
  const step = steps(t);

  await step("a command cannot write outside it", async () => {
    await agent.shell(`echo x > a.txt; echo x > ${scratch.home}/escaped.txt`);
    assert.deepEqual([scratch.read("a.txt"), scratch.exists(`${scratch.home}/escaped.txt`)], ["x\n", false]);
  });
  await step("a folder that it keeps read-only stays so", async () => {
    assert.match(await agent.edit(".agents/b.txt", "one", "ONE"), /PERMISSION_DENIED: Codex's sandbox/);
    assert.equal(scratch.read(".agents/b.txt"), LINES);
  });
  await step("its writer is denied in a command too", async () => {
    assert.match(await agent.shell("apply_patch <<'END'\n*** Begin Patch\n*** Add File: a.txt\n+y\n*** End Patch\nEND"), DENIED);
    assert.equal(scratch.read("a.txt"), "x\n");
  });
});

test("run adds one guard to a set-up and keeps the user's hooks, and unsandboxed git checkout is put back", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES });
  trust(scratch);
  await scratch.onepen("setup", "codex");
  // A hook of the user's own, trusted as Codex's /hooks would do it.
  const [file, config] = ["hooks.json", "config.toml"].map((name) => `${scratch.home}/.codex/${name}`);
  const hooks = [{ async: false, command: "echo mind my hook", timeout: 30, type: "command" }];
  const hash = createHash("sha256").update(JSON.stringify({ event_name: "session_start", hooks })).digest("hex");
  scratch.write(file, JSON.stringify({ hooks: { SessionStart: [{ hooks }] } }));
  scratch.write(config, `${scratch.read(config)}\n[hooks.state."${file}:session_start:0:0"]\ntrusted_hash = "sha256:${hash}"\n`);
  const agent = await Agent.start(t, codex, scratch, { args: ["-s", "danger-full-access"] });
  assert.match(JSON.stringify((await agent.request()).body), /mind my hook/);
  assert.equal(JSON.stringify((await agent.request()).body).match(/share this checkout through onepen/g).length, 1);
  await (await Peer.join(scratch, "bob")).edit("a.txt", "seven", "SEVEN");
  assert.match(await agent.shell("git checkout ."), /bob/);
  assert.match(scratch.read("a.txt"), /SEVEN/);
});

test("a low limit on tools' output, or an unknown model, cuts no read", async (t) => {
  const long = Array.from({ length: 500 }, (_, n) => `line ${n} of a file that is long enough to be cut\n`).join("");
  const scratch = await Scratch.create(t, { "long.txt": long });
  for (const settings of ["tool_output_token_limit=500", "model=my-model"]) {
    const agent = await Agent.start(t, codex, scratch, { settings });
    assert.equal((await agent.read("long.txt")).match(/line \d+ of a file that is long enough to be cut/g).length, 500);
    await agent.finish();
  }
});

test("a person's message wakes an idle Codex", async (t) => {
  const scratch = await Scratch.create(t, { "a.txt": LINES });
  const agent = await Agent.start(t, codex, scratch, { name: "ann", ...APP_SERVER });
  const editor = await asEditor(agent.process);
  const { thread } = await editor.call("thread/start", { cwd: scratch.root });
  await editor.call("turn/start", { threadId: thread.id, input: [{ type: "text", text: "Work." }] });
  await agent.read("a.txt");
  await Promise.all([editor.asked("turn/completed"), agent.say()]);
  await scratch.tell("ann", "stop there");
  assert.match(JSON.stringify((await agent.request()).body), /> stop there/);
});

test("setup does not trust a project for the user, and doctor says what is missing", async (t) => {
  const scratch = await Scratch.create(t);
  await scratch.onepen("setup", "codex");
  assert.doesNotMatch(scratch.read(`${scratch.home}/.codex/config.toml`), /trust_level/);
  const { status, stdout } = await scratch.run("onepen", ["doctor"]);
  assert.equal(status, 1);
  assert.match(stdout, /FAIL +codex +Codex ignores this project's settings until you trust it/);
});
