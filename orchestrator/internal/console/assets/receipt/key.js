// Verifier keys, and Ed25519 by the browser's WebCrypto.

import { BadKey, base64, hex, sha256, utf8 } from "./encoding.js";

/** @import { Bytes } from "./encoding.js" */

/**
 * @typedef {object} Key
 * @property {string} name
 * @property {string} id In hex, as its signature lines have it.
 * @property {Bytes} point The public key.
 */

const ED25519 = 1;
const COSIGNATURE = 4;
const ML_DSA = 6;
const MAX_ORIGIN_SIZE = 255;

export const KEY_NAME = /^[^\p{White_Space}+]+$/u;

const NOT_A_KEY = 'it is not a whole, unchanged name+id+key line; "sequester ledger key" prints one';

// The y of each point of small order, and the field's prime.
const SMALL_ORDER = [
  "0000000000000000000000000000000000000000000000000000000000000001",
  "7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffec",
  "0000000000000000000000000000000000000000000000000000000000000000",
  "05fc536d880238b13933c6d305acdfd5f098eff289f4c345b027b2c28f95e826",
  "7a03ac9277fdc74ec6cc392cfa53202a0f67100d760b3cba4fd84d3d706a17c7",
];
const PRIME = "7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed";

/**
 * Browsers differ on points that are of small order or not canonical, so none gets to see one.
 * @param {Bytes} point
 */
function isWeak(point) {
  const bigEndian = point.slice().reverse();
  bigEndian[0] &= 0x7f; // the sign of x
  const y = hex(bigEndian);
  return SMALL_ORDER.includes(y) || y >= PRIME;
}

/**
 * @param {string} name
 * @param {number} type
 * @param {Bytes} point
 */
const keyID = async (name, type, point) => hex((await sha256(utf8(`${name}\n`), [type], point)).slice(0, 4));

/** @param {string} text name+id+base64(type, point) */
async function split(text) {
  const [name, id = "", ...rest] = text.split("+");
  const typed = base64(rest.join("+")) ?? new Uint8Array();
  const [type, point] = [typed[0], typed.slice(1)];
  if (type === ML_DSA) {
    throw new BadKey('this page cannot check an ML-DSA key; "sequester verify" can');
  }
  if (!KEY_NAME.test(name) || point.length !== 32 || id.toLowerCase() !== (await keyID(name, type, point))) {
    throw new BadKey(NOT_A_KEY);
  }
  if (isWeak(point)) {
    throw new BadKey("no key generator makes this public key, and anyone might sign for it; ask for the real one");
  }
  return { name, type, point };
}

/**
 * @param {string} text
 * @returns {Promise<Key>}
 */
export async function parseLogKey(text) {
  const { name, type, point } = await split(text);
  if (type === COSIGNATURE) throw new BadKey('this is a witness\'s key; list it as "witness NAME KEY"');
  if (type !== ED25519 || utf8(name).length > MAX_ORIGIN_SIZE) throw new BadKey(NOT_A_KEY);
  return { name, id: await keyID(name, ED25519, point), point };
}

/**
 * Some witnesses publish a plain Ed25519 key. They still sign as cosigners.
 * @param {string} text
 * @returns {Promise<Key>}
 */
export async function parseWitnessKey(text) {
  const { name, type, point } = await split(text);
  if (type !== ED25519 && type !== COSIGNATURE) throw new BadKey(NOT_A_KEY);
  return { name, id: await keyID(name, COSIGNATURE, point), point };
}

/**
 * @param {Key} key
 * @param {string} message
 * @param {Bytes} signature
 */
export async function isSignedBy(key, message, signature) {
  if (signature.length !== 64 || isWeak(signature.slice(0, 32))) return false;
  const imported = await crypto.subtle.importKey("raw", key.point, "Ed25519", false, ["verify"]);
  return crypto.subtle.verify("Ed25519", imported, signature, utf8(message));
}
