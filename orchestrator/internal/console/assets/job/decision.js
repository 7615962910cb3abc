// What a person decided about the verdict.

import { get, jobPath, post } from "../api.js";
import { announce, el, fill, form } from "../dom.js";
import { when } from "../format.js";
import { badge, card, failure, field, lines } from "../parts.js";
import { isInCharge } from "./status.js";

/** @import { Caller, Decision, Job } from "../types.js" */

const CHOICES = { keep: "Keep", revise: "Revise", discard: "Discard" };

/**
 * @param {Job} job
 * @param {Caller} caller
 * @param {AbortSignal} signal
 */
export function decisionView(job, caller, signal) {
  const path = `${jobPath(job.id)}/decisions`;
  const record = el("div", "stack decisions");

  async function refresh() {
    try {
      /** @type {{decisions: Decision[]}} */
      const { decisions } = await get(path, signal);
      fill(record, decisions.length ? decisions.map(recorded) : el("p", "muted", "Nobody has decided yet."));
    } catch (error) {
      fill(record, failure("The decisions could not be loaded", error));
    }
  }

  refresh();
  const mayDecide = isInCharge(caller, job);
  return card("Decision", record, mayDecide ? decisionForm(path, refresh) : el("p", "sub", "Only the owner and the operator who submitted a job decide on it."));
}

/** @param {Decision} decision */
function recorded({ choice, reason, by, time }) {
  return el("div", "", el("div", "heading", badge(choice), el("bdi", "", by), el("span", "sub", when(time))), lines(reason));
}

/**
 * @param {string} path
 * @param {() => Promise<void>} onRecorded
 */
function decisionForm(path, onRecorded) {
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
    field("Reason", reason),
    trouble,
    el("button", "primary", "Record in the ledger"),
  );
  return view;
}
