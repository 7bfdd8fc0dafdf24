// A hook of the user's own, in the form that Claude Code, Codex and Gemini CLI share. With a file
// for its argument, it is that file's formatter.
import fs from "node:fs";

const [moment] = process.argv.slice(2);
const format = (file) => fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(/^(?=\S)/gm, "  "));
const names = (file) => JSON.stringify(JSON.parse(fs.readFileSync(0, "utf8")).tool_input).includes(file);

if (moment === "before") {
  if (names("blocked.txt")) {
    console.error("Not that file.");
    process.exit(2);
  }
} else if (moment !== "after") {
  format(moment);
} else if (names("format.low")) {
  format("format.low");
}
