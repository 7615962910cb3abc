// The daemon's API. A session is a cookie that scripts cannot read, and a secret that goes
// in a header. Browsers send a cookie to every port of its host, but storage is per port,
// so another server on this machine never has both.

/** @import { Problem } from "./types.js" */

const SECRET = "sequester.session";

/** Dispatches "ended" when the daemon no longer accepts the session. */
export const session = new EventTarget();

/** The daemon's problem+json answer. The status is 0 if there was no answer. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {Problem} problem
   */
  constructor(status, problem) {
    super(problem.detail);
    this.status = status;
    this.hints = problem.hints ?? [];
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal}} options
 */
export async function request(method, path, { body, signal } = {}) {
  const secret = localStorage.getItem(SECRET);
  const headers = new Headers(body && { "Content-Type": "application/json" });
  if (secret) headers.set("X-Sequester-Session", secret);
  const sent = fetch(path, { method, headers, signal, body: JSON.stringify(body), cache: "no-store", redirect: "error" });
  const response = await sent.catch(() => {
    signal?.throwIfAborted();
    throw new Refusal(0, { detail: "the daemon does not answer", hints: ["check that `sequester serve` is running"] });
  });
  if (response.ok) return response;
  // Another tab may have logged in anew while this request was on its way.
  if (response.status === 401 && secret && secret === localStorage.getItem(SECRET)) {
    localStorage.removeItem(SECRET);
    session.dispatchEvent(new Event("ended"));
  }
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, { detail: `the daemon answered with status ${response.status}`, ...problem });
}

/**
 * @template Answer
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
export const get = async (path, signal) => (await request("GET", path, { signal })).json();

/**
 * @template Answer
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<Answer>}
 */
export const post = async (path, body) => (await request("POST", path, { body })).json();

/** @param {string} id */
export const jobPath = (id) => `/v1/jobs/${encodeURIComponent(id)}`;

/**
 * @param {string} id
 * @param {string} name
 * @param {AbortSignal} [signal]
 */
export async function jobFile(id, name, signal) {
  const response = await request("GET", `${jobPath(id)}/files/${name}`, { signal });
  return new Uint8Array(await response.arrayBuffer());
}

export const hasSession = () => localStorage.getItem(SECRET) !== null;

/** @param {{token: string} | {code: string}} proof */
export async function logIn(proof) {
  localStorage.removeItem(SECRET);
  /** @type {{secret: string}} */
  const { secret } = await post("/v1/session", proof);
  localStorage.setItem(SECRET, secret);
}

/** The secret is forgotten even if the daemon cannot be told, which makes the cookie useless. */
export async function logOut() {
  await request("DELETE", "/v1/session").catch(() => {});
  localStorage.removeItem(SECRET);
}
