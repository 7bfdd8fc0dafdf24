// A lane for each session, with its changes and messages in the order in which they happened.
//
// Agents work in bursts, so the axis is not linear: every mark has room, and a long pause is short.
import { view } from "./address.js";
import { pick } from "./changes.js";
import { h, memo } from "./dom.js";
import { ask } from "./live.js";
import { clock, hue, ownerId, panel, who } from "./parts.js";
import { notLoaded } from "./refusal.js";
import { toggleSession } from "./sessions.js";
import { PAGE, listed, shownChange, unfiltered } from "./shown.js";

/** @import { View } from "./dom.js" */
/** @import { Change, Message, Now } from "./rpc.js" */
/** @typedef {{ at: number, change?: Change, message?: Message }} Item */
/** @typedef {(name: string) => number} LaneY */

/** In pixels. panels.css gives a lane's label the same height. */
const LANE = 24;
const AXIS = 24;
const MARGIN = 34;
const STEP_LEAST = 18;
const STEP_MOST = 80;
const BETWEEN_LABELS = 120;
/** The files of the shown change that each get a line through their other changes. */
const THREADS = 3;

const panelMemo = memo();

/** @param {Now} now */
export function timelinePanel({ status: { sessions } }) {
  const answer = unfiltered();
  const [changes, messages] = [answer.result?.changes, ask("listMessages", {}).result?.messages];
  if (!changes) return panel("Timeline", null, notLoaded(answer));
  const [shown, fitting] = [shownChange(), listed().result?.changes];
  // Claims count down, so the page is drawn every second. The chart is left out of that.
  return panelMemo([changes, messages, shown, fitting, location.hash, sessions.map(({ id }) => id).join(), new Date().getDate()], () => {
    const items = itemsInOrder(changes, messages ?? []);
    if (items.length === 0) return panel("Timeline", h("span.faint", {}, "Nothing has happened yet."));
    const ids = new Map([...changes.toReversed().map((change) => ({ id: change.sessionId, name: change.session })), ...sessions].map(({ id, name }) => [name, id]));
    const names = new Set(items.flatMap(({ change, message }) => (message ? [message.from, ...message.to] : (change?.session ?? []))));
    // A lane with nothing in it would only push the others out of sight.
    const lanes = [...new Set([...sessions.map(({ name }) => name).filter((name) => names.has(name)), ...names])];
    const label = (/** @type {string} */ name) => {
      const id = ownerId(ids.get(name) ?? name);
      return h("button.lane", { key: name, "aria-pressed": id === view().session, title: "Review its work", onclick: () => toggleSession(id) }, who(name));
    };
    const track = h("div.track", { tabindex: 0, role: "group", "aria-label": "Chart" }, chart(items, lanes, shown, fitting ?? []));
    return panel("Timeline", legend(), h("div.lanes.scroll", {}, h("div.labels", {}, lanes.map(label)), track));
  });
}

/**
 * @param {Change[]} changes
 * @param {Message[]} messages
 * @returns {Item[]}
 */
function itemsInOrder(changes, messages) {
  const since = changes.length < PAGE ? -Infinity : changes[changes.length - 1].at;
  const until = view().before ? changes[0]?.at : Infinity;
  const said = messages.filter(({ at }) => at >= since && at <= until).map((message) => ({ at: message.at, message }));
  return [...changes.map((change) => ({ at: change.at, change })), ...said].reverse().sort((a, b) => a.at - b.at);
}

/**
 * @param {Item[]} items
 * @param {string[]} lanes
 * @param {Change | undefined} shown
 * @param {Change[]} fitting The others are dimmed.
 */
