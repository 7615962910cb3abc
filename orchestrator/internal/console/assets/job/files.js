// The files of a job that has a verdict.

import { Refusal, jobFile } from "../api.js";
import { button, el, fill, link } from "../dom.js";
import { card, failure, notice } from "../parts.js";

export const RECEIPT = "receipt.tlog-proof";
const FILES = [RECEIPT, "evidence.json", "report.md", "report.sarif", "report.json", "change.diff"];

/**
 * @template Content
 * @param {string} id
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<Content>}
 */
export const jobJSON = async (id, name, signal) => JSON.parse(new TextDecoder().decode(await jobFile(id, name, signal)));

/**
 * Says why a file cannot be had.
 * @param {string} what
 * @param {unknown} error
 */
export function unavailable(what, error) {
  if (!(error instanceof Refusal) || (error.status !== 404 && error.status !== 410)) return failure(`${what} could not be loaded`, error);
  const why = "Retention removes a job's files after the time that the daemon's config sets. The verdict stays in the ledger for ever.";
  return notice("plain", `${what} is not kept`, el("p", "", error.message), el("p", "", why));
}

/** @param {string} id */
export function downloads(id) {
  const trouble = el("div", { role: "status" });
  /** @param {string} name */
  async function download(name) {
    try {
      save(name, await jobFile(id, name));
      fill(trouble);
    } catch (error) {
      fill(trouble, unavailable(name, error));
    }
  }
  return card("Downloads",
    el("div", "downloads", FILES.map((name) => button(name, () => download(name)))),
    trouble,
    el("p", "", link(["verify", id], "Verify the receipt in this browser")),
  );
}

/**
 * A plain link could not carry the session's header. The type keeps a browser from rendering the file.
 * @param {string} name
 * @param {BlobPart} content
 */
export function save(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
