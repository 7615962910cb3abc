// The list of jobs, live.

import { get } from "../api.js";
import { address, announce, el, fill, form, link } from "../dom.js";
import { count, duration, short, when } from "../format.js";
import { cancelButton, mayCancel, standing, status } from "../job/status.js";
import { live } from "../live.js";
import { code, failure, field, table } from "../parts.js";

/** @import { Info, Job, JobList, Page, Visit } from "../types.js" */

const PAGE_SIZE = 25;
const STATES = ["queued", "running", "done", "failed", "cancelled"];
const TEXT_FILTERS = { repository: "Repository", lineage: "Lineage", submitter: "Submitter", commit: "Commit" };

/**
 * @param {Visit} visit
 * @returns {Promise<Page>}
 */
export async function jobsPage({ info, signal, query }) {
  const trouble = el("div");
  const list = table("Jobs, newest first", ["Job", "Status", "Change", "Reviewer", "Submitted", "Action"], []);
  const rows = new JobRows(list.tBodies[0], info, trouble);
  const empty = el("p", "empty");
  const [newest, older] = [link(["jobs"], "Newest"), link(["jobs"], "Older")];

  async function refresh() {
    const asked = query;
    /** @type {JobList} */
    const { jobs, next } = await get(`/v1/jobs?${withValues(asked, { limit: String(PAGE_SIZE) })}`, signal);
    if (asked !== query) return;
    rows.update(jobs);
    [list.hidden, empty.hidden] = [jobs.length === 0, jobs.length > 0];
    fill(empty, query.size ? "No job matches." : ["No jobs yet. ", code("sequester submit"), " sends one."]);
    [newest.hidden, newest.href] = [!query.has("after"), address(["jobs"], withValues(query, { after: "" }))];
    [older.hidden, older.href] = [!next, address(["jobs"], withValues(query, { after: next ?? "" }))];
  }

  /** @param {URLSearchParams} chosen */
  async function applyFilters(chosen) {
    const before = query;
    query = chosen;
    try {
      await refresh();
    } catch (error) {
      query = before;
      return fill(trouble, failure("These filters were refused", error));
    }
    fill(trouble);
    history.pushState(null, "", address(["jobs"], query));
    announce(`${count(list.tBodies[0].rows.length, "job")} shown`);
  }

  await refresh();
  const content = [
    el("div", "title", el("h1", "", "Jobs"), live("/v1/events", signal, refresh)),
    filters(query, applyFilters),
    trouble,
    el("div", "card flush jobs", list, empty),
    el("nav", { class: "paging", "aria-label": "Pages" }, newest, older),
  ];
  return { title: "Jobs", content };
}

/**
 * Returns a copy of the query with these values, and without the empty ones.
 * @param {URLSearchParams} query
 * @param {Record<string, string>} values
 */
function withValues(query, values) {
  return new URLSearchParams(Object.entries({ ...Object.fromEntries(query), ...values }).filter(([, value]) => value));
}

/**
 * @param {URLSearchParams} query
 * @param {(query: URLSearchParams) => Promise<void>} apply
 */
function filters(query, apply) {
  const options = STATES.map((state) => el("option", { selected: state === query.get("state") }, state));
  const state = el("select", { name: "state" }, new Option("any", ""), options);
  const inputs = Object.keys(TEXT_FILTERS).map((name) =>
    el("input", { name, value: query.get(name) ?? "", autocapitalize: "none", spellcheck: "false" }));
  const chosen = () => new URLSearchParams([state, ...inputs].map(({ name, value }) => [name, value.trim()]).filter(([, value]) => value));
  return form("filters", () => apply(chosen()),
    field("State", state),
    Object.values(TEXT_FILTERS).map((label, i) => field(label, inputs[i])),
    el("button", "", "Filter"),
  );
}

/** The table's rows. An update never moves or remakes a link or a button, so the focus stays. */
class JobRows {
  /** @type {Map<string, {row: HTMLElement, update: (job: Job) => void}>} */
  #shown = new Map();

  /**
   * @param {HTMLElement} body
   * @param {Info} info
   * @param {HTMLElement} trouble
   */
  constructor(body, info, trouble) {
    this.body = body;
    this.info = info;
    this.trouble = trouble;
  }

  /** @param {Job[]} jobs */
  update(jobs) {
    const hadFocus = this.body.contains(document.activeElement);
    for (const [id, { row }] of this.#shown) {
      if (jobs.some((job) => job.job === id)) continue;
      row.remove();
      this.#shown.delete(id);
    }
    jobs.forEach((job, index) => {
      const shown = this.#shown.get(job.job) ?? this.#makeRow(job);
      this.#shown.set(job.job, shown);
      shown.update(job);
      if (this.body.children[index] !== shown.row) this.body.insertBefore(shown.row, this.body.children[index] ?? null);
    });
    // If the focused job has left the page, the keyboard stays in the list.
    if (hadFocus && !this.body.contains(document.activeElement)) this.body.querySelector("a")?.focus({ preventScroll: true });
  }

  /** @param {Job} first */
  #makeRow(first) {
    const name = link(["jobs", first.job], code(first.job));
    const cancel = cancelButton(first, this.trouble);
    const [state, change, reviewer, submitted] = [el("td"), el("td"), el("td"), el("td")];
    const row = el("tr", "", el("td", "", name), state, change, reviewer, submitted, el("td", "", cancel));
    let last = "";

    /** @param {Job} job */
    const update = (job) => {
      if (last === JSON.stringify(job)) return;
      if (last && job.ended && row.contains(document.activeElement)) announce(`Job ${job.job}: ${standing(job)}`);
      last = JSON.stringify(job);
      fill(state, status(job));
      fill(change, el("bdi", "", job.repository), el("div", "sub", job.commit && [code(short(job.commit)), " "], el("bdi", "", job.lineage)));
      fill(reviewer, job.reviewer, job.started && job.ended && el("div", "sub", duration(job.started, job.ended)));
      fill(submitted, when(job.created), el("div", "sub", job.submitter));
      const cancellable = mayCancel(this.info.caller, job);
      if (!cancellable && cancel.contains(document.activeElement)) name.focus({ preventScroll: true });
      cancel.hidden = !cancellable;
    };
    return { row, update };
  }
}
