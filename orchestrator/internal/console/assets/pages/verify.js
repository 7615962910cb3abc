// Verifies a receipt in the browser. Neither the receipt nor the key is sent anywhere.

import { jobFile } from "../api.js";
import { button, el, fill } from "../dom.js";
import { number, when } from "../format.js";
import { RECEIPT } from "../job/files.js";
import { authority, verdictTone } from "../job/status.js";
import { badge, card, code, facts, failure, field, notice } from "../parts.js";
import { BadKey, NotVerified, hex } from "../receipt/encoding.js";
import { parseLogKey } from "../receipt/key.js";
import { Trust } from "../receipt/trust.js";
import { MAX_RECEIPT_SIZE, verify } from "../receipt/verify.js";

/** @import { Child } from "../dom.js" */
/** @import { Receipt } from "../receipt/verify.js" */
/** @import { Page, Visit } from "../types.js" */

/** What was pasted last. It lasts until the tab is closed or reloaded. */
let trustText = "";

/**
 * @param {Visit} visit
 * @returns {Promise<Page>}
 */
export async function verifyPage({ info, signal, id }) {
  /** @type {File | undefined} */
  let file = id ? new File([await jobFile(id, RECEIPT, signal)], `The receipt of job ${id}`) : undefined;
  const chosen = el("span", "sub");
  const outcome = el("div", { class: "stack outcome", role: "status" });
  const trust = el("textarea", { name: "trust", rows: "4", spellcheck: "false", autocapitalize: "none", placeholder: "name+id+key" });
  trust.value = trustText;

  let turn = 0;
  async function update() {
    const mine = ++turn;
    trustText = trust.value;
    fill(chosen, file?.name ?? "No file yet");
    fill(outcome); // An answer must never stand beside another input.
    const view = await judge(file, trustText, info.key);
    if (mine === turn) fill(outcome, view);
  }
  trust.addEventListener("input", update);
  await update();

  const zone = dropZone(chosen, signal, (dropped) => {
    file = dropped;
    update();
  });
  const useDaemonKey = button("Use this daemon's key", () => {
    trust.value = info.key;
    update();
  });
  const caution =
    "The daemon's own key is only as trustworthy as the daemon, and so is this page, which the daemon served. " +
    "To check the daemon itself, get the key another way and run ";
  const content = [
    el("div", "", el("h1", "", "Verify a receipt"), el("p", "muted", "The check runs in this browser. Neither the receipt nor the key leaves it.")),
    el("div", "halves",
      card("Receipt", zone),
      card("Whom you trust", field("A ledger's public key, or a trust file", trust), el("div", "", useDaemonKey),
        el("p", "sub", caution, code("sequester verify"), ".")),
    ),
    outcome,
  ];
  return { title: "Verify", content };
}

/**
 * A file counts wherever on the page it is dropped, as the browser would otherwise open it.
 * @param {HTMLElement} chosen
 * @param {AbortSignal} signal
 * @param {(file: File) => void} onFile
 */
function dropZone(chosen, signal, onFile) {
  const input = el("input", { type: "file", class: "unseen" });
  const zone = el("label", "drop", input, el("strong", "", "Drop a receipt here, or choose one"), chosen);
  input.addEventListener("change", () => {
    if (input.files?.length) onFile(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  });
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop" && event.dataTransfer.files.length) onFile(event.dataTransfer.files[0]);
    }, { signal });
  }
  return zone;
}

/**
 * @param {File | undefined} file
 * @param {string} text A key or a trust file.
 * @param {string} daemonKey
 * @returns {Promise<Child>}
 */
async function judge(file, text, daemonKey) {
  if (!isSecureContext) return notice("warn", "This page cannot verify here", el("p", "", "Browsers offer WebCrypto only over HTTPS or on localhost."));
  if (!text.trim()) return file && notice("plain", "A key is needed", el("p", "", "Paste the key of the ledger that you trust."));
  try {
    const trust = await Trust.parse(text);
    if (!file) return undefined;
    const receipt = await verify(new Uint8Array(await file.slice(0, MAX_RECEIPT_SIZE + 1).arrayBuffer()), trust);
    const ofThisDaemon = hex(receipt.checkpoint.log.key.point) === hex((await parseLogKey(daemonKey)).point);
    return proven(receipt, ofThisDaemon);
  } catch (error) {
    if (error instanceof NotVerified) return failure("Not verified", error);
    if (error instanceof BadKey) return failure("The key is unusable", error);
    return failure("This browser could not run the check", error);
  }
}

/**
 * @param {Receipt} receipt
 * @param {boolean} ofThisDaemon
 */
function proven({ statement, index, checkpoint }, ofThisDaemon) {
  const authorizes = statement.authorizes === "yes";
  const tone = verdictTone(statement.verdict, authorizes);
  const ids = /** @type {const} */ (["commit", "base", "tree", "repo", "content", "packet", "policy", "evidence", "artifact"]);
  return [
    notice(tone, `Verified: ${statement.verdict}, ${authority(authorizes)}`,
      statement.basis === "owner" && el("p", "", "The ledger's owner overrode a reason not to authorize."),
      ofThisDaemon && el("p", "", "The key is this daemon's own."),
      el("p", "", "Compare the commit and the base with what you are about to trust. A receipt cannot tell whether a later entry superseded it."),
    ),
    card("Statement", facts([
      ["Verdict", badge(statement.verdict, tone)],
      ["Basis", statement.basis],
      ["Attempt", statement.attempt !== "0" && `${statement.attempt} on this content, round ${statement.round}`],
      ["Signed", when(Number(statement.time) * 1000)],
      ...ids.map((name) => /** @type {[string, Child]} */ ([name[0].toUpperCase() + name.slice(1), code(statement[name])])),
      ...statement.extensions,
    ])),
    card("Proof", facts([
      ["Log", code(checkpoint.log.key.name)],
      ["Entry", `${number(index)} of ${number(checkpoint.size)}`],
      ["Root", code(hex(checkpoint.root))],
      ["Cosigned by", checkpoint.cosigners.join(", ") || "no witness that you named"],
    ])),
  ];
}
