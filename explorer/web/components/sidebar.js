/** @import { Route } from "../lib/route.js" */
/** @import { Table } from "../lib/types.js" */
import { changeToken, errorAt, request } from "../lib/api.js";
import { catalog } from "../lib/catalog.js";
import { fill, h, Latest, whenVisible } from "../lib/dom.js";
import { formatCount, plural } from "../lib/format.js";
import { block, call } from "../lib/queries.js";
import { href } from "../lib/route.js";
import { button, iconButton } from "./controls.js";
import { icon } from "./icons.js";
import { loadingState, messageOf } from "./states.js";

const FILTER_FROM_TABLES = 10;
const TABLES_PER_REQUEST = 20;

/** @typedef {{ name: string, link: HTMLElement, line: HTMLElement }} Item */

/** @param {() => void} retry */
export function createSidebar(retry) {
  /** @type {Item[]} */
  let items = [];
  /** @type {Route} */
  let route = {};
  const loads = new Latest();
  const list = h("div", { class: "table-list" }, loadingState(4));
  const count = h("span", { class: "count" });
  const version = h("span", { class: "muted" });
  const user = h("div", { class: "viewer" });
  const filter = h("input", {
    type: "search",
    placeholder: "Find a table",
    "aria-label": "Find a table",
    hidden: true,
    oninput: applyFilter,
  });
  const noMatch = h("p", { class: "muted", role: "status" });

  function applyFilter() {
    const wanted = filter.value.trim().toLowerCase();
    for (const { name, link } of items) link.hidden = !name.toLowerCase().includes(wanted);
    fill(noMatch, wanted !== "" && items.every(({ link }) => link.hidden) && `No table's name has “${filter.value.trim()}”.`);
  }

  const home = h("a", { class: "nav-link", href: href({}) }, icon("home"), "Overview");
  const query = h("a", { class: "nav-link", href: href({ view: "query" }) }, icon("code"), "Query");

  async function load() {
    const signal = loads.next();
    try {
      const { names, server } = await catalog();
      if (signal.aborted) return;
      const describe = batchedDescriber(signal);
      items = names.map((name) => {
        const line = h("span", { class: "table-line" }, "\u00a0");
        const item = {
          name,
          line,
          link: h(
            "a",
            { class: "nav-link table-link", href: href({ table: name }), title: name },
            icon("table"),
            h("span", { class: "table-name" }, name),
            line,
          ),
        };
        whenVisible(item.link, signal, () => describe(item));
        return item;
      });
      filter.hidden = names.length < FILTER_FROM_TABLES && !filter.value;
      fill(
        list,
        items.map((item) => item.link),
        noMatch,
      );
      applyFilter();
      fill(count, formatCount(names.length));
      fill(version, `LanceQL ${server.version}`);
      fill(
        user,
        server.role &&
          button("key", `Role: ${server.role}`, { class: "button quiet", title: "Use another token", onclick: changeToken }),
      );
      mark(route);
    } catch (error) {
      fill(list, h("p", { class: "error-text" }, messageOf(error)), button(undefined, "Try again", { onclick: retry }));
    }
  }

  /** @param {Route} current */
  function mark(current) {
    route = current;
    home.ariaCurrent = !route.table && route.view !== "query" ? "page" : null;
    query.ariaCurrent = !route.table && route.view === "query" ? "page" : null;
    for (const { name, link } of items) {
      const wasCurrent = link.ariaCurrent;
      link.ariaCurrent = name === route.table ? "page" : null;
      if (link.ariaCurrent && !wasCurrent) link.scrollIntoView({ block: "nearest" });
    }
  }

  const element = h(
    "nav",
    { class: "sidebar", id: "sidebar", "aria-label": "Tables" },
    h("a", { class: "brand", href: href({}) }, h("img", { src: "assets/favicon.svg", alt: "" }), "LanceQL"),
    h(
      "div",
      { class: "nav-links" },
      home,
      query,
      h("a", { class: "nav-link", href: "playground" }, icon("external"), "Playground"),
    ),
    h("h2", {}, "Tables", count),
    filter,
    list,
    user,
    h("footer", {}, version, iconButton("theme", "Switch between light and dark", { onclick: switchTheme })),
  );

  return {
    element,
    load,
    mark,
    /** @param {Table} table The latest version of its main branch. */
    refresh(table) {
      const item = items.find(({ name }) => name === table.name);
      if (item) drawFacts(item, table);
    },
  };
}

/**
 * @param {Item} item
 * @param {{ rowCount: number, formatVersion: string }} facts
 */
function drawFacts({ line }, { rowCount, formatVersion }) {
  fill(line, `${plural(rowCount, "row")} · format ${formatVersion}`);
}

/**
 * Opens only the tables that come into view, a few to a request.
 * @param {AbortSignal} signal
 */
function batchedDescriber(signal) {
  /** @type {Item[]} */
  const waiting = [];

  /** @param {Item[]} batch */
  async function describe(batch) {
    const fields = batch.map(({ name }, i) => block(`t${i}: ${call("table", { name })}`, "rowCount formatVersion"));
    const reply = await request(block("query TableSizes", fields), signal).catch(() => undefined);
    if (!reply) return;
    for (const [i, item] of batch.entries()) {
      const error = errorAt(reply, `t${i}`);
      if (!error) {
        drawFacts(item, reply.data[`t${i}`]);
        continue;
      }
      item.link.classList.add("broken");
      item.link.title = error.message;
      item.link.firstChild?.replaceWith(icon("alert"));
      fill(item.line, error.message);
    }
  }

  return (/** @type {Item} */ item) => {
    if (waiting.push(item) > 1) return;
    queueMicrotask(() => {
      while (waiting.length > 0) describe(waiting.splice(0, TABLES_PER_REQUEST));
    });
  };
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (dataset.theme || systemTheme) === "dark" ? "light" : "dark";
  // Choosing the system's theme goes back to following the system.
  dataset.theme = wanted === systemTheme ? "" : wanted;
  try {
    localStorage.setItem("lanceql.theme", dataset.theme);
  } catch {
    // Storage is blocked, so the choice lasts until the page is closed.
  }
}
