// Between RFC 3339, which schemas ask for, and the local time of a browser's date and time control.

import { clock, day } from "../../../util/format.js";

const DATE_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/**
 * Gives "" for a text that is no date and time.
 * @param {string} text
 */
export function toLocal(text) {
  const time = DATE_TIME.test(text) ? Date.parse(text) : Number.NaN;
  return Number.isNaN(time) ? "" : `${day(time)}T${clock(time)}`;
}

/**
 * Adds the offset that the reader's time zone has on that day.
 * @param {string} local
 */
export function fromLocal(local) {
  const date = new Date(local);
  if (Number.isNaN(date.getTime())) return "";
  const minutes = -Math.round(date.getTimezoneOffset());
  const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return `${day(date.getTime())}T${clock(date.getTime())}${minutes < 0 ? "-" : "+"}${offset}`;
}
