// Verifies a receipt as docs/ledger.md specifies. Nothing here touches the page or the network.

import { openCheckpoint } from "./checkpoint.js";
import { NotVerified, base64, hex, sha256, uint64 } from "./encoding.js";
import { parseStatement } from "./statement.js";

/** @import { Checkpoint } from "./checkpoint.js" */
/** @import { Bytes } from "./encoding.js" */
/** @import { Statement } from "./statement.js" */
/** @import { Trust } from "./trust.js" */
/** @typedef {{statement: Statement, index: bigint, checkpoint: Checkpoint}} Receipt */

export const MAX_RECEIPT_SIZE = 128 << 10;

const COPY_AGAIN = "copy the original again, byte for byte";

/**
 * Checks that the file proves a verdict to be in a trusted log, and throws NotVerified if not.
 * @param {Bytes} file
 * @param {Trust} trust
 * @returns {Promise<Receipt>}
 */
export async function verify(file, trust) {
  const [proofLines, textLines, signatureLines] = paragraphs(file);
  const { entry, index, path } = parseProof(proofLines);
  const checkpoint = await openCheckpoint(textLines, signatureLines, trust);
  const { retiredAt } = checkpoint.log;
  if (retiredAt !== undefined && index >= retiredAt) {
    throw new NotVerified(`it is entry ${index} of a log that was retired with ${retiredAt} entries`);
  }
  if (!(await isIncluded(entry, index, path, checkpoint))) {
    throw new NotVerified("the statement is not in the signed log: it or its proof was changed");
  }
  return { statement: parseStatement(entry), index, checkpoint };
}

/**
 * Returns the lines of the proof, of the checkpoint's text and of its signatures.
 * @param {Bytes} file
 */
function paragraphs(file) {
  if (file.length > MAX_RECEIPT_SIZE) throw new NotVerified("the file is over 128 KiB, which no receipt is");
  const text = decode(file);
  if (text.startsWith("\ufeff")) throw new NotVerified(`the file was saved with a byte order mark; ${COPY_AGAIN}`);
  if (text.includes("\r\n")) throw new NotVerified(`the file was saved with CRLF line endings; ${COPY_AGAIN}`);
  if (!text.startsWith("c2sp.org/tlog-proof@v1\n")) throw new NotVerified("the file is not a version 1 tlog-proof");
  const parts = text.slice(0, -1).split("\n\n");
  if (parts.length !== 3 || !text.endsWith("\n") || /[\0-\x09\x0b-\x1f]/.test(text)) {
    throw new NotVerified(`the file is cut short, or its white space was changed; ${COPY_AGAIN}`);
  }
  return parts.map((part) => part.split("\n"));
}

/** @param {Bytes} file */
function decode(file) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(file);
  } catch {
    throw new NotVerified(`the file is not UTF-8; ${COPY_AGAIN}`);
  }
}

/** @param {string[]} lines */
function parseProof([, extraLine = "", indexLine = "", ...hashLines]) {
  const malformed = new NotVerified(`the proof is not in its one valid encoding; ${COPY_AGAIN}`);
  const entry = extraLine.startsWith("extra ") ? base64(extraLine.slice("extra ".length)) : undefined;
  const index = indexLine.startsWith("index ") ? uint64(indexLine.slice("index ".length)) : undefined;
  if (!entry || index === undefined) throw malformed;
  const path = hashLines.map((line) => {
    const hash = base64(line);
    if (hash?.length !== 32) throw malformed;
    return hash;
  });
  return { entry, index, path };
}

/**
 * RFC 9162, section 2.1.3.2.
 * @param {Bytes} entry
 * @param {bigint} index
 * @param {Bytes[]} path
 * @param {Checkpoint} checkpoint
 */
async function isIncluded(entry, index, path, { size, root }) {
  if (index >= size) return false;
  let [node, last] = [index, size - 1n];
  let hash = await sha256([0], entry);
  for (const sibling of path) {
    if (last === 0n) return false;
    // A last node that is a left child has no sibling, and rises as it is.
    while (node === last && node % 2n === 0n) [node, last] = [node / 2n, last / 2n];
    hash = node % 2n === 1n ? await sha256([1], sibling, hash) : await sha256([1], hash, sibling);
    [node, last] = [node / 2n, last / 2n];
  }
  return last === 0n && hex(hash) === hex(root);
}
