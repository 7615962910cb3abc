// The facts of a job in short.

import { el, link } from "../dom.js";
import { count, duration, number, short, when } from "../format.js";
import { card, code, facts } from "../parts.js";

/** @import { Child } from "../dom.js" */
/** @import { Evidence, Job } from "../types.js" */

/**
 * @param {Job} job
 * @param {Evidence} [evidence]
 */
export function overview(job, evidence) {
  const { result } = job;
  return card("Overview", facts([
    ["Repository", job.repository],
    ["Lineage", job.lineage],
    ["Commit", job.commit && [el("code", { title: job.commit }, short(job.commit)), evidence?.candidate.worktree && " (uncommitted work)"]],
    ["Base", job.base && el("code", { title: job.base }, short(job.base))],
    ["Reviewer", [job.reviewer, evidence && el("div", "sub", reviewer(evidence))]],
    ["Attempt", !!result?.attempt && [`${result.attempt} on this content`, el("div", "sub", `round ${result.round} of the lineage`)]],
    ["Worker", evidence?.worker && [evidence.worker.name, el("div", "sub", `generation ${evidence.worker.generation}`)]],
    ["Replaces", job.replaces && link(["jobs", job.replaces], code(job.replaces))],
    ["Replaced by", job.replaced_by && link(["jobs", job.replaced_by], code(job.replaced_by))],
    ["Stored from", result?.stored && link(["jobs", result.job], code(result.job))],
    ...(evidence ? evidenceFacts(evidence) : []),
    ["Submitted", [when(job.created), el("div", "sub", "by ", job.submitter)]],
    ["Took", job.started && job.ended && duration(job.started, job.ended)],
    ["Ledger entry", result && number(result.entry)],
  ]));
}

/** @param {Evidence} evidence */
function reviewer({ policy, host, panel }) {
  if (panel) return `a panel of ${panel.members.length}`;
  if (!policy.model) return "fixed rules, no model";
  return `${policy.host}${host ? ` ${host.version}` : ""}${host?.tested === false ? " (never tested)" : ""} with ${policy.model.name}`;
}

/**
 * @param {Evidence} evidence
 * @returns {[string, Child][]}
 */
function evidenceFacts({ origin, succeeds, packet, admission = {}, authors = [] }) {
  const { assignment, uploaded, qualifications = [] } = admission;
  const vouched = assignment?.id ? "the assignment says that it shows this commit" : "nothing says that it shows any commit";
  return [
    ["History", (succeeds || origin?.earlier === "unknown") && ["unknown", el("div", "sub", "Earlier attempts may be missing from the counts.")]],
    ["Author", authors.length > 0 && authors.map(({ run, host, model, whole }) => [model ? `${host} with ${model}` : host, el("div", "sub", `run ${run}${whole ? "" : ", a part of the change"}`)])],
    ["Packet", [count(packet.files, "file"), packet.withheld + packet.masked > 0 && el("div", "sub", `${packet.withheld} withheld, ${packet.masked} masked`)]],
    ["Uploaded", uploaded && vouched],
    ["Assignment", assignment && [code(short(assignment.digest)), el("div", "sub", assignment.id ? `generation ${assignment.generation ?? 0}` : "does not admit this job")]],
    ["Qualified", qualifications.length > 0 && qualifications.map(({ host, model, time }) => [`${host} with ${model}`, el("div", "sub", when(time))])],
  ];
}
