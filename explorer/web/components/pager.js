/** @import { Page } from "../lib/page.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { Table } from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { DEFAULT_PAGE_SIZE } from "../lib/page.js";
import { FIRST_PAGE, href, navigate, positiveInteger } from "../lib/route.js";
import { iconButton, select } from "./controls.js";

const PAGE_SIZES = [10, 25, DEFAULT_PAGE_SIZE, 100, 250];

/**
 * Rows are paged by number, and matches by cursor.
 * @param {Page} page
 * @param {{ table: Table, route: Route, total: number | undefined, maxPageSize: number }} context
 */
export function pager({ entries, size, skipped, hasNext, endCursor, scoreName }, { table, route, total, maxPageSize }) {
  const number = skipped / size + 1;
  const pages = total === undefined ? undefined : Math.max(1, Math.ceil(total / size));
  const toPage = (/** @type {number} */ n) => ({ ...route, page: n > 1 ? String(n) : undefined });
  const trail = route.after ?? [];
  const previous = scoreName ? { ...route, after: trail.slice(0, -1) } : toPage(number - 1);
  // A cursor belongs to one version, so a link that holds one names that version.
  const next = scoreName
    ? { ...route, version: table.role ? undefined : String(table.version), after: [...trail, endCursor ?? ""] }
    : toPage(number + 1);

  const input = h("input", {
    inputmode: "numeric",
    value: number,
    "aria-label": "Page",
    "data-focus": "page",
    style: { width: `${String(pages ?? number).length + 3}ch` },
  });
  const jump = (/** @type {Event} */ event) => {
    event.preventDefault();
    navigate(toPage(Math.min(positiveInteger(input.value.replaceAll(",", "")) ?? number, pages ?? Infinity)));
  };
  const sizes = [...new Set([...PAGE_SIZES, size])].filter((n) => n <= maxPageSize).sort((a, b) => a - b);
  const sizer = select(
    "Rows per page",
    sizes.map((n) => [String(n), `${n} per page`]),
    String(size),
    (value) => navigate({ ...route, size: value, ...FIRST_PAGE }),
  );

  return [
    h(
      "span",
      { class: "range", role: "status" },
      h("strong", {}, `${formatCount(skipped + 1)}–${formatCount(skipped + entries.length)}`),
      scoreName
        ? " of the best matches"
        : total !== undefined && ` of ${formatCount(total)}${route.where ? " matching" : ""} ${total === 1 ? "row" : "rows"}`,
    ),
    sizer,
    h(
      "nav",
      { "aria-label": "Pages" },
      iconButton("left", "Previous page", {
        "data-focus": "previous",
        ...(number > 1 ? { href: href(previous) } : { disabled: true }),
      }),
      scoreName
        ? h("span", {}, `Page ${number}`)
        : h("form", { onsubmit: jump }, input, pages !== undefined && ` of ${formatCount(pages)}`),
      iconButton("right", "Next page", { "data-focus": "next", ...(hasNext ? { href: href(next) } : { disabled: true }) }),
    ),
  ];
}
