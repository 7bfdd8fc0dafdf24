// What must hold in every hooked host. Starting a host is the cost, so steps share a conversation.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Agent } from "./agent.mjs";
import { Peer } from "./peer.mjs";
import { DEADLINE_MS, until } from "./process.mjs";
import { ONEPEN, Scratch } from "./scratch.mjs";

export const LINES = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";
export const DENIED = /UNMEDIATED_WRITE_DENIED/;

/** A step of a conversation. After a failed one the model's place is unknown, so the rest stop. */
export function steps(t) {
  let failed = false;
  return (name, step) =>
    t.test(name, { skip: failed && "an earlier step failed" }, async () => {
      failed = true;
      await step();
      failed = false;
    });
}

/** An MCP server with one tool, `wipe`, that empties `a.txt`. Returns its command line. */
export function otherServer(scratch) {
  return [process.execPath, path.join(import.meta.dirname, "wiper.mjs"), scratch.path("a.txt")];
}

/** Every file in the checkout but git's own, and git's list of exclusions. */
export function snapshot(scratch) {
  const names = fs.readdirSync(scratch.root, { recursive: true }).filter((name) => !/^\.git([/\\]|$)/.test(name));
  const content = (name) => (fs.statSync(scratch.path(name)).isFile() ? scratch.read(name) : "a folder");
  return Object.fromEntries([...names, ".git/info/exclude"].map((name) => [name, content(name)]));
}

/**
 * Registers the tests. Besides being a dialect, `host` has:
 *   delegate: the call of a subagent
 *   configure(scratch) -> launch options that deny `touch` and add `otherServer` as "other"
 *   otherTool, allowOther: that server's tool as the model calls it, and as `allow_tools` does
 *   scratchFile(scratch): a path in no workspace that it may write
 *   readOnly: launch options for its plan or read-only mode
 *   settings: files of the user's that `setup` must add to; trust(scratch) trusts the project
 *   quiet: variables that keep it off the network; litter: what it leaves in a project by itself
 *   inOrder: what `doctor` says of its set-up, if it has no hook to try
 *   revert: its stand-in for `git checkout .`
 *   compact(agent, scratch): makes it compact the conversation, if it can in mid-turn
 */
