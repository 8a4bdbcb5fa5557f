// People read, edit and copy these queries, so they are laid out by hand and carry their arguments as literals.

/** @import { Field } from "./fields.js" */
/** @import { Route } from "./route.js" */
/** @import { Index, Reply, Table } from "./types.js" */
import { badLink, need, request } from "./api.js";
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
  // Written out in full, it would be refused as an integer that a browser has rounded.
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) return Number(value).toExponential();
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
 * @param {{ name: string, branch?: string | null, version?: number, tag?: string, role?: string | null }} table
 * @param {(Line | Line[])[]} lines
 */
export function tableQuery(operation, { name, branch, version, tag, role }, ...lines) {
  return block(`query ${operation}`, block(call("table", { name, branch, version: role ? undefined : version, tag }), ...lines));
}

const FIELD_WITH_ARGUMENTS = /\b(\w+)\s*\((?:"(?:[^"\\]|\\.)*"|[^")])*\)/g;
const VERSION_ARGUMENT = /(?<=\bversion\s*:\s*)\d+/;

/** @type {(text: string, field: string, table: Table) => boolean} */
const opens = (text, field, table) => field === table.typedName || (field === "table" && text.includes(literal(table.name)));

/**
 * The versions of a table that a query of either API names.
 * @param {string} query
 * @param {Table} table
 */
export const versionsIn = (query, table) =>
  [...query.matchAll(FIELD_WITH_ARGUMENTS)]
    .filter(([text, field]) => opens(text, field, table))
    .flatMap(([text]) => VERSION_ARGUMENT.exec(text) ?? [])
    .map(Number);

/**
 * Makes a query read one version of a table where it read another.
 * @param {string} query
 * @param {Table} table
 * @param {number} from
 * @param {number} to
 */
export const atVersion = (query, table, from, to) =>
  query.replace(FIELD_WITH_ARGUMENTS, (text, field) =>
    opens(text, field, table) ? text.replace(VERSION_ARGUMENT, (named) => (Number(named) === from ? String(to) : named)) : text,
  );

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
  const version = route.version || (route.after?.length && !route.tag ? route.afterVersion : undefined);
  if (version && !positiveInteger(version)) throw badLink(`This link names the version "${version}", and versions count from 1.`);
  const at = { name: route.table ?? "", branch: route.branch, version: positiveInteger(version), tag: route.tag || undefined };
  const columns = block("columns", columnTree("name path type kind nullable blobEncoding dimension labels"));
  const facts = "name typedName branch version formatVersion rowCount";
  const reply = await request(tableQuery("Table", at, facts, !role && "fragmentCount storage { trackedBytes }", columns), signal);
  need(reply, "table", "columns");
  return { table: { ...reply.data.table, role }, reply };
}

/**
 * The indices that the server uses. A table whose indices cannot be listed is searched without them.
 * @param {Table} table
 * @param {AbortSignal} signal
 * @returns {Promise<Index[]>}
 */
export async function usableIndices(table, signal) {
  const reply = await request(tableQuery("Indices", table, "indices { name kind columns metric unusedBecause }"), signal);
  return (reply.data?.table?.indices ?? []).filter((/** @type {Index} */ index) => !index.unusedBecause);
}

const SPARKLINE_COMPONENTS = 48;

/**
 * @typedef {object} Detail
 * @property {(field: Field) => Line[]} media
 * @property {string} vector
 * @property {number} listed How many of a list of media.
 * @property {number} inlineBytes Ordinary binary this short may be text or a key, and not a file.
 * @property {{ characters: number, items: number }} [excerpt] Without it, values come whole.
 */

/** @type {(thumbnailSize: number, characters?: number) => Detail} */
export const summary = (thumbnailSize, characters = 300) => ({
  vector: `dimension values(first: ${SPARKLINE_COMPONENTS})`,
  listed: 8,
  inlineBytes: 256,
  excerpt: { characters, items: 20 },
  media: (field) => [
    `... on Media { size mimeType duration url thumbnailUrl(size: ${thumbnailSize}) }`,
    isBinaryField(field) && "... on InlineMedia { base64 }",
  ],
});

/** @type {Detail} */
export const FULL_DETAIL = {
  vector: "dimension norm min max values",
  listed: 48,
  inlineBytes: 4096,
  media: (field) => [
    "__typename",
    block(
      "... on Media",
      "size mimeType width height duration",
      "url urlExpiresAt",
      "downloadUrl: url(download: true)",
      "thumbnailUrl(size: 1600)",
      field.inList && "tileUrl: thumbnailUrl(size: 256)",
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
    return mediaSelection(field, detail);
  });
  const counts = fields.map(
    (field) => field.role === "mediaList" && `${field.countAlias}: ${call("blobCount", { column: field.path })}`,
  );
  const values = columns.length > 0 && call(detail.excerpt ? "excerpts" : "values", { columns, ...detail.excerpt });
  return ["rowId offset", values, ...aliased, ...counts];
}

/**
 * @param {Field} field
 * @param {Detail} detail
 * @param {number} [offset] Where in a list to start.
 */
export function mediaSelection(field, detail, offset) {
  const args = { column: field.path, inlineMaxBytes: isBinaryField(field) ? detail.inlineBytes : 0 };
  const head = field.role === "media" ? call("blob", args) : call("blobs", { ...args, first: detail.listed, offset });
  return block(`${field.alias}: ${head}`, detail.media(field));
}
