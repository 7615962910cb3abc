// What was proven of the sandbox before the reviewer ran in it.

import { el } from "../dom.js";
import { badge, card, code, facts, row, table } from "../parts.js";

/** @import { Run } from "../types.js" */

/** @param {Run} run */
export function probesView({ sandbox, probes = [], policy }) {
  if (!sandbox) return el("p", "empty", "No sandbox was started.");
  const rows = probes.map(({ name, outcome, detail }) =>
    row([name, !policy.probes?.includes(name) && el("div", "sub", "not required")], badge(outcome), detail));
  return [
    el("div", "card flush probes", table("Probes", ["Probe", "Outcome", "What it saw"], rows)),
    card("Sandbox", facts([
      ["Backend", [sandbox.backend, " ", sandbox.backend_version]],
      ["Kernel", sandbox.kernel],
      ["Landlock", sandbox.landlock_abi ? `ABI ${sandbox.landlock_abi}` : "none"],
      ["Cgroup", sandbox.cgroup],
      ["Seccomp filter", code(sandbox.seccomp_sha256)],
      ["Identity", code(sandbox.identity)],
      ["Teardown", sandbox.gone ? "all of its processes ended" : "not seen to end"],
    ])),
  ];
}
