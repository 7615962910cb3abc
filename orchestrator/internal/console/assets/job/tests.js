// The run of the candidate's own tests. Its output is the candidate's.

import { el } from "../dom.js";
import { badge, card, code, inBatches } from "../parts.js";

/** @import { Evidence } from "../types.js" */

const LINES_AT_ONCE = 200;

/** @param {Evidence} evidence */
export function testView({ policy, test }) {
  if (!policy.test) return undefined;
  const took = test?.milliseconds ? `${(test.milliseconds / 1000).toFixed(1)} s` : "";
  const output = test?.output && inBatches(el("div", "listing"), test.output.trimEnd().split(/\r?\n/), LINES_AT_ONCE, (line) => el("div", "", line));
  return card("Tests",
    el("div", "heading", badge(test?.outcome || "not run"), code(policy.test.command), el("span", "sub", test?.detail), el("span", "sub", took)),
    output && el("details", "output", el("summary", "", "What the candidate's code printed"), el("div", "stack", output)),
    test?.withheld && el("p", "muted", "The output is withheld: ", test.withheld),
  );
}
