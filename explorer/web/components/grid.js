/** @import { Field } from "../lib/fields.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { CellContext } from "./cell.js" */
import { h } from "../lib/dom.js";
import { cellOf, isMediaField, isNumeric, isSortable, mediaOf, shortType } from "../lib/fields.js";
import { formatCount, formatNumber, sum } from "../lib/format.js";
import { sourceOf } from "../lib/page.js";
import { href, navigate, PLAIN_ROWS } from "../lib/route.js";
import { textOf } from "../lib/values.js";
import { cellContent } from "./cell.js";
import { drawColumns } from "./column-window.js";
import { costlyBadge } from "./controls.js";
import { icon } from "./icons.js";
import { kindOf } from "./media.js";
import { preview } from "./value.js";

const CHARACTER_WIDTH = 7.4;
const CELL_PADDING = 28;
const MAX_TEXT_WIDTH = 360;
const SCORE_WIDTH = 104;
const CHART_WIDTH = 148;
const MEDIA_WIDTHS = { image: 200, video: 264, audio: 300, file: 180 };

/**
 * @param {Page} page
 * @param {Field[]} fields
 * @param {CellContext} context
 * @param {{ scroller: HTMLElement, chartOf?: (field: Field) => HTMLElement }} frame `scroller` is what the grid will be put in.
 */
export function grid(page, fields, context, { scroller, chartOf }) {
  const { route, signal } = context;
  const { entries, score: scoring } = page;
  const rows = entries.map(({ row, score }) =>
    h(
      "tr",
      { onclick: (event) => isPlainClick(event) && navigate({ ...route, row: row.rowId }) },
      h(
        "th",
        { scope: "row" },
        h(
          "a",
          { href: href({ ...route, row: row.rowId }), "data-row": row.rowId, "aria-label": `Open row ${row.offset}` },
          formatCount(row.offset),
        ),
      ),
      score !== undefined && h("td", { class: "numeric score", title: score }, formatNumber(score)),
    ),
  );

  const scoreHeader =
    scoring &&
    h(
      "th",
      { scope: "col", class: "numeric" },
      h(
        "div",
        { class: "column-head" },
        h("span", { class: "column-name" }, scoring.name),
        h("span", { class: "column-type" }, scoring.measure),
      ),
    );
  const headers = h("tr", {}, h("th", { scope: "col", title: "The row's offset in this version" }, "#"), scoreHeader);

  const indexWidth = CELL_PADDING + CHARACTER_WIDTH * Math.max(3, ...entries.map(({ row }) => formatCount(row.offset).length));
  const leadingWidths = scoring ? [indexWidth, SCORE_WIDTH] : [indexWidth];
  const widths = fields.map((field) => Math.ceil(Math.max(columnWidth(field, page), chartOf ? CHART_WIDTH : 0)));
  const columns = h(
    "colgroup",
    {},
    leadingWidths.map((width) => h("col", { style: { width: `${width}px` } })),
  );

  /** @param {number} index */
  function makeCells(index) {
    const field = fields[index];
    const props = { class: isNumeric(field.column) && !field.inList && "numeric" };
    return [
      columnHeader(field, route, chartOf?.(field)),
      ...entries.map((entry) => h("td", props, cellContent(entry, field, context))),
    ];
  }
  drawColumns([columns, headers, ...rows], { widths, makeCells, scroller, signal });

  const kinds = new Set(entries.flatMap(({ row }) => mediaOf(row, fields)).map(kindOf));
  const style = { width: `${sum([...leadingWidths, ...widths], (width) => width)}px` };
  const isTall = kinds.has("image") || kinds.has("video");
  return h(
    "table",
    { class: isTall ? "grid tall" : "grid", style, onkeydown: moveBetweenRows },
    columns,
    h("thead", {}, headers),
    h("tbody", {}, rows),
  );
}

/**
 * Whether a click was on the row itself, and not on a control or the end of selecting text.
 * @param {MouseEvent} event
 */
export function isPlainClick(event) {
  const onControl =
    event.target instanceof Element &&
    (!event.target.isConnected || event.target.closest("a, button, input, details, video, .audio-player"));
  return !onControl && getSelection()?.isCollapsed !== false;
}

/** @param {KeyboardEvent} event */
function moveBetweenRows(event) {
  if (!(event.target instanceof HTMLElement) || !event.target.dataset.row) return;
  const row = event.target.closest("tr");
  const next = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("a")?.focus();
}

/**
 * A click sorts ascending, then descending, then not at all.
 * @param {Field} field
 * @param {Route} route
 * @param {HTMLElement | undefined} chart
 */
function columnHeader(field, route, chart) {
  const { column, path } = field;
  // Matches come in the order of their scores, and a version's changes in that of the table.
  const canSort = ["rows", "sample"].includes(sourceOf(route));
  const direction = sourceOf(route) === "rows" && route.sort === path && (route.order === "desc" ? "descending" : "ascending");
  const content = [
    h(
      "span",
      { class: "column-name" },
      h("span", {}, path),
      direction && icon(direction === "ascending" ? "up" : "down"),
      field.costly && costlyBadge(),
    ),
    h("span", { class: "column-type" }, shortType(field)),
  ];
  const next = { sort: direction === "descending" ? undefined : path, order: direction === "ascending" ? "desc" : undefined };
  const props = { class: "column-head", title: `${path}\n${column.type}` };
  return h(
    "th",
    { scope: "col", class: isNumeric(column) && !field.inList && "numeric", "aria-sort": direction },
    canSort && isSortable(field)
      ? h("a", { ...props, href: href({ ...route, ...next, ...PLAIN_ROWS }), "data-focus": `sort ${path}` }, content)
      : h("div", props, content),
    chart,
  );
}

/**
 * Estimates a width from the values, because measuring would need every cell drawn.
 * @param {Field} field
 * @param {Page} page
 */
function columnWidth(field, { entries }) {
  const heading = Math.max(Math.min(field.path.length, 32) + 2 + (field.costly ? 8 : 0), Math.min(shortType(field).length, 16));
  const least = CELL_PADDING + CHARACTER_WIDTH * heading;
  if (field.role === "vector") return Math.max(least, 236);
  if (isMediaField(field)) {
    const widest = Math.max(
      MEDIA_WIDTHS.file,
      ...entries
        .flatMap(({ row }) => mediaOf(row, [field]).slice(0, 3))
        .map((media) => (media.base64 && kindOf(media) === "file" ? inlineWidth(media.size ?? 0) : MEDIA_WIDTHS[kindOf(media)])),
    );
    return Math.max(least, field.role === "mediaList" ? widest + 160 : widest);
  }
  const widths = entries.map(({ row }) => {
    const value = textOf(cellOf(row, field)) ?? cellOf(row, field);
    if (typeof value === "object" && value) return CHARACTER_WIDTH * (preview(value).length + (value.length ? 10 : 4));
    // Digits and capitals are wider than the letters of prose.
    const text = String(value).slice(0, 80);
    return CHARACTER_WIDTH * (text.length + 1 + 0.22 * text.replace(/[a-z .,:]/g, "").length);
  });
  return Math.max(least, Math.min(MAX_TEXT_WIDTH, CELL_PADDING + Math.max(...widths)));
}

/** @param {number} bytes Of binary that is shown as hex or as text. */
const inlineWidth = (bytes) => Math.min(MAX_TEXT_WIDTH, CELL_PADDING + CHARACTER_WIDTH * (2 * bytes + 2));
