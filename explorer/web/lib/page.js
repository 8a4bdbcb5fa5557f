// One page of rows: the query that a route asks for, and its reply in the form that the grid and the gallery share.

/** @import { Field } from "./fields.js" */
/** @import { Route } from "./route.js" */
/** @import { ApiError, Index, Reply, Row, Table } from "./types.js" */
import { badLink, need, RequestError } from "./api.js";
import { readValues } from "./fields.js";
import { conditionsOf } from "./filters.js";
import { block, call, rowSelection, summary, tableQuery } from "./queries.js";
import { positiveInteger, tableRoute } from "./route.js";

export const DEFAULT_PAGE_SIZE = 50;
/** How far into a text a search's words are looked for. */
const SEARCHED_CHARACTERS = 5000;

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
 * @property {number} [total] How many there are on all pages, if the reply says.
 * @property {{ name: "Distance" | "Score", measure: string }} [score]
 * @property {boolean} isIndexed An index chose the matches.
 */

/** @typedef {{ table: Table, route: Route, fields: Field[], indices: Index[] }} Context `fields` are all the table's. */

/** @param {Route} route */
export function sourceOf(route) {
  if (route.written || route.replaced) return "changes";
  return route.like ? "nearest" : route.search ? "search" : route.seed ? "sample" : "rows";
}

/** @param {Route} route */
export const orderOf = (route) =>
  route.sort ? [{ column: route.sort, descending: route.order === "desc" || undefined }] : undefined;

/**
 * The metrics that suit the column of a search for similar rows, and the one in use: by default, its index's.
 * @param {Context} context
 */
export function metricsOf({ route, fields, indices }) {
  const isBytes = fields.find((field) => field.path === route.by)?.column.type.includes("uint8");
  const offered = [...(isBytes ? ["HAMMING"] : []), "L2", "COSINE", "DOT"];
  const indexed = indices.find((index) => index.metric && index.columns[0] === route.by)?.metric;
  return { offered, chosen: offered.find((name) => name === route.metric) ?? indexed ?? offered[0] };
}

/** @param {Index[]} indices */
export const indexedText = (indices) => [
  ...new Set(indices.flatMap((index) => (index.kind === "INVERTED" ? index.columns : []))),
];

/**
 * The field that gives the best matches of a search.
 * @param {Context} context
 * @param {{ first: number, after?: string }} paging
 */
export function matchesCall(context, paging) {
  const { route, indices } = context;
  const shared = { ...paging, ...conditionsOf(route) };
  if (route.like) {
    const metric = Symbol(metricsOf(context).chosen);
    return call("nearest", { column: route.by ?? "", likeRowId: route.like, metric, approximate: true, ...shared });
  }
  // A column without an index is scanned, which is too slow for each key press on a table that needs one.
  const indexed = route.within === "all" ? [] : indexedText(indices);
  const columns = indexed.length > 0 ? indexed : undefined;
  return call("search", { text: route.search, prefix: route.prefix ? true : undefined, columns, ...shared });
}

/**
 * @param {Route} route
 * @param {number} size
 */
const skippedBy = (route, size) =>
  size * (sourceOf(route) === "rows" ? (positiveInteger(route.page) ?? 1) - 1 : (route.after?.length ?? 0));

/**
 * @param {Context} context
 * @param {Field[]} shown
 * @param {number} first
 */
