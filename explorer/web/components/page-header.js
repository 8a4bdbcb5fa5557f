/** @import { Route } from "../lib/route.js" */
/** @import { Table } from "../lib/types.js" */
/** @import { IconName } from "./icons.js" */
import { fill, h, keepingFocus } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { href, tableRoute } from "../lib/route.js";
import { icon } from "./icons.js";

/** @type {[view: string | undefined, label: string, icon: IconName][]} */
const TABS = [
  [undefined, "Rows", "table"],
  ["schema", "Schema", "schema"],
  ["storage", "Storage", "storage"],
  ["versions", "Versions", "history"],
  ["query", "Query", "code"],
];

/**
 * @param {string | undefined} view
 * @param {{ role: string | null }} [viewer] Until that is known, only what every role has is offered.
 */
export const isOffered = (view, viewer) => viewer?.role === null || (view !== "storage" && view !== "versions");

/**
 * The title, a table's main facts, and its tabs.
 * @param {HTMLElement} menuButton
 */
export function createPageHeader(menuButton) {
  /** @type {{ role: string | null } | undefined} */
  let viewer;
  const title = h("h1");
  const about = h("div", { class: "about" });
  const tabs = h("nav", { class: "tabs", "aria-label": "Views" });

  return {
    element: h("header", { class: "page-header" }, h("div", { class: "title-line" }, menuButton, title, about), tabs),

    /**
     * @param {Route} route
     * @param {Table} [table]
     * @param {Map<string | undefined, Route>} [remembered] Where each tab should lead, if not to its start.
     */
    update(route, table, remembered) {
      viewer = table ?? viewer;
      const name = route.table ?? (route.view === "query" ? "Query" : "Overview");
      const tab = TABS.find(([view]) => view === route.view) ?? TABS[0];
      document.title = [name, route.table && tab[0] && tab[1], "LanceQL"].filter(Boolean).join(" · ");
      fill(title, name);
      fill(
        about,
        table && [
          h("span", {}, plural(table.rowCount, "row")),
          h("span", {}, plural(table.columns.length, "column")),
          h("span", {}, `format ${table.formatVersion}`),
          !table.role &&
            h(
              "a",
              { class: "badge", href: href({ ...tableRoute(route), view: "versions" }) },
              icon(table.branch ? "branch" : "history"),
              `${table.branch ? `${table.branch} · ` : ""}version ${table.version}`,
            ),
        ],
      );
      const links = TABS.filter(([view]) => isOffered(view, viewer)).map(([view, label, name]) =>
        h(
          "a",
          {
            href: href({ ...tableRoute(route), view, ...remembered?.get(view) }),
            "aria-current": view === tab[0] && "page",
            "data-focus": `tab ${label}`,
          },
          icon(name),
          label,
        ),
      );
      keepingFocus(() => fill(tabs, Boolean(route.table) && links));
    },
  };
}
