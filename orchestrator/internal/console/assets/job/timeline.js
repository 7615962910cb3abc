// What happened between the sandbox, the gate and the provider, in the ledger's order.

import { el } from "../dom.js";
import { count, money, number } from "../format.js";
import { badge, card, code, inBatches, lines, toneOf } from "../parts.js";

/** @import { Child } from "../dom.js" */
/** @import { Call, Caps, GateDecision, Hook, Run, Spend, Submission } from "../types.js" */
/** @typedef {{entry: number, title: Child, word?: string, detail?: Child}} Step */

const STEPS_AT_ONCE = 200;

/** @param {Run} run */
export function timelineView(run) {
  const all = steps(run);
  return [
    run.spend && spendView(run.spend, run.policy.model?.caps),
    card("Calls and gate decisions",
      all.length ? inBatches(el("ol", "timeline"), all, STEPS_AT_ONCE, stepView) : el("p", "muted", "No call to a model is on record."),
    ),
  ];
}

/**
 * @param {Spend} spend
 * @param {Caps | undefined} caps
 */
function spendView(spend, caps) {
  return card("Spend", el("div", "gauges",
    gauge("Requests", spend.requests, caps?.requests, number),
    gauge("Tokens", spend.input_tokens + spend.output_tokens, caps?.tokens, number),
    gauge("Bytes", spend.bytes, caps?.bytes, number),
    spend.money > 0 && gauge("Cost", spend.money, caps?.money_millionths, money),
  ));
}

/**
 * @param {string} label
 * @param {number} used
 * @param {number | undefined} cap
 * @param {(amount: number) => string} format
 */
function gauge(label, used, cap, format) {
  return el("div", "gauge",
    el("span", "sub", label),
    el("span", "", el("strong", "", format(used)), !!cap && el("span", "sub", ` of ${format(cap)}`)),
    !!cap && el("progress", { value: String(used), max: String(cap), "aria-label": `${label}, of the budget` }),
  );
}

/** @param {Run} run */
function steps({ calls = [], decisions = [], results = [], hooks = [], submissions = [] }) {
  let tokens = 0;
  /** @type {Step[]} */
  const all = [
    ...calls.map((call) => callStep(call, (tokens += spent(call)))),
    ...decisions.map(decisionStep),
    ...results.map(({ entry, decision }) => ({ entry, title: ["Result of ", code(decisions[decision - 1]?.tool ?? "a tool")] })),
    ...hooks.map(hookStep),
    ...submissions.map(submissionStep),
  ];
  return all.sort((a, b) => a.entry - b.entry);
}

/**
 * Until a call is settled, its tokens are only reserved.
 * @param {Call} call
 */
const spent = ({ stage, input_tokens = 0, output_tokens = 0 }) => (stage === "settled" ? input_tokens + output_tokens : 0);

/**
 * @param {Call} call
 * @param {number} total The tokens of this call and of those before it.
 * @returns {Step}
 */
function callStep({ entry, number: nth, stage, outcome, detail, input_tokens = 0, output_tokens = 0 }, total) {
  if (stage === "sent") return { entry, title: `Request ${nth} sent` };
  if (stage === "refused") return { entry, title: `Request ${nth}`, word: stage, detail: [outcome, ": ", detail] };
  const usage = `${number(input_tokens)} tokens in, ${number(output_tokens)} out; ${number(total)} so far`;
  return { entry, title: `Reply ${nth}`, word: outcome, detail: [el("div", "", usage), detail] };
}

/**
 * @param {GateDecision} decision
 * @returns {Step}
 */
function decisionStep({ entry, tool, input, allowed, rule, reason }) {
  const detail = [lines(input, "listing"), !allowed && el("div", "", reason), rule && el("div", "", "Rule ", code(rule))];
  return { entry, title: ["Gate: ", code(tool)], word: allowed ? "allowed" : "denied", detail };
}

/**
 * @param {Hook} hook
 * @returns {Step}
 */
function hookStep({ entry, moment, tool, allowed }) {
  if (!moment) return { entry, title: "Hook: an event that could not be read", word: "denied" };
  return { entry, title: [`Hook: ${moment} `, tool && code(tool)], word: moment === "before" && !allowed ? "denied" : undefined };
}

/**
 * @param {Submission} submission
 * @returns {Step}
 */
function submissionStep({ entry, verdict, findings = [], flaw }) {
  const detail = [count(findings.length, "finding"), flaw && `; flawed: ${flaw}`];
  return { entry, title: "The model submitted", word: verdict || "no verdict", detail };
}

/** @param {Step} step */
function stepView({ entry, title, word, detail }) {
  return el("li", toneOf(word ?? ""),
    el("div", "heading", el("span", "", title), word && badge(word), el("span", "sub", `entry ${entry}`)),
    detail && el("div", "muted", detail),
  );
}
