// The view lives in the URL's fragment, which needs no route on the server and stays out of its logs.

/**
 * @typedef {object} Route
 * @property {string} [table]
 * @property {string} [branch]
 * @property {string} [version]
 * @property {string} [tag]
 * @property {string} [view] rows (the default), schema, storage, versions or query
 * @property {string} [layout] grid (the default) or gallery
 * @property {string} [where]
 * @property {string[]} [filter] Each is the JSON of a filter on one column.
 * @property {string} [search]
 * @property {string} [prefix] Set while the last word of the search may be unfinished.
 * @property {string} [within] "all" searches the text columns without an index too.
 * @property {string} [seed] Shows random rows.
 * @property {string} [written] Shows the rows that this version added or updated.
 * @property {string} [replaced] Shows those that it removed or updated, as they were in the version before.
 * @property {string} [like] The row whose neighbours are shown.
 * @property {string} [by] The vector column that finds them.
 * @property {string} [metric]
 * @property {string} [sort]
 * @property {string} [order] "desc", or absent
 * @property {string} [page] From 1.
 * @property {string} [size]
 * @property {string[]} [after] The cursors that led to this page of matches.
 * @property {string} [afterVersion] The version that they belong to.
 * @property {string[]} [only] The columns shown, when that is the shorter list.
 * @property {string[]} [toggle] The columns whose visibility differs from the default.
 * @property {string} [before] Where a page of history starts.
 * @property {string} [api] "typed", or absent
 * @property {string} [query]
 * @property {string} [variables]
 * @property {string} [row] The row whose detail is open.
 */

const LISTS = ["after", "filter", "only", "toggle"];

/** Clears the position, for a change after which it would mean something else. */
export const FIRST_PAGE = { page: undefined, after: undefined, afterVersion: undefined, row: undefined };

/** Clears whatever chose the rows in place of the table's own order. */
export const PLAIN_ROWS = {
  ...FIRST_PAGE,
  ...Object.fromEntries(
    ["search", "prefix", "like", "by", "metric", "seed", "written", "replaced"].map((key) => [key, undefined]),
  ),
};

/** @returns {Route} */
export function currentRoute() {
  const params = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries([...params].map(([key, value]) => [key, LISTS.includes(key) ? params.getAll(key) : value]));
}

/** @param {Route} route */
export function href(route) {
  const params = new URLSearchParams();
  for (const [key, value] of Object.entries(route)) {
    for (const item of [value].flat()) if (item) params.append(key, item);
  }
  return `#${params}`;
}

/**
 * The part of a route that picks a version of a table.
 * @param {Route} route
 * @returns {Route}
 */
export const tableRoute = ({ table, branch, version, tag }) => ({ table, branch, version, tag });

/** @param {Route} route */
export const isPinned = (route) => Boolean(route.version || route.tag);

let isRevisit = false;

/** Notes the history's present entry. Call it once for each change of the address. */
export function markVisit() {
  isRevisit = history.state !== null;
  // Browsers ration this call, and a held key steps through rows faster than that.
  if (!currentRoute().row) history.replaceState({}, "");
}

/** Whether the present address was reached by Back or Forward. */
export const wasVisited = () => isRevisit;

/** @param {Route} route */
export function navigate(route) {
  location.hash = href(route);
}

/**
 * Changes the view without adding to the history.
 * @param {Route} route
 */
export function redirect(route) {
  location.replace(href(route));
}

/**
 * Reads a number from the address bar, where anything may have been typed.
 * @param {string | undefined} text
 */
export function positiveInteger(text) {
  const n = Number(text);
  return Number.isSafeInteger(n) && n > 0 ? n : undefined;
}
