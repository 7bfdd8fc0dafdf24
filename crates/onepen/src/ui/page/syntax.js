// Finds the comments, strings, numbers and keywords of one line.
//
// A hunk may start inside a string or a comment, so each line is read alone. A wrong guess then ends with its line.

/** @typedef {{ start: number, end: number, kind: string }} Token */

const SLASHES = String.raw`//.*|/\*.*?(?:\*/|$)|^\s*\*(?:/|\s.*|$)`;
const HASH = String.raw`(?<!\S)#.*`;
const DOUBLE = String.raw`"(?:\\.|[^"\\])*"`;
const QUOTES = String.raw`${DOUBLE}|(?<!\w\w)'(?:\\.|[^'\\])*'|\x60[^\x60]*\x60`;
/** Where a lone `'` starts a lifetime. */
const CHARACTER = String.raw`${DOUBLE}|'(?:\\[^']*|[^'\\])'`;
const NUMBER = String.raw`\b(?:0[xX][\da-fA-F_]+|\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?)`;
const COMMON = "break continue else false for if return true while";

/** @type {[endings: string, comment: string, string: string, keywords: string][]} */
const LANGUAGES = [
  ["js jsx mjs cjs ts tsx mts cts vue svelte", SLASHES, QUOTES, `${COMMON} as async await case catch class const default delete do enum export extends finally from function implements import in instanceof interface let new null of static super switch this throw try type typeof undefined var void yield`],
  ["rs", SLASHES, CHARACTER, `${COMMON} as async await const crate dyn enum fn impl in let loop match mod move mut pub ref self Self static struct super trait type unsafe use where`],
  ["go", SLASHES, QUOTES, `${COMMON} case chan const default defer func go import interface map nil package range select struct switch type var`],
  ["c h cc cpp cxx hpp cs java kt kts scala swift dart php m zig", SLASHES, QUOTES, `${COMMON} abstract auto bool case catch char class const default do double enum extends final float fun func function import include int interface let long namespace new null nullptr override package private protected public static struct switch template this throw try typedef unsigned using val var void`],
  ["py pyi", HASH, QUOTES, `${COMMON} and as assert async await class def del elif except False finally from import in is lambda None not or pass raise True try with yield`],
  ["rb ex exs pl", HASH, QUOTES, `${COMMON} and begin case class def defmodule do elsif end ensure module my nil not or require rescue self sub then unless use when yield`],
  ["sh bash zsh ps1 dockerfile makefile mk", HASH, QUOTES, `${COMMON} case do done elif esac export fi function in local then until`],
  ["toml yaml yml ini cfg tf", HASH, QUOTES, "false null true"],
  ["json jsonc ipynb", SLASHES, DOUBLE, "false null true"],
  ["css scss less", String.raw`/\*.*?(?:\*/|$)`, QUOTES, "important import media"],
  ["sql", "--.*", QUOTES, "AND AS BY CREATE DELETE FROM GROUP INDEX INSERT INTO JOIN KEY LIMIT NOT NULL ON OR ORDER PRIMARY SELECT SET TABLE UPDATE VALUES WHERE"],
  ["html xml svg", "<!--.*?(?:-->|$)", DOUBLE, String.raw`(?<=</?)[\w:-]+`],
];

const PATTERNS = new Map(
  LANGUAGES.flatMap(([endings, comment, string, keywords]) => {
    const pattern = new RegExp(`(?<comment>${comment})|(?<string>${string})|(?<number>${NUMBER})|(?<keyword>(?<![.\\w])(?:${keywords.replaceAll(" ", "|")})\\b)`, "g");
    return endings.split(" ").map((ending) => [ending, pattern]);
  }),
);

/**
 * @param {string} path Its ending names the language.
 * @param {string} line
 * @returns {Token[]}
 */
export function tokens(path, line) {
  const pattern = PATTERNS.get(path.toLowerCase().split(/[./]/).at(-1) ?? "");
  return [...(pattern ? line.matchAll(pattern) : [])].map(({ index, 0: text, groups = {} }) => {
    return { start: index, end: index + text.length, kind: Object.keys(groups).find((kind) => groups[kind]) ?? "" };
  });
}
