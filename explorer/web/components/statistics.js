/** @import { Statistics } from "../lib/distribution.js" */
/** @import { Column } from "../lib/types.js" */
import { barsOf, isSized, nameOf } from "../lib/distribution.js";
import { h } from "../lib/dom.js";
import { formatCount, formatNumber, plural } from "../lib/format.js";
import { barChart, shareBar } from "./charts.js";
import { facts } from "./controls.js";
import { valueTree } from "./value.js";

const VALUES_RANKED = 10;

/** @param {Column} column */
export const hasStatistics = (column) => column.kind === "SCALAR" || isSized(column);

/**
 * @param {Column} column
 * @param {Statistics} statistics
 */
export function statisticsPanel(column, statistics) {
  const { count, nullCount, distinctCount, exact, min, max, mean } = statistics;
  const { bars, isRanked } = barsOf(column, statistics);
  const ends = [min, max].map((value) => (value == null ? "" : nameOf(value, column)));
  const about = exact ? "" : "about ";

  const histogram = () =>
    barChart(
      bars.map(({ name, count }) => ({ parts: [count], label: `${name}: ${about}${plural(count, "value")}` })),
      {
        title: `${isSized(column) ? "Values by size" : "Distribution"}${exact ? "" : ", approximate"}`,
        from: ends[0],
        to: ends[1],
        format: (n) => `${exact || n === 0 ? "" : "≈"}${formatCount(n)}`,
        isApproximate: !exact,
      },
    );
  const ranking = () =>
    h(
      "figure",
      { class: "top-values" },
      h("figcaption", {}, exact ? "Most common values" : "Most common values, with the least that each count can be"),
      bars
        .slice(0, VALUES_RANKED)
        .map(({ name, count }) =>
          h(
            "div",
            {},
            valueTree(name),
            shareBar(count, bars[0].count),
            h("span", { class: "numeric" }, `${exact ? "" : "≥"}${formatCount(count)}`),
          ),
        ),
    );
  return h(
    "div",
    { class: "statistics" },
    bars.length === 0 ? h("p", { class: "muted" }, "There are no values to chart.") : isRanked ? ranking() : histogram(),
    facts([
      ["Values", formatCount(count)],
      ["Nulls", formatCount(nullCount)],
      [isSized(column) ? "Smallest" : "Minimum", ends[0] || undefined],
      [isSized(column) ? "Largest" : "Maximum", ends[1] || undefined],
      ["Mean", mean != null && h("span", { title: mean }, formatNumber(mean, 8), isSized(column) && " B")],
      ["Distinct", distinctCount != null && !isSized(column) && `${about}${formatCount(distinctCount)}`],
    ]),
  );
}
