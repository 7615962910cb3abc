// All bots, with their boundaries and their claims side by side.

import { get } from "../api.js";
import { el, fill } from "../dom.js";
import { number, when } from "../format.js";
import { polled } from "../live.js";
import { badge, code, cures, notice, row, table } from "../parts.js";

/** @import { Child } from "../dom.js" */
/** @import { Bot, Claim, Page, Visit } from "../types.js" */

/**
 * @param {Visit} visit
 * @returns {Promise<Page>}
 */
export async function botsPage({ info, signal }) {
  const title = el("h1", "", "Bots");
  if (info.caller.role !== "owner") {
    return { title: "Bots", content: [title, notice("plain", "Only an owner sees the bots", el("p", "", "Their boundaries name files and ports of the daemon's machine."))] };
  }
  const view = el("div", "stack");
  let last = "";
  async function refresh() {
    /** @type {{bots: Bot[]}} */
    const { bots } = await get("/v1/bots", signal);
    if (last !== JSON.stringify(bots)) fill(view, fleetView(bots));
    last = JSON.stringify(bots);
  }
  await refresh();
  return { title: "Bots", content: [el("div", "title", title, polled(signal, refresh)), view] };
}

/** @param {Bot[]} bots */
function fleetView(bots) {
  if (!bots.length) return el("p", "empty", "There are no bots. ", code("sequester bot scaffold NAME"), " declares one.");
  return [
    el("div", "card flush fleet", table("Bots", ["Bot", "State", "Host and model", "Proof"], bots.map(botRow))),
    bots.map(({ name, error }) => error && notice("warn", `${name} is not ready`, el("p", "", error.detail), cures(error.hints))),
    sideBySide("Boundary", bots, (bot) => bot.boundary.map(({ kind, what, how }) => ({ kind, what, cell: how }))),
    sideBySide("Claim", bots, (bot) => bot.proof?.claims.map((claim) => ({ kind: claim.name, what: "", cell: claimCell(claim) })) ?? []),
  ];
}

/** @param {Bot} bot */
function botRow({ name, summary, state, host, model, proof }) {
  const proven = proof && [
    proof.admitted ? badge("proven", proof.outdated ? "warn" : "good") : badge("refused"),
    el("div", "sub", when(proof.time), `, entry ${number(proof.entry)}`),
    proof.outdated && el("div", "sub", "The declaration has changed since."),
  ];
  return row([el("strong", "", name), summary && el("div", "sub", summary)], badge(state), host && [host, el("div", "sub", model)], proven ?? "never verified");
}

/** @param {Claim} claim */
const claimCell = ({ outcome, details }) => el("details", "", el("summary", "", badge(outcome)), details.map((detail) => el("div", "sub", detail)));

/**
 * Has a column for each bot that has entries, and one row for those that bots have in common.
 * @param {string} heading
 * @param {Bot[]} bots
 * @param {(bot: Bot) => {kind: string, what: string, cell: Child}[]} entriesOf
 */
function sideBySide(heading, bots, entriesOf) {
  const columns = bots.map((bot) => ({ name: bot.name, entries: entriesOf(bot) })).filter(({ entries }) => entries.length);
  /** @type {{kind: string, what: string, cells: Child[]}[]} */
  const rows = [];
  /** @param {string | undefined} kind */
  const endOf = (kind) => rows.findLastIndex((r) => r.kind === kind) + 1;
  columns.forEach(({ entries }, column) => {
    entries.forEach(({ kind, what, cell }, i) => {
      let line = rows.find((r) => r.kind === kind && r.what === what && !r.cells[column]);
      if (!line) rows.splice(endOf(kind) || endOf(entries[i - 1]?.kind), 0, (line = { kind, what, cells: [] }));
      line.cells[column] = cell;
    });
  });
  const shown = rows.map(({ kind, what, cells }) =>
    row(what ? [el("span", "muted", kind), " ", code(what)] : kind, ...columns.map((_, i) => cells[i] ?? el("span", { class: "muted", role: "img", "aria-label": "none" }, "–"))));
  const scrolling = { class: `card flush side-by-side ${heading.toLowerCase()}`, role: "region", "aria-label": `${heading}, by bot`, tabindex: "0" };
  return rows.length > 0 && el("div", scrolling, table(`${heading}, by bot`, [heading, ...columns.map(({ name }) => name)], shown));
}
