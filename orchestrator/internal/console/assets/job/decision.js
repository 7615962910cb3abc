// What a person decided about the verdict.

import { get, jobPath, post } from "../api.js";
import { announce, button, el, fill, form } from "../dom.js";
import { when } from "../format.js";
import { badge, card, code, failure, field, lines, notice } from "../parts.js";
import { RECEIPT, save } from "./files.js";
import { isInCharge } from "./status.js";

/** @import { Caller, Decision, Job } from "../types.js" */

const CHOICES = { keep: "Keep", revise: "Revise", discard: "Discard" };

/**
 * Returns the card of decisions, and a ruling to put above the verdict, which a decision can overturn.
 * @param {Job} job
 * @param {Caller} caller
 * @param {AbortSignal} signal
 */
export function decisionViews(job, caller, signal) {
  const path = `${jobPath(job.job)}/decisions`;
  const [ruling, record] = [el("div", "ruling"), el("div", "stack decisions")];

  async function refresh() {
    try {
      /** @type {{decisions: Decision[]}} */
      const { decisions } = await get(path, signal);
      fill(record, decisions.length ? decisions.map(recorded) : el("p", "muted", "Nobody has decided yet."));
      fill(ruling, rulingView(decisions));
    } catch (error) {
      fill(record, failure("The decisions could not be loaded", error));
    }
  }

  refresh();
  const overrides = caller.role === "owner" && !job.result?.authorizes;
  const others = el("p", "sub", "Only the owner and the operator who submitted a job decide on it.");
  return { ruling, decisions: card("Decision", record, isInCharge(caller, job) ? decisionForm(path, overrides, refresh) : others) };
}

/** @param {Decision} decision */
function recorded({ choice, reason, by, time }) {
  return el("div", "", el("div", "heading", badge(choice), el("bdi", "", by), el("span", "sub", when(time))), lines(reason));
}

/** @param {Decision[]} decisions Oldest first. */
function rulingView(decisions) {
  const last = decisions.findLast(({ choice, receipt }) => choice !== "keep" || receipt);
  if (!last) return undefined;
  const { choice, by, lifted = [], receipt } = last;
  if (!receipt) return notice("bad", "Superseded", el("p", "", el("bdi", "", by), ` decided to ${choice} this change, which supersedes its earlier receipts.`));
  return notice("warn", "Overridden by the owner",
    el("p", "", el("bdi", "", by), " lifted ", code(lifted.join(", ")), ". The new receipt authorizes only for those who accept an owner's word."),
    el("div", "", button("Download the owner's receipt", () => save(`owner-${RECEIPT}`, receipt))),
  );
}

/**
 * @param {string} path
 * @param {boolean} overrides Whether a keep would lift the verdict's reasons.
 * @param {() => Promise<void>} onRecorded
 */
function decisionForm(path, overrides, onRecorded) {
  const trouble = el("div");
  const reason = el("textarea", { name: "reason", rows: "2", required: true });
  const choices = Object.entries(CHOICES).map(([value, label]) =>
    el("label", "", el("input", { type: "radio", name: "choice", value, required: true }), label));

  async function submit() {
    const choice = new FormData(view).get("choice");
    try {
      await post(path, { choice, reason: reason.value });
    } catch (error) {
      return fill(trouble, failure("Nothing was recorded", error));
    }
    view.reset();
    fill(trouble);
    announce(`Recorded: ${choice}`);
    await onRecorded();
  }

  const view = form("stack decide", submit,
    el("fieldset", "choices", el("legend", "unseen", "Your decision"), choices),
    el("p", "sub", overrides && "Keep overrides the verdict, if its reasons can be lifted. ", "Revise and Discard bar this content and supersede its receipts."),
    field("Reason", reason),
    trouble,
    el("button", "primary", "Record in the ledger"),
  );
  return view;
}
