/** @import { Column } from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { isNumeric } from "../lib/fields.js";
import { formatBytes, formatCount, formatNumber, plural } from "../lib/format.js";
import { block, call } from "../lib/queries.js";
import { barChart, shareBar } from "./charts.js";
import { facts } from "./controls.js";
import { preview, valueTree } from "./value.js";

/**
 * @typedef {object} Statistics
 * @property {number} count
 * @property {number} nullCount
 * @property {number | null} distinctCount
 * @property {boolean} exact
 * @property {unknown} [min]
 * @property {unknown} [max]
 * @property {number | null} [mean]
 * @property {{ from: unknown, to: unknown, count: number }[] | null} [histogram]
 * @property {{ value: unknown, count: number }[] | null} [topValues]
 */

/** @param {Column} column */
const isSized = (column) => column.kind === "BLOB" || column.kind === "BINARY";

/** @param {Column} column */
const isOrdered = (column) => isSized(column) || isNumeric(column) || /^(date|time)/.test(column.type);

/** @param {Column} column */
export const hasStatistics = (column) => column.kind === "SCALAR" || isSized(column);

/**
 * Asks for a histogram where values lie on a line, and otherwise for the commonest ones.
 * @param {Column} column
 */
export function statisticsSelection(column) {
  const shape = isOrdered(column)
    ? ["min max mean", "histogram(bins: 24) { from to count }"]
    : ["topValues(first: 10) { value count }"];
  return block(call("column", { path: column.path }), block("statistics", "count nullCount distinctCount exact", shape));
}

/**
 * @param {Column} column
 * @param {Statistics} statistics
 */
export function statisticsPanel(column, { count, nullCount, distinctCount, exact, min, max, mean, histogram, topValues }) {
  /** @param {unknown} value */
  const label = (value) =>
    typeof value === "number"
      ? (isSized(column) ? formatBytes : formatNumber)(value)
      : typeof value === "string"
        ? value
        : preview(value);
  const bins = histogram ?? [];
  const common = topValues ?? [];
  const chart =
    bins.length > 0 &&
    barChart(
      bins.map(({ from, to, count }) => ({ parts: [count], label: `${label(from)} to ${label(to)}: ${plural(count, "value")}` })),
      {
        title: isSized(column) ? "Values by size" : "Distribution",
        from: label(bins[0].from),
        to: label(bins.at(-1)?.to),
        format: formatCount,
      },
    );
  const ranking =
    common.length > 0 &&
    h(
      "figure",
      { class: "top-values" },
      h("figcaption", {}, exact ? "Most common values" : "Most common values, with the least that each count can be"),
      common.map(({ value, count }) =>
        h("div", {}, valueTree(value), shareBar(count, common[0].count), h("span", { class: "numeric" }, formatCount(count))),
      ),
    );
  return h(
    "div",
    { class: "statistics" },
    chart || ranking || h("p", { class: "muted" }, "There are no values to chart."),
    facts([
      ["Values", formatCount(count)],
      ["Nulls", formatCount(nullCount)],
      [isSized(column) ? "Smallest" : "Minimum", min != null && label(min)],
      [isSized(column) ? "Largest" : "Maximum", max != null && label(max)],
      ["Mean", mean != null && !/^(date|time)/.test(column.type) && label(mean)],
      ["Distinct", distinctCount != null && !isSized(column) && `${exact ? "" : "about "}${formatCount(distinctCount)}`],
    ]),
  );
}
