/** @import { Field } from "../lib/fields.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { Described, Report, Table, View } from "../lib/types.js" */
import { button } from "../components/controls.js";
import { gallery } from "../components/gallery.js";
import { grid } from "../components/grid.js";
import { pager } from "../components/pager.js";
import { createRowsToolbar } from "../components/rows-toolbar.js";
import { emptyState, errorState, loadingState, messageOf, notice, partialErrors } from "../components/states.js";
import { need, request, RequestError } from "../lib/api.js";
import { catalog } from "../lib/catalog.js";
import { fill, h, keepingFocus } from "../lib/dom.js";
import { fieldsOf, mediaOf, shownFields } from "../lib/fields.js";
import { sum } from "../lib/format.js";
import { DEFAULT_PAGE_SIZE, orderOf, pageQuery, readPage, sourceOf } from "../lib/page.js";
import { block, call, tableQuery } from "../lib/queries.js";
import { FIRST_PAGE, href, positiveInteger, tableRoute } from "../lib/route.js";
import { keepUrlsFresh, nearby } from "../lib/urls.js";

/** The codes with which the server objects to what was typed. */
const INPUT_CODES = ["BAD_INPUT", "NOT_FOUND", "UNSUPPORTED"];

/**
 * @param {Table} table
 * @param {Report} report
 * @returns {View}
 */
export function createRowsView(table, report) {
  const allFields = fieldsOf(table.columns);
  const toolbar = createRowsToolbar(allFields);
  const warnings = h("div", { class: "warnings" });
  const results = h("div", { class: "results" }, loadingState());
  const paging = h("div", { class: "pager" });
  /** @type {Map<string | undefined, number>} How many rows meet each condition. */
  const totals = new Map([[undefined, table.rowCount]]);
  /** @type {string[]} */
  let rowIds = [];

  /** @type {View["show"]} */
  async function show(route, signal) {
    keepingFocus(() => toolbar.update(route));
    results.ariaBusy = "true";
    try {
      await showPage(route, signal);
    } catch (error) {
      signal.throwIfAborted();
      showFailure(error, route, () => show(route, signal));
    }
  }

  /** @type {View["show"]} */
  async function showPage(route, signal) {
    const { maxPageSize } = (await catalog()).server;
    const size = Math.min(positiveInteger(route.size) ?? DEFAULT_PAGE_SIZE, maxPageSize);
    const fields = shownFields(allFields, route);
    const reply = await request(pageQuery(table, fields, route, size), signal);
    report([reply]);
    const page = readPage(reply, route, size);
    const described = describe(table, page, fields);
    report([reply], described);
    keepUrlsFresh(reply, signal);

    const isPlain = sourceOf(route) === "rows";
    const hasRows = page.entries.length > 0;
    if (isPlain && hasRows && !page.hasNext) totals.set(route.where, page.skipped + page.entries.length);
    if (hasRows && !route.where) toolbar.suggestFrom(page.entries[0].row);
    rowIds = page.entries.map(({ row }) => row.rowId);

    const drawPager = () => {
      const total = isPlain ? totals.get(route.where) : undefined;
      fill(
        paging,
        hasRows && [pager(page, { table, route, total, maxPageSize }), isPlain && exportButton(fields, route, signal)],
      );
    };
    keepingFocus(() => {
      fill(warnings, partialErrors(reply.errors));
      if (!hasRows) fill(results, noRows(page, route));
      else if (route.layout === "gallery") fill(results, gallery(page, fields, { route, signal }));
      else fill(results, grid(page, fields, { route, signal }, results));
      drawPager();
    });
    results.ariaBusy = null;
    results.scrollTop = 0;

    // Counting scans the table, so the rows do not wait for it, and are not lost if it fails.
    if (!isPlain || !hasRows || totals.has(route.where)) return;
    const count = await request(
      tableQuery("Count", table, block(call("rows", { where: route.where }), "totalCount")),
      signal,
    ).catch(() => undefined);
    if (count?.data?.table?.rows?.totalCount == null) return;
    totals.set(route.where, count.data.table.rows.totalCount);
    report([reply, count], described);
    keepingFocus(drawPager);
  }

  /**
   * @param {unknown} error
   * @param {Route} route
   * @param {() => void} retry
   */
  function showFailure(error, route, retry) {
    rowIds = [];
    results.ariaBusy = null;
    fill(warnings);
    fill(paging);
    if (error instanceof RequestError && INPUT_CODES.includes(error.code ?? "") && isNarrowed(route)) {
      toolbar.showProblem(error, route);
      fill(
        results,
        emptyState(
          "filter",
          "No rows to show yet",
          "Correct what the message above points to, and press Enter.",
          showAllButton(route),
        ),
      );
      return;
    }
    const isTooMuch = error instanceof RequestError && (error.code === "LIMIT_EXCEEDED" || error.code === "TIMEOUT");
    const smaller =
      isTooMuch &&
      route.size !== "10" &&
      button(undefined, "Show 10 rows a page", { href: href({ ...route, size: "10", ...FIRST_PAGE }) });
    fill(results, errorState("These rows could not be read", error, button(undefined, "Try again", { onclick: retry }), smaller));
  }

  /**
   * @param {Field[]} fields
   * @param {Route} route
   * @param {AbortSignal} signal
   */
  function exportButton(fields, route, signal) {
    const columns = fields.length < allFields.length ? fields.map((field) => field.path) : undefined;
    const query = tableQuery("Export", table, call("exportUrl", { columns, where: route.where, orderBy: orderOf(route) }));
    async function onclick() {
      try {
        h("a", { href: nearby(need(await request(query, signal), "table", "exportUrl")), download: "" }).click();
      } catch (error) {
        if (!signal.aborted) fill(warnings, notice("danger", "alert", messageOf(error)));
      }
    }
    return button("download", "Export", {
      class: "button quiet export",
      title: "Download every page of these rows as Arrow",
      onclick,
    });
  }

  return { element: h("div", { class: "rows-view" }, toolbar.element, warnings, results, paging), show, rowIds: () => rowIds };
}

