// What the dialogs on a session's work share: the choice of files, and the check that they are as reviewed.
import { h } from "./dom.js";
import { namesOf } from "./files.js";
import { count, counts, path, uncertainBadge, who } from "./parts.js";
import { call } from "./rpc.js";
import { nameOf, review } from "./shown.js";
import { set, state } from "./state.js";

/** @import { FileDiff } from "./rpc.js" */

/**
 * What a diff removes and adds, in a form to compare.
 * @param {FileDiff[]} files
 */
export function effects(files) {
  return files.map(({ digest }) => digest).join();
}

/**
 * Warns of the writes that an action on a session's work cannot take.
 * @param {string} session
 */
export function runningNote(session) {
  const name = nameOf(session);
  const running = state.now?.commands.filter((command) => command.session === name) ?? [];
  return running.map(({ id, label }) => h("p.refusal", { key: id }, who(name), " is still running ", h("code", {}, label), ". What that writes may not be on record yet, and is then left as it is."));
}

/**
 * Names the work that a session has in submodules and other work trees inside this one.
 * @param {string} session
 */
export function nestedNotes(session) {
  const { work = [], nested = [] } = review().result ?? {};
  const files = work.find(({ sessionId }) => sessionId === session)?.files ?? [];
  return nested.flatMap((place) => {
    const there = files.filter((file) => file.path.startsWith(`${place}/`)).length;
    return there > 0 ? h("p.refusal", { key: place }, `It has work in ${count(there, "file")} of `, path(place), ". That is a work tree of its own, with its own page and its own commits.") : [];
  });
}

/** A session's files, of which a person ticks some. Uncertain work is taken only if they tick it. */
export class FileChoice {
  /** @type {Map<string, boolean>} */
  #ticked = new Map();

  /**
   * @param {string} session
   * @param {FileDiff[]} files As the person has reviewed them.
   * @param {string} [only] The path to which the review was narrowed.
   */
  constructor(session, files, only) {
    this.session = session;
    this.files = files;
    this.only = only;
  }

  chosen() {
    return this.files.filter((file) => this.#ticked.get(file.path) ?? !file.uncertain);
  }

  /** The chosen paths. None stands for all. */
  paths() {
    const chosen = this.chosen();
    return chosen.length === this.files.length && !this.only ? [] : chosen.flatMap(namesOf);
  }

  hasUncertain() {
    return this.chosen().some((file) => file.uncertain);
  }

  /** Whether the agent has changed the chosen work since it was reviewed. */
  async isOutdated() {
    const { files } = await call("showDiff", { sessions: [this.session], paths: this.only ? [this.only] : [], uncertain: true });
    const [chosen, paths] = [this.chosen(), new Set(this.paths())];
    return effects(paths.size > 0 ? files.filter((file) => paths.has(file.path)) : files) !== effects(chosen);
  }

  view() {
    const chosen = new Set(this.chosen());
    const row = (/** @type {FileDiff} */ file) => {
      const tick = (/** @type {{ target: HTMLInputElement }} */ event) => {
        this.#ticked.set(file.path, event.target.checked);
        set();
      };
      return h("label", { key: file.path }, h("input", { type: "checkbox", checked: chosen.has(file), onchange: tick }), path(file.path), file.uncertain && uncertainBadge(), counts(file));
    };
    return h("div.choice", { role: "group", "aria-label": "Files" }, this.files.map(row));
  }
}
