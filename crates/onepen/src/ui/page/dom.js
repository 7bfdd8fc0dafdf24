// Describes elements as plain values, and brings the document in line with them.
//
// An element that stays is kept, and with it focus, scroll position and selected text. Strings
// only ever become text nodes or attribute values.

/**
 * @typedef {string | number | boolean | null | undefined | ((event: any) => unknown)} Value
 * @typedef {Record<string, Value>} Props `key` tells siblings apart, and `on…` are handlers.
 * @typedef {{ tag: string, props: Props, children: (View | string)[] }} View
 * @typedef {View | string | false | null | undefined | Child[]} Child
 */

const SVG = "http://www.w3.org/2000/svg";
/** Control characters but tab and line feed, and the marks that reorder or break a line. */
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** @type {WeakMap<Node, View>} */
const drawn = new WeakMap();

/**
 * @param {string} selector A tag, then any classes, as in `span.name.faint`.
 * @param {Props} [props]
 * @param {Child[]} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children: flatten(children) };
}

/**
 * @param {Child[]} children
 * @returns {(View | string)[]}
 */
function flatten(children) {
  return children.flatMap((child) => (Array.isArray(child) ? flatten(child) : child || []));
}

/**
 * Shows as an escape what would otherwise hide or reorder the text around it.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(UNPRINTABLE, (c) => (c === "\r" ? "\\r" : `\\u{${c.charCodeAt(0).toString(16)}}`));
}

/**
 * Makes `children` the content of `parent`.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function render(parent, children) {
  const wanted = flatten(children);
  const spare = Map.groupBy([...parent.childNodes], (node) => slot(drawn.get(node) ?? node.nodeName));
  for (const nodes of spare.values()) nodes.reverse();
  const nodes = wanted.map((child) => {
    const isText = typeof child === "string";
    const node = spare.get(slot(isText ? "#text" : child))?.pop();
    if (!isText) return update(/** @type {Element} */ (node ?? create(parent, child.tag)), child);
    const text = node ?? new Text();
    if (text.nodeValue !== printable(child)) text.nodeValue = printable(child);
    return text;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Only an element of the same slot is used again.
 * @param {View | string} view
 */
function slot(view) {
  return typeof view === "string" ? view : `${view.tag} ${view.props.key ?? String(view.props.class).split(" ")[0]}`;
}

/**
 * @param {Element} parent
 * @param {string} tag
 */
function create(parent, tag) {
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

/**
 * @param {Element} element
 * @param {View} view
 */
function update(element, view) {
  const before = drawn.get(element);
  if (before === view) return element;
  drawn.set(element, view);
  render(element, view.children);
  for (const name of Object.keys({ ...before?.props, ...view.props })) {
    const value = view.props[name];
    if (name === "key" || value === before?.props[name]) continue;
    if (name.startsWith("on") || name === "value" || name === "checked") Reflect.set(element, name, value ?? null);
    else if (value == null || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
    else element.setAttribute(name, printable(String(value)));
  }
  return element;
}

/**
 * For a large view that seldom changes. It is built, and drawn, only when one of `inputs` has.
 * @returns {(inputs: unknown[], build: () => View) => View}
 */
export function memo() {
  /** @type {{ inputs: unknown[], view: View } | undefined} */
  let last;
  return (inputs, build) => {
    if (!last?.inputs.every((input, index) => input === inputs[index])) last = { inputs, view: build() };
    return last.view;
  };
}

/**
 * Scrolls a box until an element in it shows. `scrollIntoView` would move a narrow page as well.
 * @param {string} wanted
 * @param {string} around
 */
export function reveal(wanted, around) {
  const [element, box] = [find(wanted), find(around)];
  if (!element || !box) return;
  const [inner, outer] = [element.getBoundingClientRect(), box.getBoundingClientRect()];
  const beyond = (/** @type {number} */ start, /** @type {number} */ end) => Math.min(start, 0) || Math.max(end, 0);
  box.scrollBy(beyond(inner.left - outer.left, inner.right - outer.right), beyond(inner.top - outer.top, inner.bottom - outer.bottom));
}

/**
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export function find(selector) {
  return document.querySelector(selector);
}
