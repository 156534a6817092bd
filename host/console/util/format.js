// Numbers, times and long texts, for people.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number */
export const count = (number) => whole.format(number);

/** @param {number} number */
export const compact = (number) => short.format(number);

/**
 * @param {number} number
 * @param {string} noun
 */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 999.5) return `${compact(ms)} ms`;
  if (ms < 60_000) return `${compact(ms / 1000)} s`;
  if (ms < 3_600_000) return `${compact(ms / 60_000)} min`;
  return `${compact(ms / 3_600_000)} h`;
}

/** @param {number} size */
export function bytes(size) {
  if (size < 1000) return `${size} B`;
  return size < 999_500 ? `${compact(size / 1000)} kB` : `${compact(size / 1_000_000)} MB`;
}

/**
 * @param {number} number
 * @param {number} digits
 */
const pad = (number, digits = 2) => String(number).padStart(digits, "0");

/** @param {number} time */
export function clock(time) {
  const date = new Date(time);
  return `${pad(date.getHours())}:${pad(date.getMinutes())}:${pad(date.getSeconds())}`;
}

/** @param {number} time */
export const preciseClock = (time) => `${clock(time)}.${pad(Math.floor(time % 1000), 3)}`;

/** @param {number} time */
export function day(time) {
  const date = new Date(time);
  return `${date.getFullYear()}-${pad(date.getMonth() + 1)}-${pad(date.getDate())}`;
}

/**
 * The time of day, and the date unless that is today's.
 * @param {number} time
 */
export const moment = (time) => (day(time) === day(Date.now()) ? clock(time) : `${day(time)} ${clock(time)}`);

/**
 * @param {string} text
 * @param {number} most
 */
export function clip(text, most) {
  // A mere slice would keep all of `text` in memory.
  return text.length > most ? structuredClone(`${text.slice(0, most)}…`) : text;
}
