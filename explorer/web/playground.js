// Starts GraphiQL on gqlgen's page (see playground.go), or says that its CDN cannot be reached.

import { button } from "./components/controls.js";
import { emptyState } from "./components/states.js";
import { authorization, ENDPOINT } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { href } from "./lib/route.js";
import { starterQuery } from "./lib/starter.js";

const CDN_PATIENCE_MS = 6000;

const root = document.getElementById("graphiql") ?? document.body;

function showFallback() {
  const text =
    "GraphiQL is loaded from cdn.jsdelivr.net, which this browser cannot reach. The explorer's Query view runs the same queries, and needs no internet.";
  const queryView = button("code", "Open the Query view", { class: "button primary", href: `./${href({ view: "query" })}` });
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
  const defaultQuery = await starterQuery().catch(() => "{ tables { name } }");
  const fetcher = GraphiQL.createFetcher({
    url: ENDPOINT.href,
    subscriptionUrl: ENDPOINT.href.replace(/^http/, "ws"),
    headers: authorization(),
    wsConnectionParams: authorization(),
    enableIncrementalDelivery: false,
  });
  const explorer = GraphiQLPluginExplorer.explorerPlugin();
  for (const sheet of document.querySelectorAll("link.fallback")) sheet.remove();
  for (const sheet of document.querySelectorAll("link[media]")) sheet.removeAttribute("media");
  ReactDOM.createRoot(root).render(
    React.createElement(GraphiQL, { fetcher, defaultQuery, plugins: [explorer], visiblePlugin: explorer.title }),
  );
}

fill(root, h("div", { class: "state", role: "status" }, h("p", {}, "Loading GraphiQL…")));
// The CDN's files have all arrived or failed once the page has loaded. If they are merely slow, GraphiQL replaces the fallback.
if (document.readyState === "complete") start();
else {
  const timer = setTimeout(showFallback, CDN_PATIENCE_MS);
  addEventListener("load", () => {
    clearTimeout(timer);
    start();
  });
}
