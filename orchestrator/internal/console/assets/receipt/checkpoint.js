// A checkpoint and its signatures: steps 2 to 5 of docs/ledger.md.

import { NotVerified, base64, hex, uint64 } from "./encoding.js";
import { KEY_NAME, isSignedBy } from "./key.js";

/** @import { Bytes } from "./encoding.js" */
/** @import { Key } from "./key.js" */
/** @import { Log, Trust } from "./trust.js" */

/**
 * @typedef {object} Checkpoint
 * @property {Log} log
 * @property {bigint} size
 * @property {Bytes} root
 * @property {string[]} cosigners Those of the trust file's witnesses who signed it.
 */

/** @typedef {{name: string, id: string, bytes: Bytes}} Signature */

const MAX_SIGNATURES = 100;

/**
 * @param {string[]} textLines
 * @param {string[]} signatureLines
 * @param {Trust} trust
 * @returns {Promise<Checkpoint>}
 */
export async function openCheckpoint(textLines, signatureLines, trust) {
  const [origin, sizeLine = "", rootLine = ""] = textLines;
  const [size, root] = [uint64(sizeLine), base64(rootLine)];
  if (textLines.length !== 3 || size === undefined || root?.length !== 32) {
    throw new NotVerified("the signed text is not a checkpoint of three lines");
  }
  const log = trust.logs.find(({ key }) => key.name === origin);
  if (!log) throw new NotVerified(`it is of the log "${origin.slice(0, 80)}", for which you gave no key`);
  if (log.distrusted) throw new NotVerified(`the key of the log "${origin}" is distrusted`);

  const signatures = parseSignatures(signatureLines);
  const text = `${textLines.join("\n")}\n`;
  const signature = signatureOf(log.key, signatures);
  if (!signature) throw new NotVerified("the key that you gave for this log did not sign the checkpoint");
  if (!(await isSignedBy(log.key, text, signature))) {
    throw new NotVerified("the log's signature is wrong: the checkpoint was changed");
  }

  const cosigners = [];
  for (const { name, key } of trust.witnesses) {
    const cosignature = signatureOf(key, signatures);
    if (!cosignature) continue;
    if (!(await isCosignedBy(key, text, cosignature))) throw new NotVerified(`the cosignature of ${name} is wrong`);
    cosigners.push(name);
  }
  if (!trust.quorumIsMet(cosigners)) {
    throw new NotVerified(`the quorum "${trust.quorum}" is not met; "sequester receipt refresh" gets a cosigned receipt`);
  }
  return { log, size, root, cosigners };
}

/**
 * @param {string[]} lines
 * @returns {Signature[]}
 */
function parseSignatures(lines) {
  if (lines.length > MAX_SIGNATURES) throw new NotVerified(`the checkpoint has over ${MAX_SIGNATURES} signatures`);
  if (new Set(lines).size < lines.length) throw new NotVerified("the checkpoint repeats a signature");
  return lines.map((line) => {
    const [dash, name = "", encoded = "", ...more] = line.split(" ");
    const bytes = base64(encoded);
    if (dash !== "\u2014" || !KEY_NAME.test(name) || !bytes || bytes.length < 5 || more.length > 0) {
      throw new NotVerified("a signature line is malformed");
    }
    return { name, id: hex(bytes.slice(0, 4)), bytes: bytes.slice(4) };
  });
}

/**
 * @param {Key} key
 * @param {Signature[]} signatures
 * @returns {Bytes | undefined}
 */
function signatureOf(key, signatures) {
  const own = signatures.filter(({ name, id }) => name === key.name && id === key.id);
  if (own.length > 1) throw new NotVerified(`the checkpoint has two signatures by ${key.name}`);
  return own[0]?.bytes;
}

/**
 * @param {Key} key
 * @param {string} text
 * @param {Bytes} cosignature The time in 8 bytes, then the signature.
 */
async function isCosignedBy(key, text, cosignature) {
  if (cosignature.length < 8) return false;
  const time = BigInt(`0x${hex(cosignature.slice(0, 8))}`);
  return isSignedBy(key, `cosignature/v1\ntime ${time}\n${text}`, cosignature.slice(8));
}
