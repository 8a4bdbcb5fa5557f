// A column's statistics as bars, each with its exact range and the filter that selects it.

/** @import { Filter, Operand } from "./filters.js" */
/** @import { Column } from "./types.js" */
import { isJson, isNumeric } from "./fields.js";
import { formatCount } from "./format.js";
import { block, call } from "./queries.js";

/**
 * @typedef {object} Statistics
 * @property {number} count
 * @property {number} nullCount
 * @property {number | null} distinctCount
 * @property {boolean} exact
 * @property {Operand | null} [min]
 * @property {Operand | null} [max]
 * @property {number | null} [mean]
 * @property {{ from: Operand, to: Operand, count: number }[] | null} [histogram]
 * @property {{ value: any, count: number }[] | null} [topValues]
 */

/** @typedef {{ name: string, count: number, filter: Filter }} Bar */

/** @param {Column} column */
export const isSized = (column) => column.kind === "BLOB" || column.kind === "BINARY";

/** @param {Column} column */
const isOrdered = (column) => isSized(column) || (!column.labels && (isNumeric(column) || /^(date|time)/.test(column.type)));

/** @param {Column} column */
const isWhole = (column) => isSized(column) || /^(u?int|duration)/.test(column.type);

/**
 * Asks for a histogram where values lie on a line, and for the commonest ones.
 * @param {Column} column
 * @param {number} bars 0 asks only for the counts.
 * @param {object} [conditions]
 */
export function statisticsSelection(column, bars, conditions = {}) {
  const line = bars > 0 && isOrdered(column) && ["min max mean", `histogram(bins: ${bars}, round: true) { from to count }`];
  const top = bars > 0 && `topValues(first: ${bars}) { value count }`;
  const statistics = block(call("statistics", conditions), "count nullCount distinctCount exact", line, top);
  return block(call("column", { path: column.path }), statistics);
}

/**
 * A value in full. Only a time's trailing zeros are left out.
 * @param {unknown} value
 * @param {Column} column
 */
export function nameOf(value, column) {
  if (isSized(column)) return `${formatCount(Number(value))} B`;
  if (isJson(column)) return JSON.stringify(value);
  if (column.type.startsWith("time")) return String(value).replace(/\.0+(?=Z?$)/, "");
  return column.labels?.[Number(value)] ?? (value === "" ? '""' : String(value));
}

/**
 * Values on a line are binned, unless they are so few that each can have a bar.
 * @param {Column} column
 * @param {Statistics} statistics
 * @returns {{ bars: Bar[], isRanked: boolean }} Ranked bars are the commonest values, and the others are in order.
 */
export function barsOf(column, { histogram, topValues, distinctCount, exact }) {
  const subject = isSized(column) ? { sizeOf: column.path } : { column: column.path };
  const common = topValues ?? [];
  /** @type {(counted: { value: any, count: number }) => Bar} */
  const barOf = ({ value, count }) => ({ name: nameOf(value, column), count, filter: { ...subject, eq: value } });
  if (!histogram) return { bars: common.map(barOf), isRanked: true };

  const areFew = exact && common.length === distinctCount && common.every(({ value }) => typeof value === "number");
  if (areFew && (!isWhole(column) || 2 * common.length < histogram.length))
    return { bars: common.toSorted((a, b) => a.value - b.value).map(barOf), isRanked: false };
  const bars = histogram.map(({ from, to, count }, i) => {
    const last = i === histogram.length - 1 ? to : before(to, column);
    if (last === from) return barOf({ value: from, count });
    const name = `${nameOf(from, column)} to ${last === undefined ? "under " : ""}${nameOf(last ?? to, column)}`;
    return { name, count, filter: { ...subject, ge: from, ...(last === undefined ? { lt: to } : { le: last }) } };
  });
  return { bars, isRanked: false };
}

/**
 * The whole number or the day before an edge. Other types have no value just before it that is worth naming.
 * @param {Operand} edge
 * @param {Column} column
 */
function before(edge, column) {
  if (column.type.startsWith("date")) return new Date(Date.parse(String(edge)) - 86_400_000).toJSON()?.split("T")[0];
  if (!isWhole(column)) return undefined;
  const previous = BigInt(edge) - 1n;
  return Number.isSafeInteger(Number(previous)) ? Number(previous) : String(previous);
}
