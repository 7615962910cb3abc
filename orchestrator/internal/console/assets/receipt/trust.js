// The trust file of docs/receipts.md: whose checkpoints count, and who must have cosigned.

import { BadKey, hex, uint64, utf8 } from "./encoding.js";
import { parseLogKey, parseWitnessKey } from "./key.js";

/** @import { Key } from "./key.js" */
/** @typedef {{key: Key, distrusted: boolean, retiredAt?: bigint}} Log */

export const MAX_TRUST_SIZE = 256 << 10;
const MAX_OF_A_KIND = 32;

export class Trust {
  /** @type {Log[]} */
  logs = [];
  /** @type {{name: string, key: Key}[]} */
  witnesses = [];
  /** @type {{name: string, threshold: number, members: string[]}[]} */
  groups = [];
  /** @type {string | undefined} A witness or group, or "" if none is demanded. */
  quorum;

  /**
   * Reads a key or a trust file. Line endings, byte order marks and the case of keywords do not matter.
   * @param {string} text
   */
  static async parse(text) {
    if (utf8(text).length > MAX_TRUST_SIZE) throw new BadKey("it is over 256 KiB, which no trust file is");
    if (text.includes("PRIVATE+KEY+") || text.includes("PRIVATE KEY")) {
      throw new BadKey('this is a private key; keep it secret and use the public one, which "sequester ledger key" prints');
    }
    const trust = new Trust();
    const lines = text.trimEnd().split(/\r?\n/);
    for (const [index, line] of lines.entries()) {
      try {
        await trust.#addLine(line.replace(/^\ufeff/, ""));
      } catch (error) {
        throw error instanceof BadKey && lines.length > 1 ? new BadKey(`line ${index + 1}: ${error.message}`) : error;
      }
    }
    if (trust.logs.length === 0) throw new BadKey('it names no log; add the line that "sequester ledger key" prints');
    if (trust.witnesses.length > 0 && trust.quorum === undefined) {
      throw new BadKey('it has witnesses but no quorum; add "quorum NAME", or "quorum none" to demand no cosignature');
    }
    return trust;
  }

  /** @param {string[]} cosigners The names of the witnesses who have cosigned. */
  quorumIsMet(cosigners) {
    const satisfied = new Set(cosigners);
    for (const { name, threshold, members } of this.groups) {
      if (members.filter((member) => satisfied.has(member)).length >= threshold) satisfied.add(name);
    }
    return !this.quorum || satisfied.has(this.quorum);
  }

  /** @param {string} line */
  async #addLine(line) {
    if (/[\0-\x08\x0a-\x1f\x7f]/.test(line)) throw new BadKey("it holds a control character");
    const [first, ...rest] = line.match(/[^ \t]+/g) ?? ["#"];
    const keyword = first.toLowerCase();
    if (first.startsWith("#")) return;

    if (["log", "retired", "distrusted"].includes(keyword)) await this.#addLog(keyword, rest);
    else if (keyword === "witness") await this.#addWitness(rest);
    else if (keyword === "group") this.#addGroup(rest);
    else if (keyword === "quorum") this.#setQuorum(rest);
    else if (rest.length === 0) await this.#addLog("log", [first]);
    else throw new BadKey("a line is a key, or begins with log, retired, distrusted, witness, group or quorum");

    if (Math.max(this.logs.length, this.witnesses.length, this.groups.length) > MAX_OF_A_KIND) {
      throw new BadKey(`there are more than ${MAX_OF_A_KIND} lines of this kind`);
    }
  }

  /**
   * @param {string} standing
   * @param {string[]} words
   */
  async #addLog(standing, words) {
    const retired = standing === "retired";
    demandForm(words, retired ? 2 : 1, retired ? "retired KEY SIZE [URL]" : `${standing} KEY [URL]`);
    const key = this.#unused(await parseLogKey(words[0]));
    const retiredAt = retired ? uint64(words[1].replace(/^0+(?=\d)/, "")) : undefined;
    if (retired && retiredAt === undefined) throw new BadKey("the size of a retired log is its number of entries, in digits");
    if (this.logs.some((log) => log.key.name === key.name)) throw new BadKey("that log is listed twice; keep one line");
    this.logs.push({ key, distrusted: standing === "distrusted", retiredAt });
  }

  /** @param {string[]} words */
  async #addWitness(words) {
    demandForm(words, 2, "witness NAME KEY [URL]");
    this.witnesses.push({ key: this.#unused(await parseWitnessKey(words[1])), name: this.#unclaimed(words[0]) });
  }

  /** @param {string[]} words */
  #addGroup([name, howMany, ...members]) {
    if (members.length === 0) throw new BadKey('the form is "group NAME all|any|NUMBER MEMBER..."');
    const digits = howMany.toLowerCase().replace(/^all$/, String(members.length)).replace(/^any$/, "1");
    const threshold = /^\+?\d+$/.test(digits) ? Number(digits) : 0;
    if (threshold < 1 || threshold > members.length) {
      throw new BadKey(`the group's threshold must be all, any, or a number from 1 to ${members.length}`);
    }
    const grouped = new Set(this.groups.flatMap((group) => group.members));
    for (const member of members) {
      if (grouped.has(member)) throw new BadKey(`"${member}" is a member twice, and could count twice`);
      grouped.add(this.#defined(member));
    }
    this.groups.push({ name: this.#unclaimed(name), threshold, members });
  }

  /** @param {string[]} words */
  #setQuorum(words) {
    if (words.length !== 1) throw new BadKey('the form is "quorum NAME" or "quorum none"');
    if (this.quorum !== undefined) throw new BadKey("there is a second quorum line; join the two in a group");
    this.quorum = words[0].toLowerCase() === "none" ? "" : this.#defined(words[0]);
  }

  /**
   * A key under a second name would count twice, as a cosignature does not cover the name.
   * @param {Key} key
   */
  #unused(key) {
    if ([...this.logs, ...this.witnesses].some((other) => hex(other.key.point) === hex(key.point))) {
      throw new BadKey("that public key is listed twice; keep one line");
    }
    return key;
  }

  /** @param {string} name */
  #has(name) {
    return [...this.witnesses, ...this.groups].some((other) => other.name === name);
  }

  /** @param {string} name */
  #unclaimed(name) {
    if (this.#has(name) || name.toLowerCase() === "none") throw new BadKey(`the name "${name}" is taken`);
    return name;
  }

  /** @param {string} name */
  #defined(name) {
    if (!this.#has(name)) throw new BadKey(`no earlier line defines a witness or group "${name}"`);
    return name;
  }
}

/**
 * A line has its needed words, and at most a URL more.
 * @param {string[]} words
 * @param {number} needed
 * @param {string} form
 */
function demandForm(words, needed, form) {
  const hasURL = words.length === needed + 1 && words[needed].includes("://");
  if (words.length !== needed && !hasURL) throw new BadKey(`the form is "${form}"`);
}
