// Reads one file's section of change.diff, and finds the lines that findings are about.

/** @import { Finding } from "../types.js" */

/**
 * @typedef {object} Line
 * @property {"note" | "hunk" | "added" | "removed" | "same"} kind
 * @property {string} text
 * @property {number} [before] Its number in the base.
 * @property {number} [after] Its number in the commit.
 * @property {Finding[]} [findings]
 */

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@/;
// The manifest tells the same, and is shown in the file's heading.
const HEADER = /^(diff --git|new file mode|deleted file mode|old mode|new mode|rename from|rename to|---|\+\+\+) /;

/**
 * @param {string} section
 * @returns {Line[]}
 */
export function parsePatch(section) {
  /** @type {Line[]} */
  const lines = [];
  let [before, after, inHunk] = [0, 0, false];
  for (const line of section.split("\n")) {
    const [hunk, text] = [HUNK.exec(line), line.slice(1)];
    if (hunk) {
      [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      lines.push({ kind: "hunk", text: line });
    } else if (inHunk && line.startsWith("+")) {
      lines.push({ kind: "added", text, after: after++ });
    } else if (inHunk && line.startsWith("-")) {
      lines.push({ kind: "removed", text, before: before++ });
    } else if (inHunk && line.startsWith(" ")) {
      lines.push({ kind: "same", text, before: before++, after: after++ });
    } else if (HEADER.test(line)) {
      inHunk = false;
    } else if (line) {
      lines.push({ kind: "note", text: line });
    }
  }
  return lines;
}

/**
 * Attaches each anchored finding to its line.
 * @param {Line[]} lines
 * @param {Finding[]} findings
 * @returns {Finding[]} Those about the whole file, or about a line that the diff does not show.
 */
export function attach(lines, findings) {
  /** @type {Map<number | undefined, Line>[]} */
  const [removed, present] = [new Map(), new Map()];
  for (const line of findings.length ? lines : []) {
    if (line.kind === "removed") removed.set(line.before, line);
    else present.set(line.after, line);
  }
  return findings.filter((finding) => {
    const line = (finding.removed ? removed : present).get(finding.line);
    if (line) (line.findings ??= []).push(finding);
    return !line;
  });
}
