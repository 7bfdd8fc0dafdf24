// An edit that pi has worked out, as edits of onepen's.

/** @typedef {{ old_string: string, new_string: string }} Edit */

/**
 * The edits that make `after` of `before`. They are the model's own, unless pi has matched one
 * loosely, or one's new text would get in another's way: pi matches all against the original.
 * @param {string} before @param {string} after @param {{ oldText: string, newText: string }[]} given
 * @returns {Edit[]}
 */
export function exactEdits(before, after, given) {
  const [from, to] = [plain(before), plain(after)];
  const edits = given.map(({ oldText, newText }) => ({ old_string: plain(oldText), new_string: plain(newText) }));
  let text = from;
  for (const { old_string, new_string } of edits) {
    if (!isOnceIn(text, old_string)) return [changedLines(from, to)];
    text = text.replace(old_string, () => new_string);
  }
  return text === to ? edits : [changedLines(from, to)];
}

/** From the first changed line to the last, with enough around them to match once. @param {string} from @param {string} to @returns {Edit} */
function changedLines(from, to) {
  const [old, made] = [from, to].map((text) => text.split(/(?<=\n)/));
  const shortest = Math.min(old.length, made.length);
  let [head, tail] = [0, 0];
  while (head < shortest && old[head] === made[head]) head++;
  while (head + tail < shortest && old.at(-1 - tail) === made.at(-1 - tail)) tail++;
  for (let margin = 0; ; margin = 2 * margin + 1) {
    const [start, end] = [Math.max(0, head - margin), Math.max(0, tail - margin)];
    const [old_string, new_string] = [old, made].map((lines) => lines.slice(start, lines.length - end).join(""));
    if (start + end === 0 || isOnceIn(from, old_string)) return { old_string, new_string };
  }
}

/** @param {string} text @param {string} part */
function isOnceIn(text, part) {
  return text.includes(part) && text.indexOf(part) === text.lastIndexOf(part);
}

/** onepen keeps a file's BOM and line endings by itself. @param {string} text */
function plain(text) {
  return text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n");
}
