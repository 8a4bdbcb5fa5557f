/** @import { Row, Table } from "./types.js" */
import { request } from "./api.js";
import { fieldsOf, isBinaryField, isMediaField } from "./fields.js";
import { block, rowSelection, summary, tableQuery } from "./queries.js";

const ROWS_SAMPLED = 8;
const FIELDS_SAMPLED = 3;
/** The findings look at every file and descriptor, which is quick only up to about here. */
const [CHECKED_ROWS, CHECKED_FRAGMENTS] = [100_000, 100];

/**
 * Reads a table's first rows and its last, since a manifest opens just as well when the files that it lists are gone.
 * @param {Table} table
 * @param {AbortSignal} [signal]
 */
export async function probeTable(table, signal) {
  const all = fieldsOf(table.columns);
  // Ordinary binary is often hashes or keys, so it is sampled only where there is no blob column.
  const blobs = all.filter((field) => isMediaField(field) && !isBinaryField(field));
  const fields = (blobs.length > 0 ? blobs : all.filter(isMediaField)).slice(0, FIELDS_SAMPLED);
  const read = fields.length > 0 ? fields : all.filter((field) => !field.costly).slice(0, 1);
  const nodes = block("nodes", rowSelection(read, summary(256)));
  const isSmall = table.rowCount <= CHECKED_ROWS && (table.fragmentCount ?? Infinity) <= CHECKED_FRAGMENTS;
  const checks = [block("last: rows(last: 1)", nodes), isSmall && "findings { severity message }"];
  const reply = await request(tableQuery("Sample", table, block(`rows(first: ${ROWS_SAMPLED})`, nodes), checks), signal);

  /** @type {{ rows?: { nodes: Row[] }, findings?: { severity: string, message: string }[] }} */
  const { rows, findings } = reply.data?.table ?? {};
  const damage =
    findings?.find((finding) => finding.severity === "ERROR") ??
    reply.errors.find((error) => !rows || error.extensions?.code === "CORRUPT");
  return { reply, fields, rows: rows?.nodes ?? [], damage: damage?.message };
}
