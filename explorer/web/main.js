// Lays out the page, and turns each change of the address bar into a view.

/** @import { Route } from "./lib/route.js" */
/** @import { Report, Table, View } from "./lib/types.js" */
import { button, iconButton } from "./components/controls.js";
import { createCostBar, editRoute } from "./components/cost-bar.js";
import { createPageHeader, isOffered } from "./components/page-header.js";
import { createSidebar } from "./components/sidebar.js";
import { errorState, loadingState, notice } from "./components/states.js";
import { RequestError } from "./lib/api.js";
import { catalog, forgetCatalog, watchCatalog } from "./lib/catalog.js";
import { fill, h, isEditing, Latest } from "./lib/dom.js";
import { hasDraft, moveDrafts } from "./lib/drafts.js";
import { atVersion, openTable } from "./lib/queries.js";
import { currentRoute, FIRST_PAGE, href, isPinned, markVisit, navigate, tableRoute } from "./lib/route.js";
import { renewSoon } from "./lib/urls.js";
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
const sidebar = createSidebar(retry);
const header = createPageHeader(menuButton);
const notices = h("div", { class: "notices" });
const outlet = h("div", { class: "outlet", tabindex: -1 });
const costBar = createCostBar();
const detail = createRowDetail(() => mounted?.view.rowIds?.() ?? []);
const main = h("main", {}, header.element, notices, outlet, costBar.element);

const tableLoads = new Latest();
const viewLoads = new Latest();

// Three layers, each kept while the part of the route that it depends on stays the same.
/** @type {{ key: string, table: Promise<Table | undefined>, version?: number, tabs: Map<string | undefined, Route> } | undefined} */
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
  const isOtherCursor =
    route.after?.length && route.afterVersion && opened?.version && route.afterVersion !== String(opened.version);
  if (!opened || opened.key !== key || (isOtherCursor && !isPinned(route))) {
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
    return showUnopened(route, error, session.tabs);
  }
  if (session !== opened || !isCurrent()) return;
  session.version = table?.version;

  if (table && route.row) detail.open(table, route);
  await showView({ ...route, row: undefined }, table, session.tabs);
}

/**
 * A table whose version cannot be read still has a history, in which others can.
 * @param {Route} route
 * @param {unknown} error
 * @param {Map<string | undefined, Route>} tabs
 */
async function showUnopened(route, error, tabs) {
  const isUnreadable = error instanceof RequestError && ["CORRUPT", "UNSUPPORTED"].includes(error.code ?? "");
  const hasHistory = isUnreadable && isOffered("versions", (await catalog()).server);
  if (hasHistory && route.view === "versions") return showView(route, undefined, tabs);
  unmount();
  header.update(route);
  const actions = [
    hasHistory && button("history", "See its versions", { href: href({ ...tableRoute(route), view: "versions" }) }),
    (isPinned(route) || route.branch || route.after) &&
      button(undefined, "Open the latest version", { href: href({ table: route.table }) }),
  ];
  return fill(outlet, errorState("This table cannot be opened", error, retryButton(), actions));
}

/**
 * @param {Route} route
 * @param {AbortSignal} signal
 */
async function open(route, signal) {
  if (!route.table) return undefined;
  const { role } = (await catalog()).server;
  header.setRole(role);
  const { table } = await openTable(route, role, signal);
  if (!isPinned(route) && !route.after && !route.branch) sidebar.refresh(table);
  watchLatestVersion(table, signal, (latest, isChange) => {
    if (isChange || latest !== table.version) fill(notices, versionNotice(table, latest, isPinned(route)));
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
      // The Query tab opens on the query behind the view that was last on show, unless one has been typed there.
      if (route.view !== "query" && !hasDraft(route.table)) tabs.set("query", editRoute(replies[0]));
      header.update(currentRoute(), table, tabs);
    };
    mounted = { name: route.view, view: createView(route, table, report) };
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

/**
 * @param {Route} route
 * @param {Table | undefined} table
 * @param {Report} report
 */
function createView(route, table, report) {
  if (table) return (TABLE_VIEWS.get(route.view) ?? createRowsView)(table, report);
  if (route.table) return createVersionsView({ name: route.table, branch: route.branch ?? null }, report);
  return route.view === "query" ? createQueryView(undefined, report) : createHomeView(report);
}

function unmount() {
  viewLoads.next();
  detail.close();
  mounted = shownKey = undefined;
  costBar.report([]);
  fill(outlet, loadingState());
}

function retry() {
  forgetCatalog();
  sidebar.load();
  reopen();
}

const retryButton = () => button(undefined, "Try again", { onclick: retry });

function showNewTables() {
  const { table, view } = currentRoute();
  sidebar.load();
  if (!mounted || (!table && view !== "query")) reopen();
}

function reopen() {
  opened = undefined;
  render();
}

/**
 * @param {Table} table
 * @param {number} latest
 * @param {boolean} wasChosen
 */
function versionNotice(table, latest, wasChosen) {
  function onclick() {
    const now = currentRoute();
    const query = now.query && atVersion(now.query, table, table.version, latest);
    const unpinned = {
      branch: table.branch ?? undefined,
      version: undefined,
      tag: undefined,
      written: undefined,
      replaced: undefined,
    };
    const route = { ...now, ...unpinned, ...FIRST_PAGE, page: now.page, query };
    moveDrafts(table, latest);
    if (href(route) === href(currentRoute())) reopen();
    else {
      opened = undefined;
      navigate(route);
    }
  }
  let text = `Version ${latest} has been committed. You are seeing version ${table.version}.`;
  if (table.role) text = "This table has changed since it was opened.";
  else if (latest <= table.version) text = "This table has been replaced by a new one of the same name.";
  else if (wasChosen) text = `You are browsing version ${table.version}. The latest is version ${latest}.`;
  return notice(wasChosen ? "warning" : "accent", "history", text, button(undefined, "Show the latest", { onclick }));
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
addEventListener("hashchange", () => (markVisit(), render()));
markVisit();
sidebar.load();
watchCatalog({ onChange: showNewTables, onReturn: renewSoon });
render();
