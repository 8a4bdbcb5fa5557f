// Starts GraphiQL on gqlgen's page (see playground.go), or says that its CDN cannot be reached.

import { button } from "./components/controls.js";
import { emptyState } from "./components/states.js";
import { authorization, authorizationHeader, endpointOf } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { href } from "./lib/route.js";
import { emptyStarter, starterQuery } from "./lib/starter.js";

const CDN_TIMEOUT_MS = 6000;

const api = new URLSearchParams(location.search).get("api") === "typed" ? "typed" : undefined;
const root = document.getElementById("graphiql") ?? document.body;

function showFallback() {
  const text =
    "GraphiQL is loaded from cdn.jsdelivr.net, which this browser cannot reach. The explorer's Query view runs the same queries, and needs no internet.";
  const queryView = button("code", "Open the Query view", { class: "button primary", href: `./${href({ view: "query", api })}` });
  fill(
    root,
    emptyState(
      "alert",
      "The playground needs a CDN",
      text,
      queryView,
      button(undefined, "Try again", { onclick: () => location.reload() }),
    ),
  );
}

async function start() {
  const { React, ReactDOM, GraphiQL, GraphiQLPluginExplorer } = /** @type {any} */ (window);
  if (!React || !ReactDOM || !GraphiQL || !GraphiQLPluginExplorer) return showFallback();
  // This request also prompts for the token, if the server wants one.
  const defaultQuery = await starterQuery(api).catch(() => emptyStarter(api));
  const fetcher = GraphiQL.createFetcher({
    url: endpointOf(api).href,
    subscriptionUrl: endpointOf(api).href.replace(/^http/, "ws"),
    headers: authorizationHeader(),
    wsConnectionParams: authorization(),
    enableIncrementalDelivery: false,
  });
  const explorer = GraphiQLPluginExplorer.explorerPlugin();
  for (const sheet of document.querySelectorAll("link.fallback")) sheet.remove();
  for (const sheet of document.querySelectorAll("link[media]")) sheet.removeAttribute("media");
  const storage = storageOf(api);
  const other = api ? { href: "playground", text: "generic API" } : { href: "playground?api=typed", text: "typed API" };
  const link = React.createElement("a", { href: other.href, className: "graphiql-logo-link" }, `Switch to the ${other.text}`);
  const logo = React.createElement(GraphiQL.Logo, null, link);
  ReactDOM.createRoot(root).render(React.createElement(GraphiQL, { fetcher, defaultQuery, plugins: [explorer], storage }, logo));
  openPanel(explorer.title);
}

/**
 * GraphiQL's `visiblePlugin` takes effect after it has laid out its panes, and so leaves the panel with no width. Its button works.
 * @param {string} title
 */
function openPanel(title) {
  const opener = root.querySelector(`[aria-label="Show ${title}"]`);
  if (opener instanceof HTMLElement) opener.click();
  else requestAnimationFrame(() => openPanel(title));
}

/**
 * Keeps each API's tabs apart, since a query of one is an error in the other.
 * @param {string} [suffix]
 */
function storageOf(suffix = "") {
  return {
    getItem: (/** @type {string} */ key) => localStorage.getItem(key + suffix),
    setItem: (/** @type {string} */ key, /** @type {string} */ value) => localStorage.setItem(key + suffix, value),
    removeItem: (/** @type {string} */ key) => localStorage.removeItem(key + suffix),
    clear: () => Object.keys(localStorage).forEach((key) => key.startsWith("graphiql:") && localStorage.removeItem(key)),
    length: 0,
  };
}

fill(root, h("div", { class: "state", role: "status" }, h("p", {}, "Loading GraphiQL…")));
// The CDN's files have all arrived or failed once the page has loaded. If they are merely slow, GraphiQL replaces the fallback.
if (document.readyState === "complete") start();
else {
  const timer = setTimeout(showFallback, CDN_TIMEOUT_MS);
  addEventListener("load", () => {
    clearTimeout(timer);
    start();
  });
}
