const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} n */
export const formatCount = (n) => whole.format(n);

/** @param {number} n */
export const formatCompact = (n) => (n < 10_000 ? whole.format(n) : compact.format(n));

/**
 * Rounds a figure that we derived or that labels an axis. Cells are never rounded.
 * @param {number} n
 */
export function formatNumber(n) {
  const magnitude = Math.abs(n);
  if (magnitude >= 1e15 || (magnitude < 1e-4 && n !== 0)) return n.toExponential(2);
  return magnitude >= 1000 ? whole.format(Math.round(n)) : significant.format(n);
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
 * @param {number} part
 * @param {number} total
 */
export function formatShare(part, total) {
  const percent = total > 0 ? (100 * part) / total : 0;
  return percent > 0 && percent < 0.1 ? "<0.1%" : `${percent.toFixed(percent === 0 || percent >= 10 ? 0 : 1)}%`;
}

/** @param {number} seconds */
export function formatClock(seconds) {
  if (!Number.isFinite(seconds)) return "–:––";
  const rounded = Math.round(seconds);
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const pad = (/** @type {number} */ n) => String(n).padStart(2, "0");
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(rounded % 60)}`;
}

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
