/** @import { Table } from "./types.js" */
import { need, request } from "./api.js";
import { fieldsOf, isMediaField } from "./fields.js";
import { block, call, openTable, tableQuery } from "./queries.js";

const TABLES_TO_TRY = 8;
const COLUMNS_TO_SHOW = 3;

/**
 * A first query on a table: a few rows, with their media if it has any.
 * @param {Table} table
 */
export function starterFor(table) {
  const fields = fieldsOf(table.columns);
  const columns = fields
    .filter((field) => field.role === "value" && field.shownByDefault)
    .slice(0, COLUMNS_TO_SHOW)
    .map((field) => field.path);
  const media = fields.find(isMediaField);
  const blob = media && call(media.role === "media" ? "blob" : "blobs", { column: media.path });
  const nodes = block(
    "nodes",
    "rowId",
    columns.length > 0 && call("values", { columns }),
    blob && block(blob, "... on Media { size mimeType url thumbnailUrl }"),
  );
  return tableQuery("FirstRows", { name: table.name, branch: table.branch }, "rowCount", block("rows(first: 5)", nodes));
}

/**
 * A query that works on the tables being served. It prefers the largest with media, and passes over broken ones.
 * @param {AbortSignal} [signal]
 */
export async function starterQuery(signal) {
  const reply = await request("{ tables { name } server { role } }", signal);
  /** @type {{ name: string }[]} */
  const listed = need(reply, "tables");
  const opened = await Promise.allSettled(
    listed.slice(0, TABLES_TO_TRY).map(({ name }) => openTable({ table: name }, reply.data.server.role, signal)),
  );
  signal?.throwIfAborted();
  const tables = opened.flatMap((result) =>
    result.status === "fulfilled" && result.value.table.rowCount > 0 ? [result.value.table] : [],
  );
  tables.sort((a, b) => b.rowCount - a.rowCount);
  const best = tables.find((table) => fieldsOf(table.columns).some(isMediaField)) ?? tables[0];
  return best ? starterFor(best) : "query Tables { tables { name } }";
}
