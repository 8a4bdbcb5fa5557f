/** @import { Route } from "../lib/route.js" */
/** @import { Table } from "../lib/types.js" */
/** @import { IconName } from "./icons.js" */
import { fill, h, keepingFocus } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { currentRoute, href, tableRoute } from "../lib/route.js";
import { copyButton } from "./controls.js";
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
  /** @type {Table | undefined} */
  let described;
  const title = h("h1");
  const about = h("div", { class: "about" });
  const tabs = h("nav", { class: "tabs", "aria-label": "Views" });

  return {
    element: h("header", { class: "page-header" }, h("div", { class: "title-line" }, menuButton, title, about), tabs),

    /** @param {string | null} role */
    setRole(role) {
      viewer = { role };
    },

    /**
     * @param {Route} route
     * @param {Table} [table]
     * @param {Map<string | undefined, Route>} [remembered] Where each tab should lead, if not to its start.
     */
    update(route, table, remembered) {
      const name = route.table ?? (route.view === "query" ? "Query" : "Overview");
      const tab = TABS.find(([view]) => view === route.view) ?? TABS[0];
      document.title = [name, route.table && tab[0] && tab[1], "LanceQL"].filter(Boolean).join(" · ");
      fill(title, name);
      // It is kept while the table is, so that its button is not replaced under the pointer.
      if (table !== described) fill(about, table && describe(table, route));
      described = table;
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

/**
 * @param {Table} table
 * @param {Route} route
 */
function describe(table, route) {
  const facts = [plural(table.rowCount, "row"), plural(table.columns.length, "column"), `format ${table.formatVersion}`];
  const spans = facts.map((text) => h("span", {}, text));
  if (table.role) return spans;
  const pinned = { tag: undefined, branch: table.branch ?? undefined, version: String(table.version) };
  const link = copyButton("Link to this version", () => new URL(href({ ...currentRoute(), ...pinned }), location.href).href);
  link.classList.add("quiet", "version-link");
  const version = h(
    "a",
    { class: "badge", href: href({ ...tableRoute(route), view: "versions" }) },
    icon(route.tag ? "tag" : table.branch ? "branch" : "history"),
    [route.tag, table.branch, `version ${table.version}`].filter(Boolean).join(" · "),
  );
  return [...spans, version, link];
}
