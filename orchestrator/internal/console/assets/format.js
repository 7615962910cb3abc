// Numbers, times and ids in words.

import { el } from "./dom.js";

const CLOCK = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number | bigint} value */
export const number = (value) => value.toLocaleString("en");

/**
 * @param {number} amount
 * @param {string} noun
 */
export const count = (amount, noun, plural = `${noun}s`) => `${number(amount)} ${amount === 1 ? noun : plural}`;

/** @param {string} id */
export const short = (id) => id.slice(0, 12);

/** @param {number} millionths Of the currency in which the config gives prices. */
export const money = (millionths) => (millionths / 1e6).toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 });

/** @param {string | number} time RFC 3339, or Unix milliseconds. */
export function when(time) {
  const date = new Date(time);
  const format = date.getFullYear() === new Date().getFullYear() ? CLOCK : CALENDAR;
  return el("time", { datetime: date.toISOString(), title: date.toISOString() }, format.format(date));
}

/**
 * @param {string} from
 * @param {string} to
 */
export function duration(from, to) {
  const seconds = (Date.parse(to) - Date.parse(from)) / 1000;
  return seconds < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}
