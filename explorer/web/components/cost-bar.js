/** @import { Described, Reply } from "../lib/types.js" */
import { fill, h } from "../lib/dom.js";
import { formatBytes, plural, sum } from "../lib/format.js";
import { currentRoute, href, tableRoute } from "../lib/route.js";
import { asCurl, asPython } from "../lib/snippets.js";
import { shareBar } from "./charts.js";
import { codeBlock } from "./code.js";
import { badge, button, byteCount, copyButton } from "./controls.js";

const MAX_QUERIES_LISTED = 8;

/**
 * The route that opens a query in the editor.
 * @param {Reply} reply
 */
export function editRoute({ query, variables, api }) {
  return { ...tableRoute(currentRoute()), view: "query", api, query, variables: variables && JSON.stringify(variables) };
}

/** What a view cost, and a drawer with the GraphQL behind it. */
export function createCostBar() {
  /** @type {Reply[]} */
  let shown = [];
  const summary = h("div", { class: "cost-summary" });
  const drawer = h("div", { class: "query-drawer", hidden: true });
  const toggle = button("code", "GraphQL", {
    class: "button quiet accent",
    title: "Show the GraphQL behind this view",
    "aria-expanded": "false",
    onclick() {
      drawer.hidden = !drawer.hidden;
      toggle.ariaExpanded = String(!drawer.hidden);
      drawQueries();
    },
  });

  function drawQueries() {
    if (!drawer.hidden) fill(drawer, shown.slice(0, MAX_QUERIES_LISTED).map(queryCard));
  }

  return {
    element: h("footer", { class: "cost-bar" }, drawer, h("div", { class: "cost-line" }, summary, toggle)),
    /** @type {import("../lib/types.js").Report} */
    report(replies, described) {
      shown = replies;
      fill(summary, replies.length > 0 && costSummary(replies, described));
      drawQueries();
    },
  };
}

/**
 * @param {Reply[]} replies
 * @param {Described} [described]
 */
function costSummary(replies, described) {
  const total = (/** @type {"reads" | "bytesRead" | "blobBytesRead" | "headBytesRead"} */ part) =>
    sum(replies, (reply) => reply.cost?.[part]);
  const read = total("bytesRead");
  const against = described && described.bytes > 0 ? described : undefined;
  const indices = [...new Set(replies.flatMap((reply) => reply.cost?.indices ?? []))];
  const details = [
    total("reads") > 0 ? plural(total("reads"), "read") : "no reads",
    `${formatBytes(total("blobBytesRead"))} of blob payloads`,
    total("headBytesRead") > 0 && `${formatBytes(total("headBytesRead"))} of heads, to detect types`,
    `${Math.round(Math.max(...replies.map((reply) => reply.milliseconds)))} ms`,
  ];
  return [
    against && shareBar(read, against.bytes),
    h(
      "span",
      {
        class: "cost-main",
        title:
          "What this view's queries read from storage. The server's caches and the media that the browser loads are not counted.",
      },
      ["Read ", h("strong", {}, byteCount(read))],
      against && [" to describe ", h("strong", {}, byteCount(against.bytes)), ` ${against.what}`],
    ),
    indices.length > 0 &&
      badge(`${indices.length > 1 ? "indices" : "index"} ${indices.join(", ")}`, "good", "The indices that answered"),
    h("span", { class: "cost-details" }, details.filter(Boolean).join(" · ")),
  ];
}

/** @param {Reply} reply */
function queryCard(reply) {
  return h(
    "section",
    { class: "query-card" },
    h(
      "header",
      {},
      h("h2", {}, /^query (\w+)/.exec(reply.query)?.[1] ?? "Query"),
      h("span", { class: "muted" }, `${formatBytes(reply.cost?.bytesRead ?? 0)} read`),
      h(
        "div",
        { class: "actions" },
        copyButton("Copy as curl", () => asCurl(reply)),
        copyButton("Copy as Python", () => asPython(reply)),
        button("play", "Edit and run", { class: "button primary", href: href(editRoute(reply)) }),
      ),
    ),
    codeBlock(reply.query),
  );
}
