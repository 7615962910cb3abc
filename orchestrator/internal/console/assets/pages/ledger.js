// The ledger, and how far each witness has followed it.

import { get } from "../api.js";
import { el, fill } from "../dom.js";
import { count, number, when } from "../format.js";
import { polled } from "../live.js";
import { badge, card, code, facts, notice, row, table } from "../parts.js";

/** @import { Ledger, Page, Visit, Witness, WitnessReport } from "../types.js" */

/**
 * @param {Visit} visit
 * @returns {Promise<Page>}
 */
export async function ledgerPage({ signal }) {
  const view = el("div", "stack");
  let last = "";
  async function refresh() {
    /** @type {Ledger} */
    const ledger = await get("/v1/ledger", signal);
    if (last !== JSON.stringify(ledger)) fill(view, ledgerView(ledger));
    last = JSON.stringify(ledger);
  }
  await refresh();
  return { title: "Ledger", content: [el("div", "title", el("h1", "", "Ledger"), polled(signal, refresh)), view] };
}

/** @param {Ledger} ledger */
function ledgerView({ key, size, witnesses: report }) {
  const rows = report?.witnesses.map((witness) => witnessRow(witness, report.size));
  return [
    quorum(report),
    card("Log", facts([["Origin", code(key.split("+")[0])], ["Entries", number(size)], ["Public key", code(key)]])),
    rows && el("div", "card flush witnesses", table("Witnesses", ["Witness", "Status", "Cosigned", "Last fault"], rows)),
  ];
}

/** @param {WitnessReport} [report] */
function quorum(report) {
  if (!report) {
    return notice("plain", "No witness is configured", el("p", "", "Without one, nobody else would notice if this ledger's history were rewritten."));
  }
  if (report.witnesses.some(({ conflict }) => conflict)) {
    const meaning = "It was rolled back or a copy of it is in use, unless that witness lies. Stop reviewing with it; ";
    return notice("bad", "A witness is in conflict with this ledger", el("p", "", meaning, code("sequester ledger succeed"), " begins a new log."));
  }
  const all = count(report.size, "entry", "entries");
  if (report.witnessed) return notice("good", "The quorum is met", el("p", "", `It holds for all ${all}.`));
  return notice("warn", "The quorum is not met", el("p", "", `It was last met for ${number(report.witnessed_size)} of ${all}.`));
}

/**
 * @param {Witness} witness
 * @param {number} size The ledger's.
 */
function witnessRow(witness, size) {
  const cosigned = witness.time ? [count(witness.size, "entry", "entries"), el("div", "sub", when(witness.time))] : "never cosigned";
  return row([witness.name, el("div", "sub", witness.url)], witnessBadge(witness, size), cosigned, witness.conflict || witness.fault || "no fault");
}

/**
 * @param {Witness} witness
 * @param {number} size
 */
function witnessBadge(witness, size) {
  if (witness.conflict) return badge("conflict");
  if (witness.fault) return badge("failing", "warn");
  return witness.time && witness.size >= size ? badge("current", "good") : badge("behind");
}
