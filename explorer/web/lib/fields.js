/** @import { Column, Media, Row } from "./types.js" */
/** @import { Route } from "./route.js" */
import { withCuts, withLabels } from "./values.js";

/**
 * A column as the grid shows it. A struct or list that holds media or vectors is split into its parts,
 * because each of those has an API field of its own.
 * @typedef {object} Field
 * @property {string} path
 * @property {Column} column
 * @property {"value" | "vector" | "media" | "mediaList"} role
 * @property {string} alias Its key in a row, unless it is among `values`.
 * @property {string} countAlias The key of the length of a list of media.
 * @property {boolean} inList
 * @property {Column} top The table's column that it is, or is a part of.
 * @property {boolean} costly It holds binary that can only be had whole, as in a map.
 * @property {boolean} shownByDefault
 */

/** @param {Column} column */
const isMedia = (column) => column.kind === "BLOB" || column.kind === "BINARY";

/**
 * @param {Column} column
 * @param {(column: Column) => boolean} test
 * @returns {boolean}
 */
export const holds = (column, test) => test(column) || (column.children ?? []).some((child) => holds(child, test));

/**
 * @param {Column[]} columns
 * @returns {Field[]}
 */
export function fieldsOf(columns) {
  /** @type {Field[]} */
  const fields = [];
  const aliases = new Set(["rowId", "offset", "address", "version", "values", "excerpts"]);

  /** @type {(top: Column, column: Column, path: string, inList: boolean) => void} */
  const visit = (top, column, path, inList) => {
    const children = column.children ?? [];
    const hasMedia = holds(column, isMedia);
    const hasVector = holds(column, (c) => c.kind === "VECTOR");
    if (column.kind === "STRUCT" && (hasMedia || hasVector))
      return children.forEach((child) => visit(top, child, child.path, inList));
    if (column.kind === "LIST" && hasMedia) return visit(top, children[0], path, true);

    const vectorRole = column.kind === "VECTOR" && !inList ? "vector" : "value";
    const role = isMedia(column) ? (inList ? "mediaList" : "media") : vectorRole;
    const costly = role === "value" && holds(column, (c) => c.kind === "BINARY");
    // Lists of vectors, and maps of binary, can only be had whole.
    const shownByDefault = !costly && (role !== "value" || !hasVector);
    const alias = role === "value" ? "" : claimAlias(path, aliases);
    const countAlias = role === "mediaList" ? claimAlias(`${path}_count`, aliases) : "";
    fields.push({ path, column, top, role, alias, countAlias, inList, costly, shownByDefault });
  };
  for (const column of columns) visit(column, column, column.path, false);
  return fields;
}

/**
 * @param {string} path
 * @param {Set<string>} taken
 */
function claimAlias(path, taken) {
  const stem = path.replace(/\W+/g, "_").replace(/^[\d_]+|_+$/g, "") || "column";
  let alias = stem;
  for (let n = 2; taken.has(alias); n++) alias = `${stem}_${n}`;
  taken.add(alias);
  return alias;
}

/** @param {Field} field */
export const isMediaField = (field) => field.role === "media" || field.role === "mediaList";

/** @param {Field} field */
export const isBinaryField = (field) => field.column.kind === "BINARY";

/**
 * A field's type in few words. The Schema view has the Arrow type in full.
 * @param {Field} field
 */
export function shortType({ column, inList }) {
  const blob = column.blobEncoding && (column.blobEncoding === "LEGACY" ? "legacy blob" : "blob v2");
  const type = blob || column.type.replace(/^fixed_size_list<(\w+)>/, "$1");
  return inList ? `list of ${type}` : type;
}

/** @param {Field} field */
export const isSortable = (field) => field.column.kind === "SCALAR" && !field.inList && !/json|null/.test(field.column.type);

/** @param {Column} column */
export const isText = (column) => column.kind === "SCALAR" && /string|utf8/.test(column.type) && !column.type.includes("json");

/** @param {Column} column */
export const isJson = (column) => column.kind === "SCALAR" && column.type.includes("json");

/** @param {Column} column */
export const isNumeric = (column) => column.kind === "SCALAR" && /^(u?int|b?float|decimal|duration)/.test(column.type);

/**
 * @param {Field[]} fields
 * @param {Route} route
 */
export function shownFields(fields, route) {
  const named = new Set(route.only ?? route.toggle);
  return fields.filter((field) => (route.only ? named.has(field.path) : field.shownByDefault !== named.has(field.path)));
}

/**
 * The shorter way to put a choice of columns in the address bar.
 * @param {Field[]} fields
 * @param {Set<Field>} shown
 * @returns {Route}
 */
export function columnChoice(fields, shown) {
  const toggle = fields.filter((field) => field.shownByDefault !== shown.has(field)).map((field) => field.path);
  const only = [...shown].map((field) => field.path);
  return only.length > 0 && only.length < toggle.length ? { only, toggle: undefined } : { only: undefined, toggle };
}

/**
 * Gives a row of a reply its `values` in the form that the page holds them.
 * @param {Row} row
 * @param {Field[]} fields
 */
export function readValues(row, fields) {
  const entries = fields
    .filter((field) => field.role === "value")
    .map(({ path, column }) => {
      const { value, cuts = [] } = "excerpts" in row ? (row.excerpts?.[path] ?? {}) : { value: row.values?.[path] };
      return [path, withCuts(withLabels(value, column), cuts)];
    });
  row.values = Object.fromEntries(entries);
  return row;
}

/**
 * @param {Row} row
 * @param {Field} field
 */
export const cellOf = (row, field) => (field.role === "value" ? row.values?.[field.path] : row[field.alias]);

/**
 * The blobs in a row's fields, without the null ones.
 * @param {Row} row
 * @param {Field[]} fields
 * @returns {Media[]}
 */
export const mediaOf = (row, fields) =>
  fields
    .filter(isMediaField)
    .flatMap((field) => row[field.alias] ?? [])
    .filter((media) => media);
