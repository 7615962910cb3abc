// Keeps a page current. An event only says that something changed, and the page then asks
// again: the daemon may skip events for a slow reader, and it alone applies the filters.

import { request } from "./api.js";
import { el, fill } from "./dom.js";

const RETRY_MS = 2000;
const POLL_MS = 5000;
const REFRESH_GAP_MS = 400;

/**
 * Calls refresh whenever the stream at path has news, until the signal aborts.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} refresh Never runs twice at once, and is tried again if it fails.
 * @returns {HTMLElement} A light that says whether the page is current.
 */
export function live(path, signal, refresh) {
  const light = el("span", { class: "light", role: "status" }, "Connecting");
  let [stale, busy] = [false, false];
  async function onNews() {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale && !signal.aborted) {
      stale = false;
      const current = await succeeds(refresh());
      setLight(light, current);
      stale ||= !current;
      await pause(current ? REFRESH_GAP_MS : RETRY_MS, signal);
    }
    busy = false;
  }
  follow(path, signal, onNews, () => setLight(light, false));
  return light;
}

/**
 * Is like live, for what has no stream.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} refresh
 */
export function polled(signal, refresh) {
  const light = el("span", { class: "light good", role: "status" }, "Live");
  const timer = setInterval(async () => document.hidden || setLight(light, await succeeds(refresh())), POLL_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  return light;
}

/** @param {Promise<void>} promise */
const succeeds = (promise) => promise.then(() => true, () => false);

/**
 * @param {HTMLElement} light
 * @param {boolean} current
 */
function setLight(light, current) {
  const label = current ? "Live" : "Reconnecting";
  light.className = `light ${current ? "good" : "warn"}`;
  if (light.textContent !== label) fill(light, label);
}

/**
 * A hidden tab holds no stream, since a browser has only six connections to one server.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {() => void} onNews
 * @param {() => void} onLoss
 */
async function follow(path, signal, onNews, onLoss) {
  while (!signal.aborted) {
    const unchanged = new AbortController();
    document.addEventListener("visibilitychange", () => unchanged.abort(), { signal: unchanged.signal });
    const stop = AbortSignal.any([signal, unchanged.signal]);
    if (!document.hidden) await readEvents(path, stop, onNews).catch(() => stop.aborted || onLoss());
    await pause(RETRY_MS, stop);
    unchanged.abort();
  }
}

/**
 * EventSource cannot send the session's header, so this reads the stream itself.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {() => void} onNews
 */
async function readEvents(path, signal, onNews) {
  const { body } = await request("GET", path, { signal });
  onNews(); // for whatever happened while there was no stream
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    if (lines.some((line) => line.startsWith("data:"))) onNews();
  }
}

/**
 * @param {number} milliseconds
 * @param {AbortSignal} signal Ends the pause early.
 * @returns {Promise<void>}
 */
function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(end, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", end);
    function end() {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    }
  });
}