export function pageQuery(context, shown, first) {
  const { table, route } = context;
  const source = sourceOf(route);
  const detail = summary(route.layout === "gallery" ? 512 : 256, source === "search" ? SEARCHED_CHARACTERS : undefined);
  const selection = rowSelection(shown, detail);
  switch (source) {
    case "rows": {
      const position = { first, offset: skippedBy(route, first) || undefined };
      const rows = call("rows", { ...position, ...conditionsOf(route), orderBy: orderOf(route) });
      return tableQuery("Rows", table, block(rows, "pageInfo { hasNextPage }", block("nodes", selection)));
    }
    case "sample": {
      const sample = call("sample", { first, seed: numberIn(route, "seed"), ...conditionsOf(route) });
      return tableQuery("Shuffle", table, block(sample, selection));
    }
    case "changes": {
      const version = numberIn(route, route.written ? "written" : "replaced");
      const rows = block(`rows: ${call(route.written ? "writtenRows" : "replacedRows", { first })}`, selection);
      const changes = block("changes", "addedRowCount updatedRowCount removedRowCount", rows);
      return tableQuery("Changes", table, block(call("versions", { first: 1, before: version + 1 }), "version", changes));
    }
    default: {
      const nodes = block("nodes", "score", block("row", selection));
      const facts = `${source === "search" ? "totalCount " : ""}exact pageInfo { hasNextPage endCursor }`;
      const matches = block(matchesCall(context, { first, after: route.after?.at(-1) }), facts, nodes);
      return tableQuery(route.like ? "MoreLikeThis" : "Search", table, matches);
    }
  }
}

/**
 * @param {Route} route
 * @param {"seed" | "written" | "replaced"} key
 */
function numberIn(route, key) {
  const number = positiveInteger(route[key]);
  if (!number) throw badLink(`This link's ${key} must be a whole number, and is "${route[key]}".`);
  return number;
}

/**
 * @param {Reply} reply
 * @param {Context} context
 * @param {Field[]} shown
 * @param {number} size
 * @returns {Page}
 */
export function readPage(reply, context, shown, size) {
  const { route } = context;
  const source = sourceOf(route);
  const isRanked = source === "search" || source === "nearest";
  const path = { changes: ["table", "versions", "0", "changes", "rows"], sample: ["table", "sample"] }[String(source)];
  const facts = source === "changes" ? changesIn(reply, route) : need(reply, "table", source);
  const listPath = path ?? ["table", source, "nodes"];
  /** @type {Entry[]} */
  const entries = need(reply, ...listPath).map((/** @type {any} */ node) => ({
    row: readValues(isRanked ? node.row : node, shown),
    score: isRanked ? node.score : undefined,
    errors: [],
  }));
  for (const error of reply.errors) {
    const [index, ...within] = error.path?.slice(listPath.length) ?? [];
    entries[Number(index)]?.errors.push({ ...error, path: isRanked ? within.slice(1) : within });
  }
  /** @type {Page["score"]} */
  const score =
    source === "search" ? { name: "Score", measure: "BM25" } : { name: "Distance", measure: metricsOf(context).chosen };
  return {
    entries,
    size,
    skipped: skippedBy(route, size),
    hasNext: facts.pageInfo?.hasNextPage ?? false,
    endCursor: facts.pageInfo?.endCursor,
    total: facts.totalCount ?? undefined,
    score: isRanked ? score : undefined,
    isIndexed: facts.exact === false,
  };
}

/**
 * @param {Reply} reply
 * @param {Route} route
 */
function changesIn(reply, route) {
  const wanted = route.written || route.replaced;
  const [found] = need(reply, "table", "versions");
  if (String(found?.version) !== wanted || (!found.changes && reply.errors.length === 0))
    throw new RequestError({ message: `Version ${wanted}, or the one before it, is not there.`, extensions: { code: "GONE" } });
  const { addedRowCount, updatedRowCount, removedRowCount } = need(reply, "table", "versions", "0", "changes");
  return { totalCount: updatedRowCount + (route.written ? addedRowCount : removedRowCount) };
}

/**
 * The error that spoiled a cell, if any did.
 * @param {Entry} entry
 * @param {Field} field
 */
export function cellError({ errors }, field) {
  return errors.find(({ path = [], extensions }) =>
    field.role === "value"
      ? (path[0] === "values" || path[0] === "excerpts") && (extensions?.column ?? field.path) === field.path
      : path[0] === field.alias,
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
  const { layout, where, filter, size, only, toggle } = route;
  const metric = route.by === field.path ? route.metric : undefined;
  return { ...tableRoute(route), layout, where, filter, size, only, toggle, like: row.rowId, by: field.path, metric };
}
