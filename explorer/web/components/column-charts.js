// Decides which of the grid's charts are read, and when. Each is a scan of its column.

/** @import { Statistics } from "../lib/distribution.js" */
/** @import { Field } from "../lib/fields.js" */
/** @import { Filter } from "../lib/filters.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { Reply, Table } from "../lib/types.js" */
import { need, request } from "../lib/api.js";
import { statisticsSelection } from "../lib/distribution.js";
import { fill, h, whenVisible } from "../lib/dom.js";
import { cellOf, isBinaryField, isText, mediaOf } from "../lib/fields.js";
import { conditionsOf, withFilter } from "../lib/filters.js";
import { formatBytes, sum } from "../lib/format.js";
import { tableQuery } from "../lib/queries.js";
import { createQueue } from "../lib/queue.js";
import { href } from "../lib/route.js";
import { Cut } from "../lib/values.js";
import { columnChart } from "./column-chart.js";
import { button } from "./controls.js";
import { messageOf } from "./states.js";

const BARS = 20;
/** A chart that would read more than this, or open more fragments, waits for a click. */
const [CHEAP_BYTES, CHEAP_FRAGMENTS] = [32 << 20, 200];
/** So do all the rest once one has taken this long, as it may from a distant store. */
const SLOW_MS = 5000;
/** Texts longer than this are only counted, since their commonest values would fill the reply. */
const LONG_TEXT_BYTES = 200;

/** @param {Table} table */
export function createColumnCharts(table) {
  /** @type {Map<string, Statistics>} By query. */
  const known = new Map();
  const enqueue = createQueue();
  let isSlow = (table.fragmentCount ?? 0) > CHEAP_FRAGMENTS;

  /**
   * @param {Field} field
   * @param {object} context
   * @param {Page} context.page
   * @param {Route} context.route
   * @param {AbortSignal} context.signal
   * @param {Promise<number>} context.conditionBytes What the route's conditions read, which each chart reads again.
   * @param {(reply: Reply) => void} context.account
   */
  return function chartOf(field, { page, route, signal, conditionBytes, account }) {
    const item = field.column.kind === "LIST" && field.column.children?.[0];
    const column = item && item.kind === "SCALAR" ? item : field.column;
    const ofItems = field.inList || column !== field.column;
    const rowBytes = bytesPerRow(field, page);
    const bars = !ofItems && rowBytes > LONG_TEXT_BYTES && column.kind === "SCALAR" ? 0 : BARS;
    const query = tableQuery("Chart", table, statisticsSelection(column, bars, conditionsOf(route)));
    const element = h("div", { class: "column-chart", role: "group", "aria-label": `Chart of ${field.path}` });

    /** @param {Filter} filter */
    function linkTo(filter) {
      if (!ofItems) return href(withFilter(route, filter));
      const isItem = !field.inList && filter.eq !== undefined && (isText(column) || column.labels);
      return isItem ? href(withFilter(route, { column: field.path, contains: String(filter.eq) })) : undefined;
    }
    /** @param {Statistics} statistics */
    const draw = (statistics) => fill(element, columnChart(column, statistics, { linkTo, ofItems }));

    async function load() {
      fill(element, h("div", { class: "skeleton" }));
      try {
        const reply = await request(query, signal);
        isSlow ||= reply.milliseconds > SLOW_MS;
        account(reply);
        const statistics = need(reply, "table", "column", "statistics");
        known.set(query, statistics);
        draw(statistics);
      } catch (error) {
        fill(element, button("alert", "Try again", { class: "button quiet", title: messageOf(error), onclick: load }));
      }
    }

    async function loadIfCheap() {
      const bytes = (await conditionBytes) + rowBytes * table.rowCount;
      const title = `Scans the column, which may read about ${formatBytes(bytes)}`;
      if (bytes <= CHEAP_BYTES && !isSlow) await load();
      else fill(element, button("chart", "Chart", { class: "button quiet", title, onclick: load }));
    }

    const statistics = known.get(query);
    if (statistics) draw(statistics);
    else whenVisible(element, signal, () => enqueue(loadIfCheap));
    return element;
  };
}

/**
 * About what a scan reads of each row, going by the page. Of media it reads only the sizes.
 * @param {Field} field
 * @param {Page} page
 */
function bytesPerRow(field, { entries }) {
  if (field.role === "vector") return 4 * (field.column.dimension ?? 1);
  // Small ordinary values are read on the way to their sizes.
  const sizeBytes = (/** @type {number} */ size) => (!isBinaryField(field) ? 24 : size <= 2048 ? size : 256);
  const total = sum(entries, ({ row }) => {
    if (field.role === "value") return weight(cellOf(row, field));
    return sizeBytes(mediaOf(row, [field])[0]?.size ?? 0) * (field.inList ? row[field.countAlias] : 1);
  });
  return total / entries.length;
}

/**
 * @param {unknown} value
 * @returns {number}
 */
function weight(value) {
  if (value instanceof Cut) return (weight(value.start) * value.length) / value.start.length;
  if (typeof value === "string") return value.length;
  return typeof value === "object" && value ? sum(Object.values(value), weight) : 8;
}