/** @param {Route} route */
const isNarrowed = (route) => Boolean(route.where || route.search || route.like || route.sort);

/** @param {Route} route */
const showAllButton = (route) =>
  button(undefined, "Show all rows", {
    href: href({ ...tableRoute(route), layout: route.layout, only: route.only, toggle: route.toggle }),
  });

/**
 * @param {Page} page
 * @param {Route} route
 */
function noRows(page, route) {
  if (page.skipped > 0)
    return emptyState(
      "table",
      "This page is past the end",
      "There are fewer rows than that.",
      button(undefined, "Go to the first page", { href: href({ ...route, ...FIRST_PAGE }) }),
    );
  if (route.where || route.search || route.like)
    return emptyState("search", "No rows match", "Try other words, or a wider condition.", showAllButton(route));
  return emptyState(
    "table",
    "This table has no rows",
    "It has a schema, and earlier versions may have rows.",
    button(undefined, "See the schema", { href: href({ ...tableRoute(route), view: "schema" }) }),
  );
}

/**
 * @param {Table} table
 * @param {Page} page
 * @param {Field[]} fields
 * @returns {Described}
 */
function describe(table, { entries }, fields) {
  const mediaBytes = sum(
    entries.flatMap(({ row }) => mediaOf(row, fields)),
    (media) => media.size,
  );
  const trackedBytes = table.storage?.trackedBytes ?? 0;
  // A few hashes or keys in a binary column are not what a page is about.
  const isMostlyMedia = mediaBytes > (trackedBytes * entries.length) / table.rowCount / 2;
  return isMostlyMedia ? { bytes: mediaBytes, what: "of media on this page" } : { bytes: trackedBytes, what: "of data files" };
}
