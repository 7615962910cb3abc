// One job: its progress while it runs, then its verdict and all that the evidence holds.

import { get, jobPath } from "../api.js";
import { announce, el, fill, focus, link } from "../dom.js";
import { decisionViews } from "../job/decision.js";
import { changeView } from "../job/diff.js";
import { downloads, jobJSON, unavailable } from "../job/files.js";
import { lineageView } from "../job/lineage.js";
import { overview } from "../job/overview.js";
import { probesView } from "../job/probes.js";
import { cancelButton, isFinal, mayCancel, standing } from "../job/status.js";
import { testView } from "../job/tests.js";
import { timelineView } from "../job/timeline.js";
import { followUpsView, panelView, verdictView } from "../job/verdict.js";
import { live } from "../live.js";
import { code, cures, notice, tabs } from "../parts.js";

/** @import { Child } from "../dom.js" */
/** @import { Caller, Evidence, Job, Page, Report, Run, Visit } from "../types.js" */

/**
 * @param {Visit} visit
 * @returns {Promise<Page>}
 */
export async function jobPage({ info, signal, id }) {
  /** @type {Job} */
  const job = await get(jobPath(id), signal);
  const heading = el("h1", "", link(["jobs"], "Jobs"), el("span", "muted", " / "), code(id));
  const title = el("div", "title", heading);
  const body = el("div");
  if (isFinal(job)) fill(body, await endedView(job, info.caller, signal));
  else title.append(followJob(job, body, info.caller, signal));
  return { title: `Job ${id}`, content: [title, body] };
}

/**
 * Keeps body current until the job ends, and returns the light that says so.
 * @param {Job} first
 * @param {HTMLElement} body
 * @param {Caller} caller
 * @param {AbortSignal} signal
 */
function followJob(first, body, caller, signal) {
  const [progress, aside, trouble] = [el("div"), el("div"), el("div")];
  /** @param {Job} job */
  function showProgress(job) {
    const [tone, title] = job.state === "queued" ? /** @type {const} */ (["plain", "Queued"]) : /** @type {const} */ (["busy", "Running"]);
    fill(progress, notice(tone, title, el("p", "", job.step || "It waits for its turn.")));
    fill(aside, overview(job));
  }
  showProgress(first);
  fill(body, columns([progress, mayCancel(caller, first) && el("div", "", cancelButton(first, trouble)), trouble], aside));

  const ended = new AbortController();
  const light = live(`${jobPath(first.job)}/events`, AbortSignal.any([signal, ended.signal]), async () => {
    /** @type {Job} */
    const job = await get(jobPath(first.job), signal);
    if (!isFinal(job)) return showProgress(job);
    const view = await endedView(job, caller, signal);
    const hadFocus = body.contains(document.activeElement);
    ended.abort();
    light.remove();
    fill(body, view);
    if (hadFocus) focus(body);
    announce(`The job has ended: ${standing(job)}`);
  });
  return light;
}

/**
 * @param {Child} main
 * @param {Child} aside
 */
function columns(main, aside) {
  return el("div", "columns", el("div", "stack", main), el("div", "stack", aside));
}

/**
 * @param {Job} job
 * @param {Caller} caller
 * @param {AbortSignal} signal
 */
async function endedView(job, caller, signal) {
  const { job: id, result, error } = job;
  if (!result) {
    const cancelled = job.state === "cancelled";
    const why = [el("p", "", error?.detail ?? "It has no verdict."), cures(error?.hints)];
    return columns(notice(cancelled ? "plain" : "bad", cancelled ? "Cancelled" : "Failed, with no verdict", why), overview(job));
  }
  const { ruling, decisions } = decisionViews(job, caller, signal);
  const actions = [decisions, downloads(id)];
  /** @type {[Evidence, Report]} */
  let files;
  try {
    files = await Promise.all([jobJSON(id, "evidence.json", signal), jobJSON(id, "report.json", signal)]);
  } catch (error) {
    return columns([ruling, verdictView(result), unavailable("The evidence", error), lineageView(job, signal)], [overview(job), actions]);
  }
  const [evidence, report] = files;
  const grounds = [panelView(evidence), testView(evidence), followUpsView(evidence), evidenceTabs(job, evidence, report, signal)];
  return columns([ruling, verdictView(result, evidence, report), grounds], [overview(job, evidence), actions]);
}

/**
 * @param {Job} job
 * @param {Evidence} evidence
 * @param {Report} report
 * @param {AbortSignal} signal
 */
function evidenceTabs(job, evidence, { findings }, signal) {
  const { panel, test, policy } = evidence;
  /**
   * @param {string} name
   * @param {Child} view
   */
  const under = (name, view) => el("section", "stack", el("h2", "member", name), view);
  /** @param {(run: Run) => Child} view */
  const byMember = (view) => panel?.members.map((member) => under(member.name, view(member)));
  return tabs("Evidence", [
    ["Change", () => changeView(job.job, evidence.packet.changes ?? [], findings, signal)],
    ["Timeline", () => byMember(timelineView) ?? timelineView(evidence)],
    ["Probes", () => [probesView(evidence), byMember(probesView), test && under("Tests", probesView({ ...test, policy }))]],
    ["Attempts", () => lineageView(job, signal)],
  ]);
}
