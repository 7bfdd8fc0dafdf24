// Giving work to another session, or taking it.
import { act, closeDialog, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { PERSON, isPerson, who } from "./parts.js";
import { OUTDATED, Refusal, newId } from "./rpc.js";
import { everybody, nameOf } from "./shown.js";
import { set } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { Change } from "./rpc.js" */
/** @import { FileChoice } from "./work.js" */

/** @param {FileChoice} choice */
export function askToGiveWork(choice) {
  const name = nameOf(choice.session);
  ask(["Give away the work of ", who(name)], choice, async () => {
    if (await choice.isOutdated()) throw new Refusal({ code: OUTDATED, message: `Nothing was given away. The work of ${name} has changed since you looked at it.` });
    return { from: choice.session, paths: choice.paths() };
  });
}

/** @param {Change} change */
export function askToGiveChange(change) {
  ask(["Whose is change ", h("code", {}, change.id), "?"], undefined, async () => ({ changes: [change.id] }));
}

/**
 * @param {Child} title
 * @param {FileChoice | undefined} choice
 * @param {() => Promise<{ from?: string, changes?: string[], paths?: string[] }>} check Says what to give.
 */
function ask(title, choice, check) {
  const agents = everybody().filter(({ id }) => !isPerson(id));
  const takers = choice && isPerson(choice.session) ? agents : [{ id: PERSON, name: PERSON }, ...agents];
  let to = (takers.find(({ id }) => id !== choice?.session) ?? takers[0])?.id;
  const choose = (/** @type {{ target: HTMLSelectElement }} */ event) => {
    to = event.target.value;
    set();
  };
  const give = () =>
    act(async (send) => {
      const what = await check();
      await send("adopt", { id: newId(), session: to, ...what });
      return to === PERSON ? "It is yours now." : `It is the work of ${nameOf(to)} now.`;
    });
  const options = takers.map(({ id, name }) => h("option", { key: id, value: id }, id === PERSON ? "You" : name));
  openDialog({
    title,
    body: () => [
      h("p", {}, "No file changes. The work becomes the new owner's for certain, to commit or to undo."),
      takers.length > 0 ? h("label.field", {}, "New owner", h("select", { "data-focus": true, value: to, onchange: choose }, options)) : h("p", {}, "No session is here to take it."),
      choice?.view(),
    ],
    actions: () => h("button.primary", { disabled: !to || choice?.chosen().length === 0, onclick: give }, to === PERSON ? "Take it" : "Give it"),
    remedy: ({ code }) => code === OUTDATED && h("button", { onclick: closeDialog }, "Look at it again"),
  });
}
