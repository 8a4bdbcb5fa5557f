/** @import { Field } from "../lib/fields.js" */
/** @import { Context, Page } from "../lib/page.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { Described, Index, Reply, Report, Table, View } from "../lib/types.js" */
import { createColumnCharts } from "../components/column-charts.js";
import { button } from "../components/controls.js";
import { openExportDialog } from "../components/export-dialog.js";
import { gallery } from "../components/gallery.js";
import { grid } from "../components/grid.js";
import { pager } from "../components/pager.js";
import { createRowsToolbar } from "../components/rows-toolbar.js";
import { emptyState, errorState, loadingState, partialErrors } from "../components/states.js";
import { request, RequestError } from "../lib/api.js";
import { catalog } from "../lib/catalog.js";
import { fill, h, keepingFocus } from "../lib/dom.js";
import { fieldsOf, mediaOf, shownFields } from "../lib/fields.js";
import { conditionsOf, hasConditions } from "../lib/filters.js";
import { sum } from "../lib/format.js";
import { DEFAULT_PAGE_SIZE, pageQuery, readPage, sourceOf } from "../lib/page.js";
import { block, call, tableQuery, usableIndices } from "../lib/queries.js";
import { FIRST_PAGE, href, positiveInteger, tableRoute } from "../lib/route.js";
import { keepScroll } from "../lib/scroll.js";
import { keepUrlsFresh } from "../lib/urls.js";
import { wordFinder } from "../lib/words.js";

/** The codes with which the server objects to what was typed. */
const INPUT_CODES = ["BAD_INPUT", "NOT_FOUND", "UNSUPPORTED"];

/**
 * @param {Table} table
 * @param {Report} report
 * @returns {View}
 */
export function createRowsView(table, report) {
  const allFields = fieldsOf(table.columns);
  const toolbar = createRowsToolbar(allFields, () => shown && openExportDialog(shown.context, shown.page));
  const chartOf = createColumnCharts(table);
  const warnings = h("div", { class: "warnings" });
  const results = h("div", { class: "results" }, loadingState());
  const placeScroll = keepScroll(results);
  const paging = h("div", { class: "pager" });
  /** @type {Map<string, { total: number, bytesRead: number }>} How many rows meet each condition, and what counting them took. */
  const counts = new Map([[call("rows", {}), { total: table.rowCount, bytesRead: 0 }]]);
  /** @type {Index[] | undefined} */
  let indices;
  /** @type {{ context: Context, page: Page } | undefined} */
  let shown;

  /** @type {View["show"]} */
  async function show(route, signal) {
    keepingFocus(() => toolbar.update(route));
    toolbar.offerExport(false);
    results.ariaBusy = "true";
    try {
      if (route.search || route.like) indices ??= await usableIndices(table, signal);
      const context = { table, route, fields: allFields, indices: indices ?? [] };
      keepingFocus(() => toolbar.showChips(context));
      await showPage(context, signal);
    } catch (error) {
      signal.throwIfAborted();
      showFailure(error, route, () => show(route, signal));
    }
  }

  /**
   * @param {Context} context
   * @param {AbortSignal} signal
   */
  async function showPage(context, signal) {
    const { route } = context;
    const { maxPageSize } = (await catalog()).server;
    const size = Math.min(positiveInteger(route.size) ?? DEFAULT_PAGE_SIZE, maxPageSize);
    const fields = shownFields(allFields, route);
    const reply = await request(pageQuery(context, fields, size), signal);
    const replies = [reply];
    report(replies);
    const page = readPage(reply, context, fields, size);
    const described = describe(table, page, fields);
    const account = (/** @type {Reply} */ later) => (replies.push(later), report(replies, described));
    report(replies, described);
    keepUrlsFresh(reply, signal);

    const hasRows = page.entries.length > 0;
    shown = { context, page };
    toolbar.offerExport(hasRows);
    if (hasRows && !hasConditions(route)) toolbar.suggestFrom(page.entries[0].row);

    // Charts and counts are of the rows that meet the conditions, and say nothing of a search's or a version's.
    const isCounted = hasRows && ["rows", "sample"].includes(sourceOf(route));
    const counting = isCounted ? count(route, page, reply, account, signal) : undefined;
    const conditionBytes = Promise.resolve(counting).then((counted) => counted?.bytesRead ?? Infinity);
    const chart = (/** @type {Field} */ field) => chartOf(field, { page, route, signal, conditionBytes, account });
    const find = route.search ? wordFinder(route.search, { prefix: Boolean(route.prefix), stems: page.isIndexed }) : undefined;
    const drawPager = () => fill(paging, hasRows && pager(page, { table, route, maxPageSize }));
    keepingFocus(() => {
      fill(warnings, partialErrors(reply.errors));
      if (!hasRows) fill(results, noRows(page, route));
      else if (route.layout === "gallery") fill(results, gallery(page, fields, { route, signal, find }));
      else
        fill(results, grid(page, fields, { route, signal, find }, { scroller: results, chartOf: isCounted ? chart : undefined }));
      drawPager();
    });
    results.ariaBusy = null;
    placeScroll(route);

    // Counting scans the table, so the rows do not wait for it, and are not lost if it fails.
    const counted = await counting;
    if (!counted || signal.aborted) return;
    page.total = counted.total;
    keepingFocus(drawPager);
  }

  /**
   * @param {Route} route
   * @param {Page} page
   * @param {Reply} pageReply
   * @param {(reply: Reply) => void} account
   * @param {AbortSignal} signal
   */
  async function count(route, page, pageReply, account, signal) {
    const rows = call("rows", conditionsOf(route));
    if (counts.has(rows)) return counts.get(rows);
    let [total, reply] = [page.skipped + page.entries.length, /** @type {Reply | undefined} */ (pageReply)];
    if (page.hasNext || sourceOf(route) !== "rows") {
      reply = await request(tableQuery("Count", table, block(rows, "totalCount")), signal).catch(() => undefined);
      total = reply?.data?.table?.rows?.totalCount;
      if (!reply || total == null) return undefined;
      account(reply);
    }
    return counts.set(rows, { total, bytesRead: reply?.cost?.bytesRead ?? 0 }).get(rows);
  }

  /**
   * @param {unknown} error
   * @param {Route} route
   * @param {() => void} retry
   */
  function showFailure(error, route, retry) {
    shown = undefined;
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

  const rowIds = () => shown?.page.entries.map(({ row }) => row.rowId) ?? [];
  return { element: h("div", { class: "rows-view" }, toolbar.element, warnings, results, paging), show, rowIds };
}

/** @param {Route} route */
const isNarrowed = (route) => hasConditions(route) || sourceOf(route) !== "rows" || Boolean(route.sort);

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
  if (hasConditions(route) || !["rows", "sample"].includes(sourceOf(route)))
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
