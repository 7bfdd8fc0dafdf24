// What the page is looking at. It is kept in the address alone, so reload, Back and a copied link work.
import { set } from "./state.js";

/**
 * @typedef {object} View
 * @property {string} [session] The id of the session to which the page is narrowed.
 * @property {string} [file] The path to which it is narrowed.
 * @property {string} [search]
 * @property {string} [before] The list starts below this `seq`.
 * @property {string} [change] The id of the picked change.
 * @property {string} [by] The id of that change's session, within which its id is unique.
 */

/** @returns {View} */
export function view() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/**
 * @param {View} wanted
 * @param {"push" | "replace"} how A small step, such as a typed letter, replaces the entry that Back returns from.
 */
export function go(wanted, how = "push") {
  const parts = new URLSearchParams(Object.entries(wanted).filter(([, value]) => value)).toString();
  if (parts !== location.hash.slice(1)) history[`${how}State`](null, "", parts ? `#${parts}` : location.pathname);
  set();
}
