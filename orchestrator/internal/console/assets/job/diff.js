// The change, with each finding under its line. A diff can have 256 MiB, so files, lines
// and the ends of long lines are only rendered when they are asked for.

import { jobFile } from "../api.js";
import { button, el, fill, focus } from "../dom.js";
import { count, number } from "../format.js";
import { badge, card, code, inBatches } from "../parts.js";
import { unavailable } from "./files.js";
import { findingView } from "./finding.js";
import { attach, parsePatch } from "./patch.js";

/** @import { Change, Finding } from "../types.js" */
/** @import { Line } from "./patch.js" */

const LARGE_DIFF = 16 << 20; // bytes; a larger one is fetched when a file is opened
const FILES_AT_ONCE = 100;
const OPEN_LINES = 1500; // changed lines in the files that are open at first
const LINES_AT_ONCE = 400;
const LINES_AROUND_FINDING = 4;
const LINE_LENGTH = 2000;
const SIGNS = { added: "+", removed: "-", same: "", hunk: "", note: "" };

/**
 * @param {string} id The job's.
 * @param {Change[]} changes
 * @param {Finding[]} findings
 * @param {AbortSignal} signal
 */
export function changeView(id, changes, findings, signal) {
  /** @type {Promise<Uint8Array> | undefined} */
  let diff;
  /** @param {Change} change */
  async function section({ diff_offset, diff_size }) {
    diff ??= jobFile(id, "change.diff", signal);
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode((await diff).subarray(diff_offset, diff_offset + diff_size));
  }

  const byPath = new Map(changes.flatMap((change) => (change.old_path ? [[change.old_path, change]] : [])));
  for (const change of changes) byPath.set(change.path, change);
  const byChange = Map.groupBy(findings.filter(({ anchored }) => anchored), ({ path }) => byPath.get(path));

  const small = changes.reduce((size, change) => size + change.diff_size, 0) <= LARGE_DIFF;
  let room = OPEN_LINES;
  /** @param {Change} change */
  function render(change) {
    const open = small && (room > 0 || byChange.has(change));
    room -= Math.min(change.added + change.removed, LINES_AT_ONCE);
    return fileView(change, byChange.get(change) ?? [], open, () => section(change));
  }

  const flaggedFirst = changes.toSorted((a, b) => Number(byChange.has(b)) - Number(byChange.has(a)));
  return [
    apart("Not anchored", "The packet does not have these quotes at these places. They still count.", findings.filter(({ anchored }) => !anchored)),
    apart("In files that the change does not touch", "", byChange.get(undefined) ?? []),
    changes.length ? inBatches(el("div", "stack"), flaggedFirst, FILES_AT_ONCE, render) : el("p", "empty", "No changed file is on record."),
  ];
}

/**
 * @param {string} title
 * @param {string} explanation
 * @param {Finding[]} findings
 */
function apart(title, explanation, findings) {
  if (findings.length === 0) return undefined;
  const views = inBatches(el("div", "stack"), findings, FILES_AT_ONCE, (finding) => findingView(finding, { onItsLine: false }));
  return card(title, explanation && el("p", "muted", explanation), views);
}

/**
 * @param {Change} change
 * @param {Finding[]} findings
 * @param {boolean} open
 * @param {() => Promise<string>} section
 */
function fileView(change, findings, open, section) {
  const { path, old_path, status, old_mode, new_mode, added, removed, coverage } = change;
  const heading = el("summary", "",
    el("span", "path", old_path && [code(old_path), " → "], code(path)),
    status !== "modified" && badge(status),
    old_mode && new_mode && old_mode !== new_mode && badge(`mode ${old_mode} → ${new_mode}`),
    coverage !== "shown" && badge(coverage),
    findings.length > 0 && badge(count(findings.length, "finding"), "warn"),
    el("span", "tally", el("span", "plus", `+${number(added)}`), " ", el("span", "minus", `−${number(removed)}`)),
  );
  const body = el("div", "patch", el("p", "empty", "Loading"));
  const view = el("details", { class: "file", open }, heading, body);

  /** @param {Finding[]} list */
  const offTheLines = (list) => list.map((finding) => findingView(finding, { onItsLine: false }));
  async function load() {
    try {
      const lines = parsePatch(await section());
      fill(body, offTheLines(attach(lines, findings)), folded(lines));
    } catch (error) {
      fill(body, unavailable("The diff", error), offTheLines(findings));
    }
  }
  view.addEventListener("toggle", load, { once: true });
  return view;
}

/**
 * Shows a short file whole. Of a long one it shows the lines around the findings, or the first ones.
 * @param {Line[]} lines
 */
function folded(lines) {
  if (lines.length <= LINES_AT_ONCE) return lines.map(lineView);
  const flagged = lines.flatMap((line, index) => (line.findings ? [index] : []));
  const spans = flagged.length ? flagged.map((index) => [index - LINES_AROUND_FINDING, index + LINES_AROUND_FINDING + 1]) : [[0, LINES_AT_ONCE]];
  const views = [];
  let shown = 0;
  for (const [from, to] of spans) {
    views.push(...fold(lines.slice(shown, Math.max(shown, from))), ...lines.slice(Math.max(shown, from), to).map(lineView));
    shown = to;
  }
  return [...views, ...fold(lines.slice(shown))];
}

/**
 * @param {Line[]} lines
 * @returns {HTMLElement[]} A button that stands in for them, if there are any.
 */
function fold(lines) {
  if (lines.length === 0) return [];
  const label = lines.length > LINES_AT_ONCE ? `Show ${LINES_AT_ONCE} of ${number(lines.length)} hidden lines` : `Show ${count(lines.length, "hidden line")}`;
  const more = button(label, () => {
    const views = lines.slice(0, LINES_AT_ONCE).map(lineView);
    more.replaceWith(...views, ...fold(lines.slice(LINES_AT_ONCE)));
    focus(views[0]);
  }, "fold");
  return [more];
}

/** @param {Line} line */
function lineView({ kind, text, before, after, findings }) {
  const view = el("div", `line ${kind}`,
    el("span", "number", before?.toString()),
    el("span", "number", after?.toString()),
    el("span", "sign", SIGNS[kind]),
    el("span", "text", clipped(text, LINE_LENGTH)),
  );
  return findings ? el("div", "flagged", view, findings.map((finding) => findingView(finding, { onItsLine: true }))) : view;
}

/**
 * @param {string} text
 * @param {number} length
 * @returns {(string | HTMLElement)[]}
 */
function clipped(text, length) {
  if (text.length <= length) return [text];
  const cut = text.slice(0, length).isWellFormed() ? length : length - 1;
  const more = button(`${number(text.length - cut)} more characters`, () => {
    const rest = el("span", "", clipped(text.slice(cut), length * 4));
    more.replaceWith(rest);
    focus(rest);
  }, "inline");
  return [text.slice(0, cut), more];
}
