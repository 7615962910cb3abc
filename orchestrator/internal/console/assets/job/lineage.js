// The other jobs on the same evolving change.

import { get } from "../api.js";
import { el, fill, link } from "../dom.js";
import { short, when } from "../format.js";
import { code, failure, row, table } from "../parts.js";
import { status } from "./status.js";

/** @import { Job, JobList } from "../types.js" */

const LIMIT = 50;

/**
 * @param {Job} job
 * @param {AbortSignal} signal
 */
export function lineageView(job, signal) {
  const view = el("div", "stack", el("p", "empty", "Loading"));
  // Two submitters who use one name have two lineages.
  const query = new URLSearchParams({ repository: job.repository, lineage: job.lineage ?? "", submitter: job.submitter });

  /** @param {JobList} list */
  function show({ jobs, next }) {
    // A change with no branch is named by its base, for which the API has no filter.
    const related = jobs.filter((other) => job.lineage || (!other.lineage && other.base === job.base));
    const rows = related.map((other) => attemptRow(other, other.job === job.job));
    fill(view,
      el("div", "card flush attempts", table("Jobs of this lineage", ["Job", "Status", "Round", "Commit", "Submitted"], rows)),
      next && el("p", "", link(["jobs"], "More jobs", query)),
      el("p", "sub", "Reviews that ran without the daemon are not listed, but they count in the rounds."),
    );
  }
  get(`/v1/jobs?${query}&limit=${LIMIT}`, signal).then(show, (error) => fill(view, failure("The attempts could not be loaded", error)));
  return view;
}

/**
 * @param {Job} job
 * @param {boolean} current
 */
function attemptRow(job, current) {
  const { result } = job;
  const attempt = result?.stored ? "stored verdict" : `attempt ${result?.attempt} on its content`;
  return row(
    current ? [code(job.job), el("div", "sub", "this job")] : link(["jobs", job.job], code(job.job)),
    status(job),
    result?.round ? [`Round ${result.round}`, el("div", "sub", attempt)] : "no attempt",
    job.commit && code(short(job.commit)),
    when(job.created),
  );
}
