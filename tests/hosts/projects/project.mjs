// What the tests of real projects share.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

import { Peer } from "../lib/peer.mjs";
import { ONEPEN } from "../lib/scratch.mjs";

/** Runs an installer with the user's own settings, which say where the registry is. */
export function install(cwd, program, ...args) {
  execFileSync(program, args, { cwd, stdio: "pipe" });
}

/** Makes a virtual environment with these packages, and returns the folder of its programs. */
export function virtualEnvironment(cwd, folder, ...packages) {
  install(cwd, "python3", "-m", "venv", folder);
  const bin = path.resolve(cwd, folder, "bin");
  install(cwd, path.join(bin, "pip"), "install", "--quiet", ...packages);
  return bin;
}

/** Ann changes the word "old" in `file` to "ann", and Bob the word "calm" to "broken". */
export async function annAndBob(scratch, file) {
  const [ann, bob] = await Promise.all(["ann", "bob"].map((name) => Peer.join(scratch, name)));
  await ann.edit(file, "old", "ann");
  await bob.edit(file, "calm", "broken");
  return { ann, bob };
}

/** Runs a command that must succeed in Ann's side copy. */
export function mine(scratch, words, options) {
  return scratch.ok(ONEPEN, ["exec", "--session", "ann", "--mine", "--", ...words], options);
}

/** Every file and link below a folder, with what it holds. */
export function contents(folder) {
  const entries = fs.readdirSync(folder, { recursive: true, withFileTypes: true }).filter((it) => !it.isDirectory());
  const read = (entry, file) => (entry.isSymbolicLink() ? fs.readlinkSync(file) : fs.readFileSync(file, "base64"));
  return Object.fromEntries(entries.map((it) => [path.join(it.parentPath, it.name), it]).map(([file, it]) => [file, read(it, file)]));
}
