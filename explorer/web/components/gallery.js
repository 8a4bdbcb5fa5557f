/** @import { Field } from "../lib/fields.js" */
/** @import { Entry, Page } from "../lib/page.js" */
/** @import { Row } from "../lib/types.js" */
/** @import { CellContext } from "./cell.js" */
import { h } from "../lib/dom.js";
import { cellOf, isMediaField, isText, mediaOf } from "../lib/fields.js";
import { formatCount, formatNumber, sum } from "../lib/format.js";
import { cellError, moreLikeThis } from "../lib/page.js";
import { href, navigate } from "../lib/route.js";
import { textOf } from "../lib/values.js";
import { cellContent } from "./cell.js";
import { badge, button } from "./controls.js";
import { isPlainClick } from "./grid.js";
import { describeMedia, kindOf, mediaPreview, mediaTitle } from "./media.js";
import { marked, nullMark, preview } from "./value.js";

const FACTS_PER_CARD = 3;
const TITLE_CHARACTERS = 400;
const APPEAL = { video: 4, image: 3, audio: 2, file: 1 };

/**
 * The media field that makes the best cover for these rows.
 * @param {Row[]} rows
 * @param {Field[]} fields
 * @returns {Field | undefined}
 */
export function coverField(rows, fields) {
  const appeal = (/** @type {Field} */ field) =>
    Math.max(0, ...rows.map((row) => mediaOf(row, [field])[0]).map((media) => (media ? APPEAL[kindOf(media)] : 0)));
  return fields.filter(isMediaField).sort((a, b) => appeal(b) - appeal(a))[0];
}

/**
 * The text field that reads most like a title: one named so, or else the one with the most words.
 * @param {Row[]} rows
 * @param {Field[]} fields
 * @returns {Field | undefined}
 */
function titleField(rows, fields) {
  const texts = fields.filter((field) => isText(field.column) && !field.inList);
  const words = (/** @type {Field} */ field) => sum(rows, (row) => textOf(cellOf(row, field))?.split(" ", 12).length);
  return texts.find((field) => /^(title|caption|name)$/i.test(field.path)) ?? texts.sort((a, b) => words(b) - words(a))[0];
}

/**
 * @param {Page} page
 * @param {Field[]} fields
 * @param {CellContext} context
 */
export function gallery({ entries, score: scoring }, fields, context) {
  const { route, signal, find } = context;
  const rows = entries.map((entry) => entry.row);
  const [cover, title] = [coverField(rows, fields), titleField(rows, fields)];
  const vector = fields.find((field) => field.role === "vector");
  const others = fields.filter((field) => field.role === "value" && field !== title).slice(0, FACTS_PER_CARD * (cover ? 1 : 2));

  /** @param {Entry} entry */
  function card(entry) {
    const { row, score } = entry;
    const detail = { ...route, row: row.rowId };
    const [media] = cover ? mediaOf(row, [cover]) : [];
    const more = cover?.countAlias ? row[cover.countAlias] - 1 : 0;
    // A sound with a picture, such as its spectrogram, keeps its player.
    const sound =
      media && kindOf(media) === "image" ? mediaOf(row, fields).find((other) => kindOf(other) === "audio") : undefined;
    const heading = (title && textOf(cellOf(row, title))) || `Row ${formatCount(row.offset)}`;
    return h(
      "li",
      { class: "card", onclick: (event) => isPlainClick(event) && navigate(detail) },
      cover &&
        h(
          "div",
          { class: "card-stage" },
          media && !cellError(entry, cover)
            ? mediaPreview(media, { signal, alt: heading.slice(0, TITLE_CHARACTERS), href: href(detail) })
            : cellContent(entry, cover, context),
          more > 0 && badge(`+${formatCount(more)}`),
        ),
      sound && mediaPreview(sound, { signal, alt: "" }),
      h(
        "a",
        { class: "card-title", dir: "auto", href: href(detail), "data-row": row.rowId },
        marked(heading, find, TITLE_CHARACTERS),
      ),
      h(
        "dl",
        { class: "card-facts" },
        score !== undefined &&
          h("div", { class: "score" }, h("dt", {}, scoring?.name), h("dd", { title: score }, formatNumber(score))),
        others.map((field) =>
          h(
            "div",
            {},
            h("dt", {}, field.path),
            h("dd", {}, cellError(entry, field) ? "unreadable" : oneLine(cellOf(row, field), find)),
          ),
        ),
      ),
      h(
        "div",
        { class: "card-foot" },
        h(
          "span",
          { title: media && mediaTitle(sound ?? media) },
          `#${formatCount(row.offset)}`,
          media && ` · ${describeMedia(sound ?? media)}`,
        ),
        vector &&
          cellOf(row, vector) &&
          button("similar", "Similar", {
            class: "button quiet",
            "aria-label": "More like this",
            title: "More like this",
            href: href(moreLikeThis(route, row, vector)),
          }),
      ),
    );
  }

  return h("ul", { class: "gallery" }, entries.map(card));
}

/**
 * @param {unknown} value
 * @param {CellContext["find"]} find
 */
const oneLine = (value, find) => (value == null ? nullMark() : marked(textOf(value) || preview(value), find, 100));
