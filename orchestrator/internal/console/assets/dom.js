// Builds the page. Every string passes through here and becomes text: most are a
// candidate's or a model's, and nothing in the console parses one as HTML or as an address.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | boolean | undefined>} Attributes */

// Controls, bidirectional marks and all else that has no shape, but for the tab and the
// two selectors that emoji need.
const HIDDEN = /((?:(?![\t\ufe0e\ufe0f])[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])+)/u;

/** @param {string} char */
function escaped(char) {
  const code = (char.codePointAt(0) ?? 0).toString(16);
  return { "\n": "\\n", "\r": "\\r" }[char] ?? `\\u{${code}}`;
}

/**
 * Returns nodes in which each hidden character is spelled out and marked.
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function nodes(child) {
  if (!child) return [];
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (typeof child !== "string") return [child];
  return child.split(HIDDEN).map((part, index) => (index % 2 ? el("span", "escape", Array.from(part, escaped).join("")) : part));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class.
 * @param {Child[]} children
 */
export function el(tag, attributes = "", ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (value) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const node of nodes(children)) element.append(node);
}

/**
 * Makes the only kind of link that there is: to a page of the console.
 * @param {string[]} path
 * @param {Child} label
 * @param {URLSearchParams} [query]
 */
export function link(path, label, query) {
  return el("a", { href: address(path, query) }, label);
}

/**
 * @param {string[]} path
 * @param {URLSearchParams} [query]
 */
export function address(path, query) {
  const search = query?.toString();
  return `#/${path.map(encodeURIComponent).join("/")}${search ? `?${search}` : ""}`;
}

/**
 * @param {Child} label
 * @param {() => void} onClick
 * @param {string} [className]
 */
export function button(label, onClick, className) {
  const element = el("button", { type: "button", class: className }, label);
  element.addEventListener("click", onClick);
  return element;
}

/**
 * Makes a form that the browser never sends itself, and that ignores a second press while it works.
 * @param {string} className
 * @param {() => Promise<void>} onSubmit
 * @param {Child[]} children
 */
export function form(className, onSubmit, ...children) {
  const element = el("form", className, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    onSubmit().finally(() => (element.ariaBusy = "false"));
  });
  return element;
}

/**
 * Puts the keyboard on an element that is no control.
 * @param {HTMLElement | null | undefined} element
 */
export function focus(element) {
  if (!element) return;
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus();
}

/** @param {string} id Of an element in index.html. */
export const fixed = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Tells a screen reader of a change, and leaves the focus where it is.
 * @param {string} text
 */
export const announce = (text) => fill(fixed("announcer"), text);
