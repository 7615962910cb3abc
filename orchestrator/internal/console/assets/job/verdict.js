// The verdict, and what it rests on.

import { el } from "../dom.js";
import { advice, badge, card, code, cures, inBatches, lines, notice, row, table } from "../parts.js";
import { place } from "./finding.js";
import { authority, verdictTone } from "./status.js";

/** @import { Evidence, Reason, Report, Result } from "../types.js" */

const FOLLOW_UPS_AT_ONCE = 10;

/**
 * Without the evidence, only the reasons' codes are known.
 * @param {Result} result
 * @param {Evidence} [evidence]
 * @param {Report} [report]
 */
export function verdictView({ verdict, authorizes, reasons: codes, notes }, evidence, report) {
  const reasons = evidence ? (evidence.reasons ?? []) : codes.map((code) => ({ code, message: "" }));
  const headline = `${verdict[0].toUpperCase()}${verdict.slice(1)}, ${authority(authorizes)}`;
  const banner = notice(verdictTone(verdict, authorizes), headline,
    authorizes && el("p", "", "The receipt vouches for the review, not for the model's judgement."),
    reasonList(reasons),
    notes?.map((note) => el("p", "muted", advice(note))),
  );
  banner.classList.add("verdict");
  return el("div", "stack", banner, report?.summary && card("What the model said", lines(report.summary)));
}

/** @param {Reason[]} reasons */
function reasonList(reasons) {
  const items = reasons.map((reason) => el("li", "", code(reason.code), el("div", "", reason.message, cures(reason.cure))));
  return items.length > 0 && el("ul", "reasons", items);
}

/** @param {Evidence} evidence */
export function panelView({ panel }) {
  if (!panel) return undefined;
  const rows = panel.members.map(({ name, policy, vote, outvoted, reasons = [], submissions = [] }) => row(
    [name, el("div", "sub", policy.host, " with ", policy.model?.name)],
    [badge(vote || "no vote"), outvoted && el("div", "sub", "outvoted")],
    [lines(submissions.findLast(({ verdict }) => verdict === vote)?.summary ?? ""), reasonList(reasons)],
  ));
  const approvals = panel.members.filter(({ vote }) => vote === "approve").length;
  return card("Panel",
    el("p", "muted", `${approvals} of ${panel.members.length} approved; the quorum is ${panel.quorum}.`),
    table("Votes", ["Member", "Vote", "Why"], rows),
  );
}

/** @param {Evidence} evidence */
export function followUpsView({ earlier }) {
  if (!earlier?.follow_ups?.length) return undefined;
  const list = inBatches(el("ul", "stack"), earlier.follow_ups, FOLLOW_UPS_AT_ONCE, (finding) =>
    el("li", "", el("div", "heading", badge(finding.fate), place(finding), el("span", "sub", finding.severity)), lines(finding.message)));
  return card("Findings of the last round", list);
}
