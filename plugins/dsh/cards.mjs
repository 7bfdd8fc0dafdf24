// Draws onepen's replies with dsh's own read and diff cards.

/** @import { Definition, Reply } from "./types.js" */
/** @import { Stock } from "./tools.mjs" */

/**
 * What the conversation stores for a reply's card.
 * @param {Stock} stock @param {any} args @param {Reply} reply
 */
export function cardData(stock, args, { read, changed = [] }) {
  if (read) {
    const texts = read.text === "" ? [] : read.text.replace(/\r?\n$/, "").split(/\r?\n/);
    const lines = texts.map((text, index) => ({ number: read.firstLine + index, text }));
    return stock.read.output.presentationMeta(args, { ...read, offset: read.firstLine, lines });
  }
  const diffs = changed.flatMap(({ path, before, after }) => {
    const [file_path, texts] = [args.file_path ?? path, { before: before ?? "", after: after ?? "" }];
    return stock.edit.output.presentationMeta({ file_path }, texts).diffs;
  });
  return { diffs };
}

/**
 * @param {Stock} stock @param {string} name
 * @returns {Pick<Definition, "presentCall" | "presentResult">}
 */
export function cards(stock, name) {
  if (name === "write" || name === "edit") {
    return { presentCall: stock[name].presentCall, presentResult: stock[name].presentResult };
  }
  if (name !== "read") {
    return {
      presentResult: (_args, { isError, meta }) =>
        isError || !meta?.diffs?.length ? undefined : { card: "diff", title: name, diffs: meta.diffs },
    };
  }
  return {
    presentCall: stock.read.presentCall,
    presentResult(args, result) {
      // dsh draws the card only for text in its own envelope.
      const text = `<path></path>\n<type>file</type>\n<content>\n${result.content[0]?.text}\n</content>`;
      const enveloped = { ...result, content: [{ type: "text", text }] };
      return stock.read.presentResult?.(args, result) ?? stock.read.presentResult?.(args, enveloped);
    },
  };
}
