// Written by onepen, which also removes it.
//
// OpenCode formats a file inside its own writers, where no plugin can call it. It does say which
// formatters are on, so they are run here, each as a command of the session's.
import { execFile } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

import { ONEPEN } from "./server.js";

/** The words before the file's name, for the formatters that OpenCode knows without a `command`. */
const BUILT_IN = new Map(
  `air format, biome format --write, clang-format -i, cljfmt fix --quiet, dart format, dfmt -i, gleam format,
  gofmt -w, htmlbeautifier, ktlint -F, latexindent -w -s, mix format, nixfmt, ocamlformat -i, ormolu -i, oxfmt,
  pint, prettier --write, rubocop --autocorrect, ruff format, rustfmt, shfmt -w, standardrb --fix, terraform fmt,
  uv format --, zig fmt`
    .split(/,\s+/)
    .map((line) => [line.split(" ")[0], [...line.split(" "), "$FILE"]]),
);

/**
 * Where a project, or OpenCode itself, installs formatters.
 * @param {string} directory
 */
function programFolders(directory) {
  const folders = [path.join(directory, "vendor", "bin")];
  for (let at = directory; at !== path.dirname(at); at = path.dirname(at)) folders.push(path.join(at, "node_modules", ".bin"));
  const cache = path.join(process.env.XDG_CACHE_HOME || path.join(os.homedir(), ".cache"), "opencode");
  const fetched = ["prettier", "oxfmt", "@biomejs/biome"].map((name) => path.join(cache, "packages", name, "node_modules", ".bin"));
  return [...folders, ...fetched, path.join(cache, "bin")].filter((folder) => fs.existsSync(folder));
}

/**
 * Returns what the model must know. As in OpenCode, a formatter that fails is passed over.
 * @param {{ client: any, directory: string, config: any }} host
 * @param {import("./server.js").Caller} caller
 * @param {string} file
 * @returns {Promise<string[]>}
 */
export async function format({ client, directory, config }, caller, file) {
  if (!config.formatter) return [];
  const notes = [];
  for (const { name, extensions, enabled } of (await client.formatter.status()).data) {
    if (!enabled || !extensions.includes(path.extname(file))) continue;
    const { command = BUILT_IN.get(name), environment } = config.formatter[name] ?? {};
    if (!command) {
      notes.push(`[onepen] The formatter ${name} did not run. The user can give it a \`command\` in OpenCode's settings.`);
      continue;
    }
    const who = ["--host=opencode", `--session-id=${caller.id}`, ...(caller.parent ? [`--parent=${caller.parent}`] : [])];
    const words = command.map((/** @type {string} */ word) => word.replace("$FILE", () => file));
    const PATH = [...programFolders(directory), process.env.PATH].join(path.delimiter);
    const env = { ...process.env, ONEPEN_SESSION: "", PATH, ...environment };
    /** @type {string} */
    const said = await new Promise((resolve) => {
      const options = { cwd: directory, env, maxBuffer: Infinity, windowsHide: true };
      execFile(ONEPEN, ["exec", ...who, "--", ...words], options, (_error, _out, stderr) => resolve(stderr)).stdin?.end();
    });
    notes.push(...said.split("\n").filter((line) => line.startsWith("onepen: ")));
  }
  return notes;
}
