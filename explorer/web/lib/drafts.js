// What has been typed in the Query view, which lasts until the page is closed.

/** @import { Route } from "./route.js" */
/** @import { Table } from "./types.js" */
import { atVersion } from "./queries.js";

/** @typedef {{ query: string, variables: string, origin: string | undefined }} Draft `origin` is the address's query at the time. */

/** @type {Map<string, Draft>} */
const drafts = new Map();

const APIS = [undefined, "typed"];

/** @param {Route} route */
const keyOf = ({ table, api }) => JSON.stringify([table, api]);

/**
 * @param {Route} route
 * @param {{ query: string, variables: string }} typed
 */
export function keepDraft(route, typed) {
  drafts.set(keyOf(route), { ...typed, origin: route.query });
}

/**
 * An address with a query of its own shows that, unless the draft was made from it.
 * @param {Route} route
 */
export function draftFor(route) {
  const draft = drafts.get(keyOf(route));
  return route.query === undefined || route.query === draft?.origin ? draft : undefined;
}

/** @param {string | undefined} table */
export const hasDraft = (table) => APIS.some((api) => drafts.has(keyOf({ table, api })));

/**
 * Makes the drafts that read a table's version read another.
 * @param {Table} table
 * @param {number} version
 */
export function moveDrafts(table, version) {
  for (const api of APIS) {
    const draft = drafts.get(keyOf({ table: table.name, api }));
    if (!draft) continue;
    draft.query = atVersion(draft.query, table, table.version, version);
    draft.origin &&= atVersion(draft.origin, table, table.version, version);
  }
}
