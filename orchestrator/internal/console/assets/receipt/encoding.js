// The one valid spelling of bytes and numbers in a receipt.

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

/** The receipt proves nothing under the key. */
export class NotVerified extends Error {}

/** The key or trust file is unusable, and the receipt was not looked at. */
export class BadKey extends Error {}

/** @param {string} text */
export const utf8 = (text) => new TextEncoder().encode(text);

/** @param {Bytes} bytes */
export const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * Decodes standard, padded base64 whose spare bits are zero.
 * @param {string} text
 * @returns {Bytes | undefined}
 */
export function base64(text) {
  try {
    const binary = atob(text);
    return btoa(binary) === text ? Uint8Array.from(binary, (char) => char.charCodeAt(0)) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Reads a number of 64 bits with no sign or leading zero.
 * @param {string} text
 */
export function uint64(text) {
  return /^(0|[1-9]\d{0,19})$/.test(text) && BigInt(text) < 2n ** 64n ? BigInt(text) : undefined;
}

/**
 * Hashes the parts, one after another.
 * @param {(Bytes | number[])[]} parts
 */
export async function sha256(...parts) {
  const joined = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return new Uint8Array(await crypto.subtle.digest("SHA-256", joined));
}
