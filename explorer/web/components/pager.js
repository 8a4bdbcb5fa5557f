/** @import { Page } from "../lib/page.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { Table } from "../lib/types.js" */
import { h } from "../lib/dom.js";
import { hasConditions } from "../lib/filters.js";
import { formatCount, plural } from "../lib/format.js";
import { DEFAULT_PAGE_SIZE, sourceOf } from "../lib/page.js";
import { FIRST_PAGE, href, navigate, positiveInteger } from "../lib/route.js";
import { iconButton, select } from "./controls.js";

const PAGE_SIZES = [10, 25, DEFAULT_PAGE_SIZE, 100, 250, 1000];

/**
 * Rows are paged by number, and matches by cursor. A sample and a version's changes are one page.
 * @param {Page} page
 * @param {{ table: Table, route: Route, maxPageSize: number }} context
 */
export function pager(page, { table, route, maxPageSize }) {
  const { entries, size, skipped, hasNext, endCursor, score, total } = page;
  const number = skipped / size + 1;
  const pages = total === undefined ? undefined : Math.max(1, Math.ceil(total / size));
  const toPage = (/** @type {number} */ n) => ({ ...route, page: n > 1 ? String(n) : undefined });
  const trail = route.after ?? [];
  const afterVersion = table.role ? undefined : String(table.version);
  const back = { ...route, ...FIRST_PAGE, ...(trail.length > 1 && { afterVersion, after: trail.slice(0, -1) }) };
  const previous = score ? back : toPage(number - 1);
  const next = score ? { ...route, afterVersion, after: [...trail, endCursor ?? ""] } : toPage(number + 1);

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
      describeTotal(page, route),
    ),
    sizer,
    (score || sourceOf(route) === "rows") &&
      h(
        "nav",
        { "aria-label": "Pages" },
        iconButton("left", "Previous page", {
          "data-focus": "previous",
          ...(number > 1 ? { href: href(previous) } : { disabled: true }),
        }),
        score
          ? h("span", {}, `Page ${number}`)
          : h("form", { onsubmit: jump }, input, pages !== undefined && ` of ${formatCount(pages)}`),
        iconButton("right", "Next page", { "data-focus": "next", ...(hasNext ? { href: href(next) } : { disabled: true }) }),
      ),
  ];
}

/**
 * @param {Page} page
 * @param {Route} route
 */
function describeTotal({ total, isIndexed }, route) {
  const source = sourceOf(route);
  if (source === "nearest") return ` of the nearest${isIndexed ? ", approximately" : ""}`;
  if (total === undefined) return undefined;
  const rows = plural(total, source === "search" || (hasConditions(route) && source !== "changes") ? "matching row" : "row");
  if (source === "sample") return ` drawn from ${rows}`;
  return ` of ${rows}${source === "search" && route.prefix ? ", with the last word as a prefix" : ""}`;
}
