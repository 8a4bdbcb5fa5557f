// People read, edit and copy these queries, so they are laid out by hand and carry their arguments as literals.

/** @import { Field } from "./fields.js" */
/** @import { Route } from "./route.js" */
/** @import { Reply, Table } from "./types.js" */
import { need, request } from "./api.js";
import { isBinaryField } from "./fields.js";
import { positiveInteger } from "./route.js";

/** @typedef {string | false | undefined} Line */

/**
 * A selection set, on one line if it is short.
 * @param {string} head
 * @param {(Line | Line[])[]} lines
 */
export function block(head, ...lines) {
  const body = lines.flat().filter((line) => typeof line === "string");
  if (body.length === 1 && !body[0].includes("\n") && head.length + body[0].length < 64) return `${head} { ${body[0]} }`;
  return `${head} {\n${body.join("\n").replace(/^/gm, "  ")}\n}`;
}

/**
 * Writes a value as GraphQL. A symbol is an enum's value.
 * @param {unknown} value
 * @returns {string}
 */
function literal(value) {
  if (typeof value === "symbol") return value.description ?? "";
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value === "object" && value) return `{ ${pairs(value)} }`;
  // Escaped, because a regular expression takes these two for the ends of lines.
  return JSON.stringify(value).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
}

/** @param {object} args */
function pairs(args) {
  return Object.entries(args)
    .filter(([, value]) => value != null)
    .map(([name, value]) => `${name}: ${literal(value)}`)
    .join(", ");
}

/**
 * A field with those of its arguments that are set.
 * @param {string} name
 * @param {object} args
 */
export const call = (name, args) => (pairs(args) ? `${name}(${pairs(args)})` : name);

/**
 * A query on one version of a table, so that the parts of a view agree while a writer commits. A role can ask only for the latest.
 * @param {string} operation
 * @param {{ name: string, branch?: string | null, version?: number, role?: string | null }} table
 * @param {(Line | Line[])[]} lines
 */
export function tableQuery(operation, { name, branch, version, role }, ...lines) {
  return block(`query ${operation}`, block(call("table", { name, branch, version: role ? undefined : version }), ...lines));
}

const COLUMN_DEPTH = 8;

/**
 * Selects columns and their descendants. GraphQL has no recursion, so each level is spelled out.
 * @param {string} selection
 * @param {number} [depth]
 * @returns {string[]}
 */
export function columnTree(selection, depth = COLUMN_DEPTH) {
  return depth > 1 ? [selection, block("children", columnTree(selection, depth - 1))] : [selection];
}

/**
 * @param {Route} route
 * @param {string | null} role
 * @param {AbortSignal} [signal]
 * @returns {Promise<{ table: Table, reply: Reply }>}
 */
export async function openTable(route, role, signal) {
  const at = { name: route.table ?? "", branch: route.branch, version: positiveInteger(route.version) };
  const columns = block("columns", columnTree("name path type kind nullable blobEncoding"));
  const reply = await request(
    tableQuery("Table", at, "name branch version formatVersion rowCount", !role && "storage { trackedBytes }", columns),
    signal,
  );
  need(reply, "table", "columns");
  return { table: { ...reply.data.table, role }, reply };
}

const SPARKLINE_COMPONENTS = 48;
/** Ordinary binary this short is more likely a hash or a key than a file, and is shown as hex. */
const HEX_MAX_BYTES = 32;

/** @typedef {{ media: (field: Field) => Line[], vector: string }} Detail */

/** @type {(thumbnailSize: number) => Detail} */
export const summary = (thumbnailSize) => ({
  vector: `dimension values(first: ${SPARKLINE_COMPONENTS})`,
  media: (field) => [
    `... on Media { size mimeType url thumbnailUrl(size: ${thumbnailSize}) }`,
    isBinaryField(field) && "... on InlineMedia { base64 }",
  ],
});

/** @type {Detail} */
export const FULL_DETAIL = {
  vector: "dimension norm min max values",
  media: (field) => [
    "__typename",
    block(
      "... on Media",
      "size mimeType width height",
      "url urlExpiresAt",
      "downloadUrl: url(download: true)",
      "thumbnailUrl(size: 1600)",
    ),
    "... on BlobRef { placement position blobId externalUri }",
    field.column.blobEncoding === "LEGACY" && "... on LegacyBlob { position }",
    isBinaryField(field) && "... on InlineMedia { base64 }",
  ],
};

/**
 * What to select of each row.
 * @param {Field[]} fields
 * @param {Detail} detail
 */
export function rowSelection(fields, detail) {
  const columns = fields.filter((field) => field.role === "value").map((field) => field.path);
  const aliased = fields.map((field) => {
    if (field.role === "value") return undefined;
    if (field.role === "vector") return block(`${field.alias}: ${call("vector", { column: field.path })}`, detail.vector);
    const args = { column: field.path, inlineMaxBytes: isBinaryField(field) ? HEX_MAX_BYTES : 0 };
    return block(`${field.alias}: ${call(field.role === "media" ? "blob" : "blobs", args)}`, detail.media(field));
  });
  return ["rowId offset", columns.length > 0 && call("values", { columns }), ...aliased];
}
