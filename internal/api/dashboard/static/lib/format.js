// Numbers and times as people read them, in the time zone of the scope on show.

const days = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });
let dates = days;
let moments = days;
let fieldDays = days;
const spans = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const compacts = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {string} timeZone */
export function showTimesIn(timeZone) {
  dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone });
  moments = new Intl.DateTimeFormat(undefined, {
    year: "numeric",
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    timeZoneName: "short",
    timeZone,
  });
  fieldDays = new Intl.DateTimeFormat("en", { year: "numeric", month: "2-digit", day: "2-digit", timeZone });
}

/**
 * The day of a time as a date field holds it, such as 2025-03-31.
 * @param {string} time
 */
export function dayOf(time) {
  if (Number.isNaN(Date.parse(time))) return "";
  const { year, month, day } = Object.fromEntries(
    fieldDays.formatToParts(new Date(time)).map(({ type, value }) => [type, value]),
  );
  return `${year.padStart(4, "0")}-${month}-${day}`;
}

/**
 * A day of the calendar, such as 2025-03-31, which is the same in every zone.
 * @param {string} day
 */
export const calendarDay = (day) => readable(day, days);

/** @param {string} time */
export const date = (time) => readable(time, dates);

/** @param {string} time */
export const moment = (time) => readable(time, moments);

/**
 * Postgres holds times that JavaScript cannot read, such as those BC.
 * @param {string} time
 * @param {Intl.DateTimeFormat} format
 */
function readable(time, format) {
  return Number.isNaN(Date.parse(time)) ? time : format.format(new Date(time));
}

/**
 * "3 hours ago" or "in 5 minutes", and a date beyond a week.
 * @param {string} time
 */
export function relative(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  const distance = Math.abs(minutes);
  if (distance < 1) return "just now";
  if (distance < 60) return spans.format(Math.round(minutes), "minute");
  if (distance < 24 * 60) return spans.format(Math.round(minutes / 60), "hour");
  return distance < 7 * 24 * 60 ? spans.format(Math.round(minutes / (24 * 60)), "day") : date(time);
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 90 * 60 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/** @param {number} number */
export const compact = (number) => compacts.format(number);

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @type {(count: number, one: string, many?: string) => string} */
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * "reach_out_user" as "reach out user".
 * @param {string} name
 */
export const spaced = (name) => name.replaceAll("_", " ").toLowerCase();
