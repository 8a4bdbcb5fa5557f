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
  loading ??= request(QUERY)
    .then((reply) => ({
      names: need(reply, "tables").map((/** @type {{ name: string }} */ table) => table.name),
      server: need(reply, "server"),
      reply,
    }))
    .catch((error) => {
      forgetCatalog();
      throw error;
    });
  return loading;
}

export function forgetCatalog() {
  loading = undefined;
}
