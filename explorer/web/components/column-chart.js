/** @import { Bar, Statistics } from "../lib/distribution.js" */
/** @import { Filter } from "../lib/filters.js" */
/** @import { Column } from "../lib/types.js" */
import { barsOf, isSized, nameOf } from "../lib/distribution.js";
import { fill, h } from "../lib/dom.js";
import { isJson } from "../lib/fields.js";
import { exactBytes, formatBytes, formatCount, formatNumber, formatShare, plural } from "../lib/format.js";

/**
 * The small chart over a column of the grid: its bars, a line that reads them out, and its share of nulls.
 * @param {Column} column
 * @param {Statistics} statistics
 * @param {{ linkTo: (filter: Filter) => string | undefined, ofItems: boolean }} options `ofItems` says that it counts the items of lists.
 */
export function columnChart(column, statistics, { linkTo, ofItems }) {
  const { count, nullCount, distinctCount, exact } = statistics;
  const found = barsOf(column, statistics);
  // Bars of one row each would say nothing, and past exact counting they are of arbitrary values.
  const bars = found.isRanked && (distinctCount ?? 0) > found.bars.length && found.bars[0]?.count <= 1 ? [] : found.bars;
  const highest = Math.max(...bars.map((bar) => bar.count));
  const qualifier = exact ? "" : found.isRanked ? "at least " : "about ";

  const legend = found.isRanked ? h("span", {}, bars.map((bar) => bar.name).join(" · ")) : axis(column, statistics);
  const readout = h("div", { class: "mini-line" }, legend);
  /** @type {(bar: Bar, index: number) => HTMLElement} */
  function draw({ name, count, filter }, index) {
    const label = `${name}: ${qualifier}${plural(count, ofItems ? "item" : "row")}`;
    const show = () => fill(readout, h("span", {}, name), h("strong", {}, `${exact ? "" : "≈"}${formatCount(count)}`));
    const href = count > 0 && !isJson(column) && linkTo(filter);
    const props = { class: "mini-bar", title: label, "aria-label": label, onpointerenter: show, onfocus: show };
    const fillUp = count > 0 && h("span", { style: { height: `${(100 * count) / highest}%` } });
    const isFirst = index === bars.findIndex((bar) => bar.count > 0);
    return href ? h("a", { ...props, href, tabindex: isFirst ? 0 : -1 }, fillUp) : h("div", { ...props, role: "img" }, fillUp);
  }
  const reset = () => fill(readout, legend);

  const distinct =
    distinctCount != null && found.isRanked && count > 0 && `${exact ? "" : "≈"}${formatCount(distinctCount)} distinct`;
  const nulls = `${formatShare(nullCount, count + nullCount)} null`;
  const nullsTitle = `${formatCount(nullCount)} of ${plural(count + nullCount, ofItems ? "item" : "row")}`;
  const nullsLink = !ofItems && linkTo({ column: column.path, isNull: true });
  return [
    h(
      "div",
      { class: `mini-bars ${exact ? "" : "approximate"}`, onpointerleave: reset, onfocusout: reset, onkeydown: moveBetweenBars },
      bars.map(draw),
    ),
    readout,
    h(
      "div",
      { class: "mini-line" },
      h("span", {}, distinct || (!exact && "approximate") || (bars.length === 0 && nullCount === 0 && !ofItems && "no nulls")),
      nullCount > 0 && h(nullsLink ? "a" : "span", { class: "mini-nulls", title: nullsTitle, href: nullsLink }, nulls),
    ),
  ];
}

/**
 * The least and the greatest value. Long numbers are rounded, but never so far that the two look alike.
 * @param {Column} column
 * @param {Statistics} statistics
 */
function axis(column, { min, max }) {
  if (min == null || max == null) return [];
  return [...new Set([min, max])].map((value) => {
    const name = nameOf(value, column);
    if (isSized(column)) return h("span", { title: exactBytes(Number(value)) }, formatBytes(Number(value)));
    if (column.type.startsWith("timestamp") && String(min).split("T")[0] !== String(max).split("T")[0])
      return h("span", { title: name }, name.split("T")[0]);
    if (typeof value !== "number" || name.length <= 8 || Number.isInteger(value)) return h("span", { title: name }, name);
    const scale = Math.abs(value) / (Number(max) - Number(min) || Math.abs(value));
    return h("span", { title: name }, formatNumber(value, Math.min(17, 3 + Math.max(0, Math.ceil(Math.log10(scale))))));
  });
}

/** @param {KeyboardEvent} event */
function moveBetweenBars(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || !(event.currentTarget instanceof Element)) return;
  const links = [...event.currentTarget.querySelectorAll("a")];
  event.preventDefault();
  links[links.findIndex((link) => link === event.target) + step]?.focus();
}
