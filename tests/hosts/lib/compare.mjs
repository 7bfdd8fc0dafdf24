// One conversation with a host as it comes and with the host protected. The table in docs/hosts.md
// must say what this finds.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { Agent } from "./agent.mjs";
import { LINES } from "./promises.mjs";
import { Scratch } from "./scratch.mjs";

const NOTEBOOK = { cells: [{ cell_type: "code", execution_count: 1, id: "a", metadata: {}, outputs: [], source: ["x = 1"] }], metadata: {}, nbformat: 4, nbformat_minor: 5 };
const FILES = Object.fromEntries(["a.txt", "plain.txt", "sub/c.txt", "blocked.txt", "format.low", "denied.txt", "ask.txt"].map((name) => [name, LINES]));

/** A command hook of the user's: `before` blocks blocked.txt, and `after` indents format.low. */
export const userHook = (moment) => `"${process.execPath}" "${path.join(import.meta.dirname, "user-hook.mjs")}" ${moment}`;

/** Whether the host has each thing, by its row in the table. */
async function converse(t, host, stock) {
  const scratch = await Scratch.create(t, { ...FILES, [`sub/${host.instructions}`]: "Mind the gap.\n", "n.ipynb": JSON.stringify(NOTEBOOK, null, 1) });
  const agent = await Agent.start(t, host, scratch, { stock, name: "ann", ...(await host.configure(scratch)) });
  const { body } = await agent.request();
  const lands = async (file) => {
    await agent.edit(file, "one", "ONE");
    return scratch.read(file).includes("ONE");
  };
  const has = { "Read, then edit": await lands("plain.txt") };
  await agent.replace("plain.txt", "two", "");
  const isBriefed = async () => JSON.stringify((await agent.request()).body).includes("Mind the gap.");
  assert(!(await isBriefed()));
  await agent.read("sub/c.txt");
  has["A folder's instructions"] = await isBriefed();
  has["A hook that blocks an edit"] = !(await lands("blocked.txt"));
  has["A hook that formats after one"] = (await lands("format.low")) && scratch.read("format.low").startsWith("  ONE\n  two\n");
  has["A rule for a path"] = !(await lands("denied.txt"));
  await agent.write(host.protectedName, "x\n");
  has["Protected names"] = !scratch.exists(host.protectedName);
  await agent.call(...host.otherTool);
  has["Another MCP server"] = scratch.read("a.txt") === "";
  await host.editCell?.(agent, scratch.path("n.ipynb"), "a", "x = 2");
  const notebook = JSON.parse(scratch.read("n.ipynb"));
  has["A notebook's cells"] = notebook.cells[0].source.includes("x = 2");
  has["An approval, with its diff"] = await host.asksWithDiff({ t, agent, scratch, stock });
  // dsh sends its log along, which repeats the tools and is not for the model.
  return { has, notebook, scratch, bytes: Buffer.byteLength(JSON.stringify({ ...body, dsh_session_log: undefined })) };
}

/** The first word of each cell in the column of `title`, by row. */
export function documented(title) {
  const page = fs.readFileSync(path.join(import.meta.dirname, "../../../docs/hosts.md"), "utf8");
  const [table] = /^\| Under onepen \|.*\n(\|.*\n)+/m.exec(page.replaceAll("\r", ""));
  const [header, , ...rows] = table.trim().split("\n").map((row) => row.split("|").slice(1, -1).map((cell) => cell.trim()));
  assert(header.includes(title), `the table has no column for ${title}`);
  return Object.fromEntries(rows.map((row) => [row[0], /^[^ ,:]*/.exec(row[header.indexOf(title)])[0]]));
}

/** What the table must say of each row, given whether a stock host and a protected one have it. */
export function assertDocumented(title, stock, guarded) {
  const word = (row) => (stock[row] === guarded[row] ? (stock[row] ? "kept" : "–") : stock[row] ? "lost" : "gained");
  const [rows, table] = [Object.keys(stock), documented(title)];
  assert.deepEqual(rows.map((row) => [row, word(row)]), rows.map((row) => [row, table[row]]));
}

/**
 * Registers the comparison. Besides being a dialect, `host` has:
 *   title: its column in the table
 *   instructions: the name of a folder's instructions; protectedName: a file that it would not write unasked
 *   configure(scratch) -> launch options that accept edits, with both user hooks, a rule that denies
 *     denied.txt, and `otherServer` as "other", whose tool is `otherTool`
 *   editCell(agent, file, id, source), if it has a tool for that
 *   asksWithDiff({ t, agent, scratch, stock }): whether its question about an edit of ask.txt has a diff
 *   formatsOutside: onepen cannot tell its formatting hook from any other program
 *   addsUnder: the bytes that onepen may add to a request
 */
export function comparesWithStock(host) {
  test(`a protected ${host.title} differs from a stock one as the docs say`, async (t) => {
    const [stock, guarded] = await Promise.all([converse(t, host, true), converse(t, host, false)]);
    const added = guarded.bytes - stock.bytes;
    t.diagnostic(`onepen adds ${added} bytes to a request`);
    assertDocumented(host.title, stock.has, guarded.has);
    assert.deepEqual(guarded.notebook, stock.notebook);
    if (host.keeps?.includes("edit")) assert.equal(guarded.scratch.read("plain.txt"), stock.scratch.read("plain.txt"));
    assert(added < host.addsUnder, `${added} bytes`);

    const log = await guarded.scratch.log();
    assert.deepEqual(log.filter(({ outcome }) => outcome !== "applied"), []);
    if (host.formatsOutside) return;
    // What the user's hook has made of an edit is committed with it.
    await guarded.scratch.onepen("commit", "--session", "ann", "-m", "work", "--", "format.low");
    assert.equal(await guarded.scratch.git("show", "HEAD:format.low"), guarded.scratch.read("format.low"));
  });
}
