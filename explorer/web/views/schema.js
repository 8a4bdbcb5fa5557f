/** @import { Column, Reply, Report, Table, View } from "../lib/types.js" */
import { shareBar } from "../components/charts.js";
import { badge, button, byteCount, panel } from "../components/controls.js";
import { loadingState, messageOf, notice, partialErrors } from "../components/states.js";
import { hasStatistics, statisticsPanel } from "../components/statistics.js";
import { valueTree } from "../components/value.js";
import { need, request } from "../lib/api.js";
import { statisticsSelection } from "../lib/distribution.js";
import { fill, h } from "../lib/dom.js";
import { formatCount, plural, sum } from "../lib/format.js";
import { block, columnTree, tableQuery } from "../lib/queries.js";

/** @typedef {Omit<Column, "children"> & { storedBytes: number | null, metadata: object | null, children?: SizedColumn[] }} SizedColumn */
/** @typedef {import("../lib/types.js").Index & { type: string, unindexedRowCount: number | null }} Index */

const BARS = 40;

/**
 * @param {Table} table
 * @param {Report} report
 * @returns {View}
 */
export function createSchemaView(table, report) {
  const element = h("div", { class: "report" }, loadingState());

  /** @type {View["show"]} */
  async function show(_route, signal) {
    const facts = `name path type kind nullable blobEncoding labels metadata${table.role ? "" : " storedBytes"}`;
    const selection = columnTree(facts, depthOf(table.columns));
    const reply = await request(
      tableQuery(
        "Schema",
        table,
        "metadata hasStableRowIds",
        block("columns", selection),
        "indices { name type kind metric columns unindexedRowCount unusedBecause }",
      ),
      signal,
    );
    /** @type {SizedColumn[]} */
    const columns = need(reply, "table", "columns");
    const { indices, metadata, hasStableRowIds } = reply.data.table;
    const largest = Math.max(1, ...columns.map((column) => column.storedBytes ?? 0));
    const described = { bytes: sum(columns, (column) => column.storedBytes), what: "of column pages" };
    const replies = [reply];
    report(replies, described);

    /** @param {SizedColumn} column */
    async function scan(column) {
      const scanned = await request(tableQuery("Statistics", table, statisticsSelection(column, BARS)), signal);
      replies.unshift(scanned);
      report(replies, described);
      return scanned;
    }

    /** @type {(column: SizedColumn, depth: number) => HTMLElement[]} */
    const rowsOf = (column, depth) => [
      ...columnRows(column, depth, largest, scan),
      ...(column.children ?? []).flatMap((child) => rowsOf(child, depth + 1)),
    ];
    const rowIdNote = hasStableRowIds ? "Row ids are stable." : "Row ids are not stable: an update or a compaction changes them.";
    fill(
      element,
      partialErrors(reply.errors),
      panel(
        plural(columns.length, "column"),
        table.role ? rowIdNote : `Stored size counts a column's pages in the data files, without blob payloads. ${rowIdNote}`,
        dataTable(
          ["Column", "Kind", "Type", table.role ? "" : "Stored size", ""],
          columns.flatMap((column) => rowsOf(column, 0)),
          "schema-table",
        ),
      ),
      indices?.length > 0 &&
        panel("Indices", "", dataTable(["Name", "Type", "Columns", "Rows not indexed"], indices.map(indexRow), "index-table")),
      Object.keys(metadata ?? {}).length > 0 &&
        panel("Metadata", "", h("div", { class: "panel-body" }, valueTree(metadata, { budget: { nodes: 1 } }))),
    );
  }

  return { element, show };
}

/** @type {(columns: Column[] | undefined) => number} */
const depthOf = (columns) => (columns?.length ? 1 + Math.max(...columns.map((column) => depthOf(column.children))) : 0);

/**
 * @param {string[]} headings
 * @param {HTMLElement[]} rows
 * @param {string} className
 */
function dataTable(headings, rows, className) {
  const head = h(
    "tr",
    {},
    headings.map((heading) => (heading ? h("th", { scope: "col" }, heading) : h("td"))),
  );
  return h(
    "div",
    { class: "table-scroll" },
    h("table", { class: `data-table ${className}` }, h("thead", {}, head), h("tbody", {}, rows)),
  );
}

/** @param {Index} index */
function indexRow({ name, type, kind, metric, columns, unindexedRowCount, unusedBecause }) {
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, name),
    h(
      "td",
      {},
      [kind ?? type, metric].filter(Boolean).join(", "),
      unusedBecause && h("p", { class: "muted" }, `Not used: ${unusedBecause}`),
    ),
    h("td", {}, h("code", {}, columns.join(", "))),
    h("td", {}, unindexedRowCount == null ? "unknown" : formatCount(unindexedRowCount)),
  );
}

/** @param {Column} column */
function kindBadges({ kind, blobEncoding }) {
  if (kind === "BLOB")
    return badge(blobEncoding === "LEGACY" ? "legacy blob" : "blob v2", "accent", "Selecting it reads only descriptors");
  return badge(kind.toLowerCase(), kind === "VECTOR" ? "good" : "");
}

/**
 * A column's row, and a hidden one beneath it for its statistics.
 * @param {SizedColumn} column
 * @param {number} depth
 * @param {number} largest
 * @param {(column: SizedColumn) => Promise<Reply>} scan
 */
function columnRows(column, depth, largest, scan) {
  const drawer = h("td", { colspan: 5 });
  const drawerRow = h("tr", { class: "statistics-row", hidden: true }, drawer);
  let loaded = false;

  async function onclick() {
    drawerRow.hidden = !drawerRow.hidden;
    toggle.ariaExpanded = String(!drawerRow.hidden);
    if (loaded || drawerRow.hidden) return;
    loaded = true;
    fill(drawer, loadingState(3));
    try {
      const reply = await scan(column);
      fill(drawer, partialErrors(reply.errors), statisticsPanel(column, need(reply, "table", "column", "statistics")));
    } catch (error) {
      loaded = false;
      fill(drawer, notice("danger", "alert", messageOf(error)));
    }
  }

  const toggle = button("chart", "Histogram", {
    class: "button quiet",
    "aria-expanded": "false",
    "aria-label": `Histogram of ${column.path}`,
    title: "Scans the column",
    onclick,
  });
  // The type already names an extension.
  const metadata = Object.entries(column.metadata ?? {}).filter(([key]) => !key.startsWith("ARROW:extension:"));
  const row = h(
    "tr",
    {},
    h("th", { scope: "row", class: depth > 0 && "nested", title: column.path, style: { "--depth": String(depth) } }, column.name),
    h("td", { class: "kinds" }, kindBadges(column)),
    h(
      "td",
      { class: "type" },
      h("code", {}, column.type),
      !column.nullable && h("span", { class: "muted" }, " not null"),
      metadata.length > 0 && valueTree(Object.fromEntries(metadata)),
    ),
    h(
      "td",
      {},
      column.storedBytes != null &&
        h("div", { class: "stored" }, byteCount(column.storedBytes), shareBar(column.storedBytes, largest)),
    ),
    h("td", { class: "row-action" }, hasStatistics(column) && toggle),
  );
  return [row, drawerRow];
}
