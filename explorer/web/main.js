// Lays out the page, and turns each change of the address bar into a view.

/** @import { Route } from "./lib/route.js" */
/** @import { Report, Table, View } from "./lib/types.js" */
import { button, iconButton } from "./components/controls.js";
import { createCostBar, editRoute } from "./components/cost-bar.js";
import { createPageHeader, isOffered } from "./components/page-header.js";
import { createSidebar } from "./components/sidebar.js";
import { errorState, loadingState, notice } from "./components/states.js";
import { catalog, forgetCatalog } from "./lib/catalog.js";
import { fill, h, isEditing, Latest } from "./lib/dom.js";
import { openTable } from "./lib/queries.js";
import { currentRoute, href, navigate, tableRoute } from "./lib/route.js";
import { watchLatestVersion } from "./lib/watch.js";
import { createHomeView } from "./views/home.js";
import { createQueryView } from "./views/query.js";
import { createRowDetail } from "./views/row-detail.js";
import { createRowsView } from "./views/rows.js";
import { createSchemaView } from "./views/schema.js";
import { createStorageView } from "./views/storage.js";
import { createVersionsView } from "./views/versions.js";

/** @type {Map<string | undefined, (table: Table, report: Report) => View>} */
const TABLE_VIEWS = new Map([
  ["schema", createSchemaView],
  ["storage", createStorageView],
  ["versions", createVersionsView],
  ["query", createQueryView],
]);

const menuButton = iconButton("menu", "Tables", {
  class: "button quiet square menu-button",
  "aria-controls": "sidebar",
  onclick: () => setMenuOpen(true),
});
const sidebar = createSidebar();
const header = createPageHeader(menuButton);
const notices = h("div", { class: "notices" });
const outlet = h("div", { class: "outlet", tabindex: -1 });
const costBar = createCostBar();
const detail = createRowDetail(() => mounted?.view.rowIds?.() ?? []);
const main = h("main", {}, header.element, notices, outlet, costBar.element);

const tableLoads = new Latest();
const viewLoads = new Latest();

// Three layers, each kept while the part of the route that it depends on stays the same.
/** @type {{ key: string, table: Promise<Table | undefined>, tabs: Map<string | undefined, Route> } | undefined} */
let opened;
/** @type {{ name: string | undefined, view: View } | undefined} */
let mounted;
/** @type {string | undefined} */
let shownKey;

async function render() {
  const route = currentRoute();
  const isCurrent = () => href(route) === href(currentRoute());
  setMenuOpen(false);
  sidebar.mark(route);
  if (!route.row) detail.close();

  const key = href(tableRoute(route));
  if (opened?.key !== key) {
    unmount();
    fill(notices);
    header.update(route);
    opened = { key, table: open(route, tableLoads.next()), tabs: new Map() };
  }
  const session = opened;
  let table;
  try {
    table = await session.table;
  } catch (error) {
    if (session !== opened || !isCurrent()) return;
    const latest =
      (route.version || route.branch) && button(undefined, "Open the latest version", { href: href({ table: route.table }) });
    header.update(route);
    fill(outlet, errorState("This table cannot be opened", error, retryButton(), latest));
    return;
  }
  if (session !== opened || !isCurrent()) return;

  if (table && route.row) detail.open(table, route);
  await showView({ ...route, row: undefined }, table, session.tabs);
}

/**
 * @param {Route} route
 * @param {AbortSignal} signal
 */
async function open(route, signal) {
  if (!route.table) return undefined;
  const { table } = await openTable(route, (await catalog()).server.role, signal);
  if (!route.version && !route.branch) sidebar.refresh(table);
  watchLatestVersion(table, signal, (latest, isChange) => {
    if (isChange || latest !== table.version) fill(notices, versionNotice(table, latest, Boolean(route.version)));
  });
  return table;
}

/**
 * @param {Route} route
 * @param {Table | undefined} table
 * @param {Map<string | undefined, Route>} tabs
 */
async function showView(route, table, tabs) {
  if (table && !isOffered(route.view, table)) route = { ...route, view: undefined };
  if (shownKey === href(route)) return;
  shownKey = href(route);
  const signal = viewLoads.next();
  tabs.set(route.view, route);
  header.update(route, table, tabs);

  if (!mounted || mounted.name !== route.view) {
    /** @type {Report} */
    const report = (replies, described) => {
      costBar.report(replies, described);
      // The Query tab opens on the query behind the view that was last on show.
      if (route.view !== "query") tabs.set("query", editRoute(replies[0]));
      header.update(currentRoute(), table, tabs);
    };
    const tableless = () => (route.view === "query" ? createQueryView(undefined, report) : createHomeView(report));
    mounted = { name: route.view, view: table ? (TABLE_VIEWS.get(route.view) ?? createRowsView)(table, report) : tableless() };
    costBar.report([]);
    fill(outlet, mounted.view.element);
  }
  try {
    await mounted.view.show(route, signal);
    detail.updateSteps();
  } catch (error) {
    if (signal.aborted) return;
    unmount();
    fill(outlet, errorState("This view could not be loaded", error, retryButton()));
  }
}

function unmount() {
  viewLoads.next();
  detail.close();
  mounted = shownKey = undefined;
  costBar.report([]);
  fill(outlet, loadingState());
}

function retryButton() {
  const onclick = () => {
    forgetCatalog();
    sidebar.load();
    reopen();
  };
  return button(undefined, "Try again", { onclick });
}

function reopen() {
  opened = undefined;
  render();
}

/**
 * @param {Table} table
 * @param {number} latest
 * @param {boolean} isPinned
 */
function versionNotice(table, latest, isPinned) {
  function onclick() {
    const route = { ...currentRoute(), version: undefined, after: undefined, row: undefined };
    if (href(route) === href(currentRoute())) reopen();
    else {
      opened = undefined;
      navigate(route);
    }
  }
  let text = `Version ${latest} has been committed. You are seeing version ${table.version}.`;
  if (table.role) text = "This table has changed since it was opened.";
  else if (latest <= table.version) text = "This table has been replaced by a new one of the same name.";
  else if (isPinned) text = `You are browsing version ${table.version}. The latest is version ${latest}.`;
  return notice(isPinned ? "warning" : "accent", "history", text, button(undefined, "Show the latest", { onclick }));
}

/**
 * Shows the sidebar on a narrow screen.
 * @param {boolean} isOpen
 */
function setMenuOpen(isOpen) {
  const wasOpen = main.inert;
  document.body.classList.toggle("menu-open", isOpen);
  main.inert = isOpen;
  menuButton.ariaExpanded = String(isOpen);
  if (isOpen) sidebar.element.querySelector("a")?.focus();
  else if (wasOpen) menuButton.focus();
}

document.body.append(
  button(undefined, "Skip to the content", { class: "button skip", onclick: () => outlet.focus() }),
  sidebar.element,
  h("div", { class: "scrim", onclick: () => setMenuOpen(false) }),
  main,
  detail.element,
);
sidebar.element.addEventListener(
  "click",
  (event) => event.target instanceof Element && event.target.closest("a") && setMenuOpen(false),
);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") setMenuOpen(false);
  const target = event.key === "/" && !isEditing(event) && document.querySelector(".query-box:not([hidden]) input");
  if (!(target instanceof HTMLElement)) return;
  event.preventDefault();
  target.focus();
});
addEventListener("hashchange", render);
sidebar.load();
render();
