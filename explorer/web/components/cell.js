/** @import { Field } from "../lib/fields.js" */
/** @import { Entry } from "../lib/page.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { ApiError, Media, Vector } from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { cellOf } from "../lib/fields.js";
import { formatCount } from "../lib/format.js";
import { cellError, moreLikeThis } from "../lib/page.js";
import { href } from "../lib/route.js";
import { byteCount, iconButton } from "./controls.js";
import { icon } from "./icons.js";
import { kindOf, mediaPreview, typeName } from "./media.js";
import { sparkline } from "./sparkline.js";
import { nullMark, valueTree } from "./value.js";

/** Players and links are wider than the pictures of a contact sheet. */
const WIDE_PREVIEWS = 3;

/** @typedef {{ route: Route, signal: AbortSignal, find?: import("./value.js").Finder }} CellContext */

/** @param {ApiError} error */
export function errorMark(error) {
  return h("span", { class: "cell-error", title: error.message }, icon("alert"), h("span", {}, error.message));
}

/**
 * What one cell of the grid holds.
 * @param {Entry} entry
 * @param {Field} field
 * @param {CellContext} context
 */
export function cellContent(entry, field, { route, signal, find }) {
  const value = cellOf(entry.row, field);
  const error = cellError(entry, field);
  if (error && (value == null || (field.role === "media" && !value.mimeType))) return errorMark(error);
  if (value == null || field.role === "value") return valueTree(value, { find });
  if (field.role === "vector") return vectorCell(value, href(moreLikeThis(route, entry.row, field)));

  const options = { signal, alt: `${field.path} of row ${entry.row.offset}`, href: href({ ...route, row: entry.row.rowId }) };
  if (field.role === "media") return h("div", { class: "media-cell" }, mediaPreview(value, options), caption(value));
  /** @type {(Media | null)[]} */
  const list = value;
  if (list.length === 0) return valueTree(list);
  const count = entry.row[field.countAlias] ?? list.length;
  const isSheet = count > WIDE_PREVIEWS && list.every((media) => !media?.size || kindOf(media) === "image");
  const shown = isSheet ? list : list.slice(0, WIDE_PREVIEWS);
  const previews = shown.map((media) => (media ? mediaPreview(media, options) : nullMark()));
  return h(
    "div",
    { class: "media-list" },
    isSheet ? h("div", { class: "mini-sheet" }, previews) : previews,
    count > shown.length && h("a", { class: "badge", href: options.href }, `+${formatCount(count - shown.length)}`),
  );
}

/**
 * A link states its own type and size. This does so for a picture or a player.
 * @param {Media} media
 */
function caption(media) {
  return (
    kindOf(media) !== "file" &&
    h("div", { class: "media-caption" }, h("span", {}, typeName(media)), media.size != null && byteCount(media.size))
  );
}

/**
 * @param {Vector} vector
 * @param {string} similarHref
 */
function vectorCell({ values, dimension }, similarHref) {
  const title = values.length < dimension ? `The first ${values.length} of ${dimension} components` : values.join(", ");
  return h(
    "div",
    { class: "vector-cell" },
    h("span", { title }, sparkline(values)),
    iconButton("similar", "More like this", { href: similarHref }),
  );
}