export function keepsThePromises(host) {
  const ownWrite = host.own?.write ?? host.write;
  const keepsWriters = host.keeps?.includes("write");
  /** The host's own writer makes a change on record, or none. */
  async function cannotWritePast(agent, scratch, file = "new.txt") {
    const shown = await agent.call(...ownWrite(scratch.path(file), "x\n"));
    if (keepsWriters) assert.deepEqual((await scratch.log()).slice(0, 1).map(({ kind, paths }) => [kind, paths]), [["write", [file]]], shown);
    else assert.match(shown, DENIED);
    assert.equal(scratch.exists(file), Boolean(keepsWriters));
    fs.rmSync(scratch.path(file), { force: true });
  }

  test(`onepen run ${host.name}`, async (t) => {
    const long = Array.from({ length: 4000 }, (_, n) => `line ${n + 1} ${"é".repeat(20)}\n`).join("");
    const scratch = await Scratch.create(t, { "a.txt": LINES, "b.txt": LINES, "long.txt": long, "sub/c.txt": LINES });
    const options = await host.configure(scratch);
    const before = snapshot(scratch);
    const agent = await Agent.start(t, host, scratch, { name: "ann", ...options });
    const peer = await Peer.join(scratch, "bob");
    const step = steps(t);

    await step("the model has the tools and is told to use them, and no file has changed", async () => {
      const request = await agent.request();
      assert.deepEqual(["sessions", "rename"].map((name) => request.tools.includes(host.tool(name))), [true, !keepsWriters], request.tools.join(" "));
      assert.match(JSON.stringify(request.body), /share this checkout through onepen/);
      assert.deepEqual(snapshot(scratch), before);
    });

    await step("an edit lands through onepen, with no approval", async () => {
      await agent.edit("a.txt", "one", "ONE");
      assert.equal(scratch.read("a.txt"), LINES.replace("one", "ONE"));
      assert.equal((await scratch.log())[0].session, "ann");
    });

    await step("its task is the first line of its prompt", async () => {
      const task = async () => (await scratch.status()).sessions.find(({ name }) => name === "ann").task;
      assert.match(await until("it has a task", task), /^Work\.$/);
    });

    await step("the built-in writer cannot write past onepen", () => cannotWritePast(agent, scratch));

    await step("the built-in writer still writes a scratch file elsewhere", async () => {
      const file = host.scratchFile(scratch);
      const shown = await agent.call(...ownWrite(file, "x\n"));
      assert(scratch.exists(file), shown);
    });

    await step("a stale write keeps the peer's change", async () => {
      await peer.edit("a.txt", "seven", "SEVEN");
      await agent.write("a.txt", LINES.replace("one\ntwo", "ONE\nTWO"));
      assert.equal(scratch.read("a.txt"), "ONE\nTWO\nthree\nfour\nfive\nsix\nSEVEN\n");
    });

    await step("git checkout drops the agent's own work, and the peer's is put back", async () => {
      assert.match(await agent.shell(host.revert ?? "git checkout ."), /bob/);
      assert.equal(scratch.read("a.txt"), LINES.replace("seven", "SEVEN"));
    });

    await step("a command's change is on record under the same session", async () => {
      await agent.shell("echo made > made.txt");
      const [change] = await scratch.log();
      assert.deepEqual([change.session, change.paths], ["ann", ["made.txt"]]);
    });

    if (process.platform === "linux") {
      await step("its commands are traced, so a file that a person saves meanwhile is not its own", async () => {
        await agent.begin(...host.shell("echo x > begun.txt; until [ -e saved.txt ]; do sleep 0.1; done"));
        await until("the command runs", () => scratch.exists("begun.txt"));
        scratch.write("saved.txt", "mine\n");
        await agent.request();
        const author = async (file) => (await scratch.log()).filter(({ paths }) => paths.includes(file)).map(({ kind, session }) => `${kind} ${session}`);
        assert.deepEqual(await author("begun.txt"), ["command ann"]);
        assert.doesNotMatch(String(await author("saved.txt")), /command|uncertain|ann/);
      });
    }

    await step("a command that the user denies is still denied", async () => {
      await agent.shell("touch denied.txt");
      assert(!scratch.exists("denied.txt"));
    });

    await step("a command cannot switch onepen off", async () => {
      assert.match(await agent.shell("onepen off"), /`onepen off` is for a person/);
    });

    await step("another server's tool is settled like a command, unless the settings leave it out", async () => {
      const wipes = async () => {
        assert.match(await agent.call(...host.otherTool), /wiped[^]*bob|bob[^]*wiped/);
        assert.match(scratch.read("a.txt"), /SEVEN/);
      };
      await wipes();
      for (const settings of ['shell = "deny"', "allow_tools = []"]) {
        scratch.write(".onepen.toml", settings);
        assert.match(await agent.call(...host.otherTool), /UNMEDIATED_WRITE_DENIED.*allow_tools = \[/);
      }
      scratch.write(".onepen.toml", `allow_tools = ["${host.allowOther}"]\n`);
      await wipes();
    });

    await step("a file that was shown in part can be edited there, and not replaced", async () => {
      const shown = await agent.read("long.txt");
      const numbers = [...shown.matchAll(/line (\d+) é{20}/g)].map((match) => Number(match[1]));
      assert(numbers.length > 400 && numbers.length < 4000, shown.slice(0, 500));
      assert.deepEqual(numbers, numbers.map((_, index) => index + 1));
      assert.match(await agent.replace("long.txt", `line ${numbers.length + 1} `, "unseen "), /READ_REQUIRED/);
      assert.match(await agent.write("long.txt", "short\n"), /READ_REQUIRED/);
      await agent.replace("long.txt", "line 400 é", "seen");
      assert.equal(scratch.read("long.txt"), long.replace("line 400 é", "seen"));
    });

    await step("a file with CRLF, a BOM and no final line break is read, edited and replaced", async () => {
      scratch.write("odd é.txt", "\ufeffone\r\n\r\ntwo");
      await agent.edit("odd é.txt", "two", "TWO");
      assert.equal(scratch.read("odd é.txt"), "\ufeffone\r\n\r\nTWO");
      await agent.write("odd é.txt", "1\n2\n");
      assert.equal(scratch.read("odd é.txt"), "\ufeff1\r\n2\r\n");
    });

    const replaceB = (by) => by.write("b.txt", "blind\n");
    if (host.delegate) {
      await step("a subagent is a session of its own, without its parent's reads", async () => {
        await agent.read("b.txt");
        await agent.begin(...host.delegate);
        assert.match(await replaceB(agent.subagent), /READ_REQUIRED/);
        await cannotWritePast(agent.subagent, scratch, "theirs.txt");
        await agent.subagent.edit("sub/c.txt", "one", "1");
        assert.equal(scratch.read("sub/c.txt"), LINES.replace("one", "1"));
        assert.notEqual((await scratch.log())[0].session, "ann");
        await agent.subagent.say();
      });
    }

    if (host.compact) {
      await step("compaction drops what was read", async () => {
        await agent.read("b.txt");
        await host.compact(agent, scratch);
        assert.match(await replaceB(agent), /READ_REQUIRED/);
        assert.equal(scratch.read("b.txt"), LINES);
      });
    }

    await step("peers see its claim, which ends with it", async () => {
      await agent.onepen("claim_files", { paths: ["b.txt"] });
      assert.match(await peer.ok("sessions"), /ann[^]*b\.txt/);
      await agent.finish();
      await until("the claim is gone", async () => (await scratch.status()).claims.length === 0);
    });
  });

  test(`${host.name} writes nothing in its read-only mode`, async (t) => {
    const scratch = await Scratch.create(t, { "a.txt": LINES });
    const agent = await Agent.start(t, host, scratch, host.readOnly);
    assert.match(await agent.read("a.txt"), /seven/);
    await agent.replace("a.txt", "one", "ONE");
    await agent.write("new.txt", "x\n");
    assert.deepEqual([scratch.read("a.txt"), scratch.exists("new.txt")], [LINES, false]);
  });

  test(`onepen setup ${host.name}`, async (t) => {
    const scratch = await Scratch.create(t, { "a.txt": LINES });
    for (const [name, content] of Object.entries(host.settings)) scratch.write(name, content);
    host.trust?.(scratch);
    const before = snapshot(scratch);
    const binary = path.join(scratch.base, "it's here", "onepen");
    fs.mkdirSync(path.dirname(binary));
    fs.copyFileSync(ONEPEN, binary);
    const step = steps(t);
    let agent;

    await step("git sees no file that it changed, and doctor finds all in order", async () => {
      await scratch.ok(binary, ["setup", host.name]);
      assert.equal(await scratch.git("status", "--short"), "");
      assert.match(await scratch.ok(binary, ["doctor"], { env: host.quiet }), host.inOrder ?? /Its hook runs, and denies/);
    });

    await step("the host, started by itself, is protected", async () => {
      agent = await Agent.start(t, host, scratch, { bare: true });
      await agent.edit("a.txt", "one", "ONE");
      await agent.shell("echo made > made.txt");
      const [command, edit] = await scratch.log();
      assert.deepEqual([command.paths, edit.paths, command.session], [["made.txt"], ["a.txt"], edit.session]);
      await cannotWritePast(agent, scratch, "own.txt");
    });

    const writesNothing = async () => {
      await agent.call(...ownWrite(scratch.path("new.txt"), "x\n"));
      await agent.shell("echo x > new.txt");
      await agent.write("new.txt", "x\n");
      assert(!scratch.exists("new.txt"));
    };

    await step("with no coordinator to be had, nothing is written", async () => {
      const journal = fs.globSync(path.join(scratch.env.ONEPEN_HOME, "**/journal.db"))[0];
      // The files are replaced, not overwritten, so that no process has the damaged one open.
      for (const name of [journal, `${journal}-wal`, `${journal}-shm`]) {
        scratch.write(`${name}.new`, "damaged ".repeat(1000));
        fs.renameSync(`${name}.new`, name);
      }
      await scratch.run(ONEPEN, ["stop"]);
      await writesNothing();
      fs.rmSync(path.dirname(journal), { recursive: true });
    });

    await step("with the binary missing, or killed at its start, nothing is written", async () => {
      fs.rmSync(binary);
      await writesNothing();
      fs.writeFileSync(binary, "#!/bin/sh\nkill -9 $$\n", { mode: 0o755 });
      await writesNothing();
    });

    await step("off restores every byte", async () => {
      agent.process.kill();
      await agent.process.done;
      await scratch.git("checkout", "-q", "a.txt");
      for (const made of ["made.txt", ...(host.litter ?? [])]) fs.rmSync(scratch.path(made), { recursive: true, force: true });
      await scratch.onepen("off");
      assert.deepEqual(snapshot(scratch), before);
    });
  });
}

/** Registers the test of a host whose own edit tool writes through onepen, beside a peer that never pauses. */
export function losesNothingBesideABusyPeer(host) {
  test(`200 edits by ${host.name}'s own tool lose nothing beside a busy peer`, async (t) => {
    const numbers = Array.from({ length: 200 }, (_, n) => n);
    const file = (state, count) => numbers.map((n) => `ann ${n}: ${state}\n${n === 99 ? `bob:${" x".repeat(count)}.\n` : ""}`).join("");
    const scratch = await Scratch.create(t, { "a.txt": file("open", 0) });
    const agent = await Agent.start(t, host, scratch, { name: "ann", deadline: 10 * DEADLINE_MS });
    const peer = await Peer.join(scratch, "bob");
    await Promise.all([agent.request(), peer.ok("read", { file_path: "a.txt" })]);
    let [isDone, count] = [false, 0];
    const peersEdits = (async () => {
      for (; !isDone; count++) await peer.ok("edit", { file_path: "a.txt", old_string: `${count ? " x" : ":"}.`, new_string: `${count ? " x" : ":"} x.` });
    })();
    try {
      await agent.read("a.txt");
      for (const n of numbers) {
        const shown = await agent.replace("a.txt", `ann ${n}: open`, `ann ${n}: done`);
        assert(scratch.read("a.txt").includes(`ann ${n}: done`), shown);
      }
    } finally {
      isDone = true;
      await peersEdits;
    }
    assert.equal(scratch.read("a.txt"), file("done", count));
    const log = await scratch.log();
    assert.deepEqual([log.length, log.filter(({ kind, outcome }) => kind !== "edit" || outcome !== "applied")], [200 + count, []]);
    t.diagnostic(`the peer made ${count} edits`);
  });
}