function chart(items, lanes, shown, fitting) {
  let end = MARGIN - STEP_LEAST;
  const offsets = items.map(({ at }, index) => {
    const seconds = index > 0 ? (at - items[index - 1].at) / 1000 : 0;
    return (end += Math.min(STEP_LEAST + 8 * Math.log2(1 + seconds), STEP_MOST));
  });
  const [width, height] = [Math.round(end + MARGIN), lanes.length * LANE + AXIS];
  // In percent, so that a short history spreads over the whole panel.
  const x = (/** @type {number} */ index) => `${((100 * offsets[index]) / width).toFixed(3)}%`;
  /** @type {LaneY} */
  const y = (name) => AXIS + LANE * (lanes.indexOf(name) + 0.5);

  let last = { offset: -Infinity, text: "" };
  const ticks = items.map(({ at }, index) => {
    if (offsets[index] - last.offset < BETWEEN_LABELS || clock(at) === last.text) return null;
    last = { offset: offsets[index], text: clock(at) };
    return h("svg.tick", { x: x(index) }, h("text", { y: 15 }, last.text), h("line", { y1: AXIS - 2, y2: height }));
  });

  const thread = shown?.paths.slice(0, THREADS).map((path) => {
    const stops = items.flatMap(({ change }, index) => (change?.paths.includes(path) ? { x: x(index), y: y(change.session) } : []));
    return stops.slice(1).map((to, index) => h("line.thread", { x1: stops[index].x, y1: stops[index].y, x2: to.x, y2: to.y }));
  });

  const bright = new Set(fitting.map(({ seq }) => seq));
  const marks = items.map(({ change, message }, index) => {
    if (!change) return message && arrow(message, x(index), y);
    const classes = [change.seq === shown?.seq && "picked", !bright.has(change.seq) && "dim"].filter(Boolean).join(" ");
    const title = h("title", {}, `${change.session}: ${change.kind} ${change.paths.slice(0, 3).join(", ")} (${clock(change.at)})`);
    const place = { key: change.seq, class: classes, x: x(index), y: y(change.session), ...hue(change.session) };
    return h("svg.mark", { ...place, onclick: () => pick(change) }, title, h("circle.halo", { r: 10 }), shape(change.outcome));
  });

  const rails = lanes.map((name) => h("line.rail", { key: name, x2: "100%", y1: y(name), y2: y(name), ...hue(name) }));
  const described = { role: "img", "aria-label": "The changes and messages that are listed below, by session and time" };
  return h("svg.chart", { width, height, ...described }, h("g", {}, ticks), h("g", {}, rails), h("g", {}, thread), h("g", {}, marks));
}

/** @param {Change["outcome"]} outcome */
function shape(outcome) {
  if (outcome === "applied") return h("circle.applied", { r: 5.5 });
  return outcome === "rejected" ? h("path.rejected", { d: "M-4-4 4 4M4-4-4 4" }) : h("path.unknown", { d: "M0-7 7 0 0 7-7 0z" });
}

/**
 * @param {Message} message
 * @param {string} x
 * @param {LaneY} y
 */
function arrow({ id, from, to, text }, x, y) {
  const shafts = to.map((name) => {
    const way = Math.sign(y(name) - y(from));
    return h("path", { d: `M0 ${y(from)}V${y(name) - 2 * way}m-3.5 ${-5 * way}l3.5 ${5 * way}l3.5 ${-5 * way}` });
  });
  const title = h("title", {}, `${from} to ${to.join(", ")}: ${text.slice(0, 200)}`);
  return h("svg.arrow", { key: `message ${id}`, x, ...hue(from) }, title, shafts, h("circle", { cy: y(from), r: 2.5 }));
}

function legend() {
  /** @type {[string, View][]} */
  const entries = [
    ["applied", shape("applied")],
    ["rejected", shape("rejected")],
    ["message", h("g.arrow", {}, h("path", { d: "M0-6V6m-3.5-5L0 6l3.5-5" }))],
    ["same file", h("line.thread", { x1: -8, x2: 8 })],
  ];
  return h("ul.legend", { "aria-hidden": true }, entries.map(([word, mark]) => h("li", {}, h("svg", { viewBox: "-8 -8 16 16" }, mark), word)));
}
