// Requests for a terminal, and the terminals that are open. Approving takes the owner's
// key, which neither the daemon nor this page has.

import { Refusal, get } from "../api.js";
import { el, fill } from "../dom.js";
import { number, when } from "../format.js";
import { polled } from "../live.js";
import { badge, card, code, facts, notice, row, table } from "../parts.js";

/** @import { LiveTerminal, Page, TerminalRequest, Terminals, Visit } from "../types.js" */

/**
 * @param {Visit} visit
 * @returns {Promise<Page>}
 */
export async function terminalsPage({ info, signal }) {
  const title = el("h1", "", "Terminals");
  if (info.caller.role !== "owner") {
    return { title: "Terminals", content: [title, notice("plain", "Only an owner sees the terminals")] };
  }
  const [requests, open, relay] = [el("div"), el("div"), el("div")];
  /** @type {Map<HTMLElement, string>} */
  const shown = new Map();
  /** Leaves alone a part that has not changed, in which a command may be selected.
   * @param {HTMLElement} part @param {unknown} data @param {() => HTMLElement} view */
  function update(part, data, view) {
    if (shown.get(part) !== JSON.stringify(data)) fill(part, view());
    shown.set(part, JSON.stringify(data));
  }
  async function refresh() {
    /** @type {Terminals} */
    const { pending, live, ...rest } = await get("/v1/terminals", signal);
    update(requests, pending, () => card("Requests", listed("Requests", ["Sandbox", "Requester", "Expires", "State"], pending.map(requestRow))));
    update(open, live, () => card("Open", listed("Open terminals", ["Sandbox", "Requester", "Time", "Bytes"], live.map(liveRow))));
    update(relay, rest, () => relayCard(rest));
  }
  try {
    await refresh();
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 404)) throw error;
    return { title: "Terminals", content: [title, el("p", "empty", "Terminals are off. ", code("terminal.owner"), " in the daemon's config turns them on.")] };
  }
  return { title: "Terminals", content: [el("div", "title", title, polled(signal, refresh)), el("div", "stack terminals", requests, open, relay)] };
}

/**
 * @param {string} caption
 * @param {string[]} headings
 * @param {HTMLElement[]} rows
 */
const listed = (caption, headings, rows) => (rows.length ? table(caption, headings, rows) : el("p", "muted", "None."));

/**
 * @param {string} verb
 * @param {string} session
 */
const command = (verb, session) => el("div", "sub", code(`sequester terminal ${verb} ${session}`));

/** @param {TerminalRequest} request */
const requestRow = ({ session, sandbox, requester, expires, approved }) =>
  row([el("strong", "", sandbox), command(approved ? "revoke" : "approve", session)], code(requester), when(expires), approved ? badge("approved", "good") : badge("pending", "warn"));

/** @param {LiveTerminal} terminal */
const liveRow = ({ session, sandbox, requester, opened, expires, bytes_in, bytes_out }) =>
  row([el("strong", "", sandbox), command("revoke", session)], code(requester), [when(opened), el("div", "sub", "until ", when(expires))], `${number(bytes_in)} in, ${number(bytes_out)} out`);

/** @param {Omit<Terminals, "pending" | "live">} terminals */
function relayCard({ address, owner, fault, sandboxes, drops }) {
  const dropped = Object.entries(drops).filter(([, n]) => n).map(([why, n]) => `${number(n)} ${why}`);
  return card(
    "Relay",
    fault && notice("warn", "No terminal can open", el("p", "", fault)),
    facts([["Address", code(address)], ["Owner", code(owner)], ["Sandboxes", sandboxes.join(", ") || "none"], ["Dropped events", dropped.join(", ") || "none"]]),
  );
}
