// The pieces that several pages share.

import { Refusal } from "./api.js";
import { button, el, focus } from "./dom.js";
import { number } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @typedef {"good" | "warn" | "bad" | "busy" | "plain"} Tone */

/** @type {Record<Exclude<Tone, "plain">, string[]>} */
const TONES = {
  good: ["approve", "PASS", "allowed", "answered", "keep", "passed", "fixed"],
  warn: ["revise", "incomplete", "VACUOUS", "GAP", "major", "unseen", "unfinished", "truncated"],
  bad: ["reject", "failed", "FAIL", "denied", "refused", "blocker", "discard", "conflict"],
  busy: ["running", "checked", "minor"],
};

/** @param {string} word */
export const toneOf = (word) =>
  /** @type {Tone} */ (Object.entries(TONES).find(([, words]) => words.includes(word))?.[0] ?? "plain");

/**
 * @param {string} word
 * @param {Tone} tone
 */
export const badge = (word, tone = toneOf(word)) => el("span", `badge ${tone}`, word);

/** @param {string} text */
export const code = (text) => el("code", "", text);

/**
 * Keeps the line breaks of a text that may have several lines.
 * @param {string} text
 * @param {"prose" | "listing"} style
 */
export function lines(text, style = "prose") {
  return el("div", style, text.trimEnd().split(/\r?\n/).map((line) => el("div", "", line)));
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const card = (title, ...children) => el("section", "card", el("h2", "", title), ...children);

/**
 * @param {Tone} tone
 * @param {string} title
 * @param {Child[]} children
 */
export const notice = (tone, title, ...children) => el("div", `notice ${tone}`, el("strong", "", title), ...children);

/**
 * Sets the `commands` in one of the daemon's sentences as code.
 * @param {string} text
 */
export const advice = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));

/** @param {string[] | undefined} texts */
export const cures = (texts) => !!texts?.length && el("ul", "cures", texts.map((text) => el("li", "", advice(text))));

/**
 * Shows an error's cause and its cures.
 * @param {string} title
 * @param {unknown} error
 */
export function failure(title, error) {
  const cause = error instanceof Error ? error.message : String(error);
  const shown = notice("bad", title, el("p", "", cause), error instanceof Refusal && cures(error.hints));
  shown.role = "alert";
  return shown;
}

/**
 * Lists labelled values, but for the empty ones.
 * @param {[label: string, value: Child][]} pairs
 */
export function facts(pairs) {
  const rows = pairs.filter(([, value]) => value).map(([label, value]) => [el("dt", "", label), el("dd", "", value)]);
  return el("dl", "facts", rows);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => el("label", "field", el("span", "", label), control);

/**
 * @param {string} caption For screen readers.
 * @param {string[]} headings
 * @param {HTMLTableRowElement[]} rows
 */
export function table(caption, headings, rows) {
  const head = el("tr", "", headings.map((heading) => el("th", { scope: "col" }, heading)));
  return el("table", "", el("caption", "unseen", caption), el("thead", "", head), el("tbody", "", rows));
}

/** @param {Child[]} cells */
export const row = (...cells) => el("tr", "", cells.map((cell) => el("td", "", cell)));

/**
 * Renders a long list a batch at a time, each but the first on request.
 * @template Item
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {number} batch
 * @param {(item: Item) => HTMLElement} render
 */
export function inBatches(list, items, batch, render) {
  let shown = 0;
  const more = button("", () => focus(showBatch()), "more");
  function showBatch() {
    const added = items.slice(shown, shown + batch).map(render);
    list.append(...added);
    shown += added.length;
    more.hidden = shown === items.length;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    return added[0];
  }
  showBatch();
  return [list, more];
}

/**
 * Makes tabs that the arrow keys move between. A panel is built when it is first shown.
 * @param {string} label
 * @param {[title: string, build: () => Child][]} panels
 */
export function tabs(label, panels) {
  const views = panels.map((_, i) => el("div", { id: `panel-${i}`, role: "tabpanel", "aria-labelledby": `tab-${i}`, tabindex: "0" }));
  const handles = panels.map(([title], i) => {
    const handle = el("button", { type: "button", id: `tab-${i}`, role: "tab", "aria-controls": `panel-${i}` }, title);
    handle.addEventListener("click", () => select(i));
    handle.addEventListener("keydown", (event) => {
      const target = { ArrowLeft: i - 1, ArrowRight: i + 1, Home: 0, End: -1 }[event.key];
      if (target === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      select((target + panels.length) % panels.length).focus();
    });
    return handle;
  });

  /** @param {number} chosen */
  function select(chosen) {
    if (!views[chosen].hasChildNodes()) views[chosen].append(el("div", "stack", panels[chosen][1]()));
    handles.forEach((handle, i) => {
      handle.ariaSelected = String(i === chosen);
      handle.tabIndex = i === chosen ? 0 : -1;
      views[i].hidden = i !== chosen;
    });
    return handles[chosen];
  }
  select(0);
  return el("div", "tabs", el("div", { role: "tablist", "aria-label": label }, handles), views);
}
