// Written by `onepen setup dsh`, and removed by `onepen setup dsh --remove`.
// It asks the binary for its own plugin at each start, so an upgrade needs no second set-up.
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";

const bin = "ONEPEN_BINARY";

export const name = "onepen";
export const inject = ["loader"];

/** @param {unknown} ctx */
export async function apply(ctx) {
  let plugin;
  try {
    plugin = execFileSync(bin, ["bridge", "--unpack"], { encoding: "utf8", windowsHide: true }).trimEnd();
  } catch (error) {
    const remedy = "Install onepen and run `onepen setup dsh` again, or take its rows out of cordis.patch.yml in dsh's home folder.";
    throw new Error(`onepen is set up for dsh, but ${bin} does not run. ${remedy}`, { cause: error });
  }
  await (await import(pathToFileURL(plugin).href)).apply(ctx, { bin, setUp: true });
}
