// The statement of docs/ledger.md, in its one valid encoding.

import { NotVerified } from "./encoding.js";

/** @import { Bytes } from "./encoding.js" */

const MAX_SIZE = 1024;
const MAX_COUNT = 2 ** 31 - 1;
const LAST_SECOND = 253402300799;

const DIGEST = /^[0-9a-f]{64}$/;
const OBJECT = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
const NUMBER = /^(0|[1-9]\d*)$/;
const EXTENSION = /^(x-[a-z0-9-]+) ([!-~](?:[ -~]*[!-~])?)$/;

/** The lines, in their order. */
const FIELDS = {
  repo: DIGEST,
  commit: OBJECT,
  tree: OBJECT,
  base: /^([0-9a-f]{40}|[0-9a-f]{64}|none)$/,
  content: DIGEST,
  packet: DIGEST,
  policy: DIGEST,
  evidence: DIGEST,
  artifact: /^([0-9a-f]{64}|none)$/,
  attempt: NUMBER,
  round: NUMBER,
  basis: /^(model|panel|owner|none)$/,
  verdict: /^(approve|revise|reject|incomplete|checked)$/,
  authorizes: /^(yes|no)$/,
  time: NUMBER,
};

/** @typedef {Record<keyof typeof FIELDS, string>} Fields */
/** @typedef {Fields & {extensions: [name: string, value: string][]}} Statement */

/** @param {string} why */
const invalid = (why) => new NotVerified(`the statement is invalid: ${why}`);

/**
 * It authenticates nothing.
 * @param {Bytes} bytes
 * @returns {Statement}
 */
export function parseStatement(bytes) {
  if (bytes.length > MAX_SIZE) throw invalid("it has over 1,024 bytes");
  const lines = String.fromCharCode(...bytes).split("\n");
  if (lines.shift() !== "sequester/verdict/v1") throw invalid("it is not a version 1 verdict");
  if (lines.pop() !== "") throw invalid("its last line is not ended");

  const entries = Object.entries(FIELDS).map(([name, form]) => {
    const line = lines.shift() ?? "";
    const value = line.slice(name.length + 1);
    if (!line.startsWith(`${name} `) || !form.test(value)) throw invalid(`its ${name} line is missing or malformed`);
    return [name, value];
  });
  const fields = /** @type {Fields} */ (Object.fromEntries(entries));
  const flaw = impossibility(fields);
  if (flaw) throw invalid(flaw);
  return { ...fields, extensions: parseExtensions(lines) };
}

/** @param {string[]} lines */
function parseExtensions(lines) {
  let previous = "";
  return lines.map((line) => {
    const [, name, value] = EXTENSION.exec(line) ?? [];
    if (!name || name <= previous) throw invalid("an extension is malformed or out of order");
    previous = name;
    return /** @type {[string, string]} */ ([name, value]);
  });
}

/**
 * Says why no review can have made these fields, if none can.
 * @param {Fields} fields
 */
function impossibility({ commit, tree, base, artifact, attempt, round, basis, verdict, authorizes, time }) {
  const modelRan = attempt !== "0";
  if ([tree, base].some((id) => id !== "none" && id.length !== commit.length)) return "its object ids differ in length";
  if (Number(attempt) > MAX_COUNT || Number(round) > MAX_COUNT || Number(time) > LAST_SECOND) return "a number is too large";
  if (authorizes === "yes" && verdict !== "approve" && basis !== "owner") return `${verdict} cannot authorize`;
  if (artifact !== "none" && authorizes === "no") return "it names an artifact, but does not authorize";
  if (verdict === "incomplete") return ""; // A review can break off before, during or after an attempt.
  if (modelRan !== (round !== "0")) return "attempt and round disagree on whether a model ran";
  if (verdict !== "revise" && modelRan === (verdict === "checked")) return `${verdict} is impossible with attempt ${attempt}`;
  if (basis !== "owner" && modelRan === (basis === "none")) return `basis ${basis} is impossible with attempt ${attempt}`;
  return "";
}
