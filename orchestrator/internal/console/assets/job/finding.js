import { el } from "../dom.js";
import { badge, code, lines, toneOf } from "../parts.js";

/** @import { Finding } from "../types.js" */

/** @param {Finding} finding */
export const place = ({ path, line }) => code(line ? `${path}:${line}` : path);

/**
 * @param {Finding} finding
 * @param {{onItsLine: boolean}} where Anywhere else, it needs its place and its quote.
 */
export function findingView(finding, { onItsLine }) {
  const origin = finding.rule ? `check: ${finding.rule}` : (finding.member ?? "model");
  return el("div", `finding ${toneOf(finding.severity)}`,
    el("div", "heading", badge(finding.severity), !onItsLine && place(finding), el("span", "sub", origin)),
    lines(finding.message),
    !onItsLine && finding.quote && lines(finding.quote, "listing"),
  );
}
