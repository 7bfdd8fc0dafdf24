// Tells dsh's own tools from others of the same name, by the package whose code registers them.
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { getCallSites } from "node:util";

const PLUGIN = new URL(".", import.meta.url).href;
const PREFIX = "@deepseek-ai/dsh-";

/**
 * The dsh package, such as `tool-fs`, that called into the plugin; empty for any other caller. The
 * stack is the only witness, as a tool that is registered for one agent carries no plugin's context.
 */
export function callingPackage() {
  for (const { scriptName } of getCallSites()) {
    if (scriptName.startsWith(PLUGIN)) continue;
    const name = packageAround(scriptName.startsWith("file:") ? fileURLToPath(scriptName) : scriptName);
    if (name !== "@deepseek-ai/cordis") return name.startsWith(PREFIX) ? name.slice(PREFIX.length) : "";
  }
  return "";
}

/**
 * Node's own search for a package does not see into the single-file build of dsh.
 * @param {string} file @returns {string}
 */
function packageAround(file) {
  const folder = path.dirname(file);
  if (folder === file || !path.isAbsolute(file)) return "";
  const manifest = path.join(folder, "package.json");
  if (!fs.existsSync(manifest)) return packageAround(folder);
  return JSON.parse(fs.readFileSync(manifest, "utf8").trim()).name ?? "";
}
