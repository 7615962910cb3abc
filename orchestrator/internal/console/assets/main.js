// Chooses the page by the address's fragment, and demands a login first.

import { Refusal, get, hasSession, logIn, logOut, session } from "./api.js";
import { el, fill, fixed, focus, link } from "./dom.js";
import { botsPage } from "./pages/bots.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { ledgerPage } from "./pages/ledger.js";
import { loginPage } from "./pages/login.js";
import { terminalsPage } from "./pages/terminals.js";
import { verifyPage } from "./pages/verify.js";
import { badge, failure, notice } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Info, Page, Visit } from "./types.js" */

/** @type {[RegExp, (visit: Visit) => Promise<Page>][]} */
const ROUTES = [
  [/^\/jobs$/, jobsPage],
  [/^\/jobs\/([0-9a-f]{16})$/, jobPage],
  [/^\/bots$/, botsPage],
  [/^\/terminals$/, terminalsPage],
  [/^\/ledger$/, ledgerPage],
  [/^\/verify(?:\/([0-9a-f]{16}))?$/, verifyPage],
];

let leaving = new AbortController();

/** Ends the requests and streams of the page that is shown, and returns the next one's signal. */
function leave() {
  leaving.abort();
  leaving = new AbortController();
  return leaving.signal;
}

/**
 * @param {Page} page
 * @param {Info} [info] Absent before a login.
 */
function show({ title, content }, info) {
  const first = !fixed("main").querySelector("h1");
  document.title = `${title} · Sequester`;
  fixed("sections").hidden = fixed("account").hidden = !info;
  fixed("bots").hidden = fixed("terminals").hidden = info?.caller.role !== "owner";
  fill(fixed("caller"), info && [el("bdi", "", info.caller.name), info.caller.name !== info.caller.role && badge(info.caller.role)]);
  for (const section of fixed("sections").querySelectorAll("a")) {
    section.ariaCurrent = location.hash.startsWith(section.hash) ? "page" : null;
  }
  fill(fixed("main"), content);
  if (first) return;
  focus(fixed("main").querySelector("h1"));
  scrollTo(0, 0);
}

/** @param {Child} [why] */
function askForLogin(why) {
  leave();
  show(loginPage(route, why));
}

async function route() {
  const code = /^#login=(.*)$/.exec(location.hash)?.[1];
  if (code !== undefined) return redeem(code);
  if (!hasSession()) return askForLogin();

  const signal = leave();
  /** @type {Info | undefined} */
  let info;
  try {
    info = /** @type {Info} */ (await get("/v1/info", signal));
    const page = await open(info, signal);
    if (!signal.aborted) show(page, info);
  } catch (error) {
    if (!signal.aborted) show(failurePage(error, info), info);
  }
}

/**
 * The code leaves the address bar before anything else happens.
 * @param {string} code
 */
async function redeem(code) {
  history.replaceState(null, "", "/");
  try {
    await logIn({ code });
  } catch (error) {
    return askForLogin(failure("That link did not log you in", error));
  }
  await route();
}

/**
 * @param {Info} info
 * @param {AbortSignal} signal
 * @returns {Promise<Page>}
 */
async function open(info, signal) {
  if (!location.hash.startsWith("#/")) history.replaceState(null, "", info.caller.role === "auditor" ? "#/ledger" : "#/jobs");
  const [path, search] = location.hash.slice(1).split("?", 2);
  for (const [pattern, page] of ROUTES) {
    const match = pattern.exec(path);
    if (match) return page({ info, signal, id: match[1], query: new URLSearchParams(search) });
  }
  return { title: "No such page", content: [el("h1", "", "No such page"), el("p", "", link(["jobs"], "Go to the jobs"))] };
}

/**
 * @param {unknown} error
 * @param {Info} [info]
 * @returns {Page}
 */
function failurePage(error, info) {
  if (error instanceof Refusal && error.status === 403 && info?.caller.role === "auditor") {
    const why = el("p", "", "Jobs quote source code. You can read ", link(["ledger"], "the ledger"), " and ", link(["verify"], "verify receipts"), ".");
    return { title: "Jobs", content: [el("h1", "", "Jobs"), notice("plain", "An auditor does not see jobs", why)] };
  }
  const title = error instanceof Refusal && error.status === 404 ? "Not found" : "This page is not available";
  return { title, content: [el("h1", "", title), failure("It could not be loaded", error)] };
}

fixed("skip").addEventListener("click", (event) => {
  event.preventDefault(); // The fragment is the router's.
  fixed("main").focus();
});
fixed("logout").addEventListener("click", () => {
  leave();
  logOut().then(() => askForLogin());
});
session.addEventListener("ended", () => askForLogin(notice("plain", "Your session has ended", el("p", "", "Log in again to go on."))));
addEventListener("storage", () => hasSession() || askForLogin()); // a logout in another tab
addEventListener("hashchange", route);
route();
