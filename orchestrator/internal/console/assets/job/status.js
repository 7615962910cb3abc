// Where a job stands, and cancelling it.

import { jobPath, post } from "../api.js";
import { button, el, fill } from "../dom.js";
import { badge, failure, toneOf } from "../parts.js";

/** @import { Caller, Job } from "../types.js" */

/** @param {Job} job */
export const isFinal = (job) => job.state !== "queued" && job.state !== "running";

/**
 * Only what authorizes is green.
 * @param {string} verdict
 * @param {boolean} authorizes
 */
export function verdictTone(verdict, authorizes) {
  if (authorizes) return "good";
  return verdict === "approve" ? "warn" : toneOf(verdict);
}

/** @param {boolean} authorizes */
export const authority = (authorizes) => (authorizes ? "authorizes" : "does not authorize");

/** @param {Job} job */
export const standing = ({ state, result }) => (result ? `${result.verdict}, ${authority(result.authorizes)}` : state);

/** @param {Job} job */
export function status({ state, step, result }) {
  if (!result) return [badge(state), step && el("div", "sub", step)];
  return [badge(result.verdict, verdictTone(result.verdict, result.authorizes)), el("div", "sub", authority(result.authorizes))];
}

/**
 * This only chooses which controls to show. The daemon decides.
 * @param {Caller} caller
 * @param {Job} job
 */
export const isInCharge = (caller, job) => caller.role === "owner" || (caller.role === "operator" && caller.name === job.submitter);

/**
 * @param {Caller} caller
 * @param {Job} job
 */
export const mayCancel = (caller, job) => !isFinal(job) && isInCharge(caller, job);

/**
 * It asks first, because a cancel cannot be taken back.
 * @param {Job} job
 * @param {HTMLElement} trouble Shows a refusal.
 */
export function cancelButton(job, trouble) {
  return button(["Cancel", el("span", "unseen", ` job ${job.job}`)], () => {
    if (!confirm(`Cancel job ${job.job}?\n\nIf the model has begun to answer, this content can never authorize.`)) return;
    post(`${jobPath(job.job)}/cancel`).then(
      () => fill(trouble),
      (error) => fill(trouble, failure("The job was not cancelled", error)),
    );
  });
}
