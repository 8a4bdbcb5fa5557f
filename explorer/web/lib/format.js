const whole = new Intl.NumberFormat("en");
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} n */
export const formatCount = (n) => whole.format(n);

/**
 * Rounds a figure that we derived, and says so if that changed it. Cells are never rounded.
 * @param {number} n
 * @param {number} [digits] The significant ones to keep. Those before the point are always kept.
 */
export function formatNumber(n, digits = 4) {
  const rounded = Math.abs(n) >= 10 ** digits && Math.abs(n) < 1e15 ? Math.round(n) : Number(n.toPrecision(digits));
  return rounded === n ? String(n) : `≈${rounded}`;
}

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${formatCount(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let unit = 0;
  for (; bytes >= 1023.5 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit === 0 || bytes >= 99.95 ? 0 : 1)} ${units[unit]}`;
}

/**
 * What stands behind a size in KiB or more.
 * @param {number} bytes
 */
export const exactBytes = (bytes) => `${bytes < 1024 ? "" : "Rounded from "}${plural(bytes, "byte")}`;

/**
 * @param {number} part
 * @param {number} total
 */
export function formatShare(part, total) {
  const percent = total > 0 ? (100 * part) / total : 0;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  return percent > 99.9 && percent < 100 ? ">99.9%" : `${formatNumber(percent, percent < 1 ? 1 : percent < 10 ? 2 : 3)}%`;
}

/** @param {number} seconds */
export function formatClock(seconds) {
  if (!Number.isFinite(seconds)) return "–:––";
  const rounded = Math.round(seconds);
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const pad = (/** @type {number} */ n) => String(n).padStart(2, "0");
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(rounded % 60)}`;
}

/** @param {number} seconds */
export const exactDuration = (seconds) => `${Number.isInteger(seconds) ? "" : "Rounded from "}${seconds} seconds`;

/** @param {string} instant */
export const formatInstant = (instant) => calendar.format(new Date(instant));

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const SPANS = [
  ["year", 31_557_600],
  ["month", 2_629_800],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {number} seconds */
export function formatLifetime(seconds) {
  const [unit, length] = SPANS.slice(2).find(([, length]) => seconds % length === 0) ?? ["second", 1];
  return plural(seconds / length, unit);
}

/** @param {string} instant */
export function formatAgo(instant) {
  const seconds = (Date.parse(instant) - Date.now()) / 1000;
  const span = SPANS.find(([, length]) => Math.abs(seconds) >= length);
  return span ? relative.format(Math.round(seconds / span[1]), span[0]) : "just now";
}

/**
 * Turns SMALL_FILES or sideFileBytes into words.
 * @param {string} name
 */
export function toSentence(name) {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replaceAll("_", " ")
    .toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number | null | undefined} measure
 */
export const sum = (items, measure) => items.reduce((total, item) => total + (measure(item) ?? 0), 0);
