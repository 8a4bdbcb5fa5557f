// One page of rows: the query that a route asks for, and its reply in the form that the grid and the gallery share.

/** @import { Field } from "./fields.js" */
/** @import { Route } from "./route.js" */
/** @import { ApiError, Reply, Row, Table } from "./types.js" */
import { need } from "./api.js";
import { block, call, rowSelection, summary, tableQuery } from "./queries.js";
import { FIRST_PAGE, positiveInteger, tableRoute } from "./route.js";

export const DEFAULT_PAGE_SIZE = 50;
export const METRICS = ["L2", "COSINE", "DOT", "HAMMING"];

/**
 * @typedef {object} Entry
 * @property {Row} row
 * @property {number} [score]
 * @property {ApiError[]} errors Their paths start at the row.
 */

/**
 * @typedef {object} Page
 * @property {Entry[]} entries
 * @property {number} size
 * @property {number} skipped How many rows come before it.
 * @property {boolean} hasNext
 * @property {string} [endCursor]
 * @property {"Distance" | "Score"} [scoreName]
 */

/** @param {Route} route */
export const sourceOf = (route) => (route.like ? "nearest" : route.search ? "search" : "rows");

/** @param {Route} route */
export const orderOf = (route) =>
  route.sort ? [{ column: route.sort, descending: route.order === "desc" || undefined }] : undefined;

/**
 * @param {Route} route
 * @param {number} size
 */
const skippedBy = (route, size) =>
  size * (sourceOf(route) === "rows" ? (positiveInteger(route.page) ?? 1) - 1 : (route.after?.length ?? 0));

/**
 * @param {Table} table
 * @param {Field[]} fields
 * @param {Route} route
 * @param {number} first
 */
export function pageQuery(table, fields, route, first) {
  const selection = rowSelection(fields, summary(route.layout === "gallery" ? 512 : 256));
  const { where } = route;
  if (sourceOf(route) === "rows") {
    const rows = call("rows", { first, offset: skippedBy(route, first) || undefined, where, orderBy: orderOf(route) });
    return tableQuery("Rows", table, block(rows, "pageInfo { hasNextPage }", block("nodes", selection)));
  }
  const shared = { first, after: route.after?.at(-1), where };
  const metric = METRICS.includes(route.metric ?? "") ? Symbol(route.metric) : undefined;
  const matches = route.like
    ? call("nearest", { column: route.by ?? "", likeRowId: route.like, metric, ...shared })
    : call("search", { text: route.search, ...shared });
  const nodes = block("nodes", "score", block("row", selection));
  return tableQuery(route.like ? "MoreLikeThis" : "Search", table, block(matches, "pageInfo { hasNextPage endCursor }", nodes));
}

/**
 * @param {Reply} reply
 * @param {Route} route
 * @param {number} size
 * @returns {Page}
 */
export function readPage(reply, route, size) {
  const source = sourceOf(route);
  const { nodes, pageInfo } = need(reply, "table", source);
  /** @type {Entry[]} */
  const entries = nodes.map((/** @type {any} */ node) => ({ ...(source === "rows" ? { row: node } : node), errors: [] }));
  for (const error of reply.errors) {
    const [, , , index, ...within] = error.path ?? [];
    entries[Number(index)]?.errors.push({ ...error, path: source === "rows" ? within : within.slice(1) });
  }
  const scoreName = /** @type {const} */ ({ rows: undefined, nearest: "Distance", search: "Score" })[source];
  return {
    entries,
    size,
    skipped: skippedBy(route, size),
    hasNext: pageInfo.hasNextPage,
    endCursor: pageInfo.endCursor,
    scoreName,
  };
}

/**
 * The error that spoiled a cell, if any did.
 * @param {Entry} entry
 * @param {Field} field
 */
export function cellError({ errors }, field) {
  return errors.find(({ path = [], extensions }) =>
    field.role === "value" ? path[0] === "values" && (extensions?.column ?? field.path) === field.path : path[0] === field.alias,
  );
}

/**
 * The route to the rows whose vectors are nearest to this row's.
 * @param {Route} route
 * @param {Row} row
 * @param {Field} field
 * @returns {Route}
 */
export function moreLikeThis(route, row, field) {
  const { layout, where, size, only, toggle } = route;
  const metric = field.column.type.includes("uint8") ? "HAMMING" : route.by === field.path ? route.metric : undefined;
  return { ...tableRoute(route), layout, where, size, only, toggle, like: row.rowId, by: field.path, metric, ...FIRST_PAGE };
}
