/** @import { Table } from "./types.js" */
import { need, request } from "./api.js";
import { fieldsOf, isMediaField } from "./fields.js";
import { probeTable } from "./probe.js";
import { block, call, openTable, tableQuery } from "./queries.js";

const TABLES_TO_TRY = 8;
const COLUMNS_TO_SHOW = 3;

/** The names of columns that the typed API keeps as they are. */
const TYPED_COLUMN = /^(?!(?:nodeId|and|or|not|true|false|null)$)[A-Za-z]\w*$/;

/**
 * A first query on a table: a few rows, with their media if it has any.
 * @param {Table} table
 * @param {string | undefined} api
 * @param {number} [version] Without it, the latest.
 */
export const starterFor = (table, api, version) => (api === "typed" ? typedStarter : genericStarter)(table, version);

/** @type {(table: Table, version?: number) => string} */
function typedStarter(table, version) {
  const columns = table.columns.filter((column) => TYPED_COLUMN.test(column.name));
  const scalars = columns.filter((column) => column.kind === "SCALAR").slice(0, COLUMNS_TO_SHOW);
  const media =
    columns.find((column) => column.kind === "BLOB") ??
    columns.find((column) => column.kind === "BINARY" && !/uuid/.test(column.type));
  const selection = [...scalars.map((column) => column.name), media && block(media.name, "size mimeType url thumbnailUrl")];
  const rows = block("rows(first: 5)", block("nodes", scalars.length > 0 || media ? selection : "nodeId"));
  return block(
    "query FirstRows",
    block(call(table.typedName ?? table.name, { branch: table.branch, version }), "rowCount", rows),
  );
}

/** @type {(table: Table, version?: number) => string} */
function genericStarter(table, version) {
  const fields = fieldsOf(table.columns);
  const columns = fields
    .filter((field) => field.role === "value" && field.shownByDefault)
    .slice(0, COLUMNS_TO_SHOW)
    .map((field) => field.path);
  const media = fields.find(isMediaField);
  const blob = media && (media.inList ? call("blobs", { column: media.path, first: 3 }) : call("blob", { column: media.path }));
  const nodes = block(
    "nodes",
    "rowId",
    columns.length > 0 && call("values", { columns }),
    blob && block(blob, "... on Media { size mimeType url thumbnailUrl }"),
  );
  return tableQuery("FirstRows", { name: table.name, branch: table.branch, version }, "rowCount", block("rows(first: 5)", nodes));
}

/**
 * A query that works on the tables being served. It prefers the largest with media, and passes over broken ones.
 * @param {string | undefined} api
 * @param {AbortSignal} [signal]
 */
export async function starterQuery(api, signal) {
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
  const hasMedia = (/** @type {Table} */ table) => Number(fieldsOf(table.columns).some(isMediaField));
  tables.sort((a, b) => hasMedia(b) - hasMedia(a) || b.rowCount - a.rowCount);
  for (const table of tables) if (!(await probeTable(table, signal)).damage) return starterFor(table, api);
  return emptyStarter(api);
}

/** @param {string | undefined} api */
export const emptyStarter = (api) => (api === "typed" ? "{ __typename }" : "query Tables { tables { name } }");
