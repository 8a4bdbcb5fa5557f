/** @import { Reply } from "./types.js" */
import { need, request } from "./api.js";
import { block } from "./queries.js";

/**
 * @typedef {object} Catalog
 * @property {string[]} names
 * @property {{ version: string, role: string | null, maxPageSize: number, urlLifetimeSeconds: number }} server
 * @property {Reply} reply
 */

const QUERY = block("query Tables", "tables { name }", "server { version role maxPageSize urlLifetimeSeconds }");

/** @type {Promise<Catalog> | undefined} */
let loading;

/** The tables' names and the server's settings. A success is kept until `forgetCatalog`. */
export function catalog() {
  loading ??= load().catch((error) => {
    forgetCatalog();
    throw error;
  });
  return loading;
}

/** @returns {Promise<Catalog>} */
async function load() {
  const reply = await request(QUERY);
  const names = need(reply, "tables").map((/** @type {{ name: string }} */ table) => table.name);
  return { names, server: need(reply, "server"), reply };
}

export function forgetCatalog() {
  loading = undefined;
}

const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [4000, 60_000];

/**
 * Lists the tables again while the page is in view, the more seldom the longer that takes.
 * @param {{ onChange: () => void, onReturn: () => void }} listeners `onReturn` hears that the server answers again.
 */
export async function watchCatalog({ onChange, onReturn }) {
  const names = (/** @type {Catalog | undefined} */ listed) => JSON.stringify(listed?.names);
  for (let wait = SHORTEST_PAUSE_MS, wasDown = false; ;) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    const known = await loading?.catch(() => undefined);
    if (document.hidden) continue;
    const fresh = await load().catch(() => undefined);
    if (fresh) loading = Promise.resolve(fresh);
    if (fresh && wasDown) onReturn();
    if (fresh && names(fresh) !== names(known)) onChange();
    wasDown = !fresh;
    wait = Math.min(Math.max(SHORTEST_PAUSE_MS, 20 * (fresh?.reply.milliseconds ?? 0)), LONGEST_PAUSE_MS);
  }
}
