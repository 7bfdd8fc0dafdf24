// Written by `onepen setup`, and removed by `onepen off`.
// It asks the binary for its own plugin at each start, so an upgrade needs no second set-up.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const bin = "ONEPEN_BINARY";

/**
 * The host's plugin and its settings. If the binary does not run, `check` throws for a folder in a
 * project that is set up, and other projects go on as they did.
 * @param {string} host
 * @returns {Promise<{ plugin: any, config: object, check?: undefined } | { plugin?: undefined, config?: undefined, check(folder: string): void }>}
 */
export async function load(host) {
  const config = { bin, host, setUp: true };
  try {
    const entry = execFileSync(bin, ["bridge", "--host", host, "--unpack"], { encoding: "utf8", windowsHide: true });
    return { plugin: await import(pathToFileURL(entry.trimEnd()).href), config };
  } catch (cause) {
    const remedy = `Install onepen, and run \`onepen setup ${host}\` again.`;
    return {
      check(folder) {
        const mark = markOf(folder);
        if (mark) throw new Error(`onepen is set up here, but ${bin} does not run. ${remedy} To work without it, delete ${mark}.`, { cause });
      },
    };
  }
}

/** The file beside this one that marks the project around `folder` as set up. @param {string} folder */
function markOf(folder) {
  const marks = path.dirname(fileURLToPath(import.meta.url));
  const inside = path.toNamespacedPath(fs.realpathSync.native(folder)) + path.sep;
  const files = fs.readdirSync(marks).filter((name) => name.startsWith("project-"));
  return files.map((name) => path.join(marks, name)).find((mark) => {
    const root = fs.readFileSync(mark, "utf8").split(/\r?\n/)[1];
    return inside.startsWith(path.toNamespacedPath(root) + path.sep);
  });
}
