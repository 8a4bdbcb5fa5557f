/** @import { Route } from "../lib/route.js" */
/** @import { Report, Table, View } from "../lib/types.js" */
import { badge, button, panel } from "../components/controls.js";
import { icon } from "../components/icons.js";
import { loadingState, partialErrors } from "../components/states.js";
import { need, request } from "../lib/api.js";
import { catalog } from "../lib/catalog.js";
import { fill, h } from "../lib/dom.js";
import { formatAgo, formatCount, formatInstant, plural, toSentence } from "../lib/format.js";
import { block, call, tableQuery } from "../lib/queries.js";
import { href, positiveInteger } from "../lib/route.js";

/** @typedef {{ version: number, createdAt: string | null, operation: string | null, rowCount: number | null }} Version */
/** @typedef {{ name: string, version: number, branch: string | null }} Tag */

const VERSIONS_PER_PAGE = 50;

/**
 * @param {Table} table
 * @param {Report} report
 * @returns {View}
 */
export function createVersionsView(table, report) {
  const element = h("div", { class: "report" }, loadingState());

  /** @type {View["show"]} */
  async function show(route, signal) {
    const before = positiveInteger(route.before);
    // One more than is listed tells whether there are older ones, and how the last one changed the row count.
    const first = Math.min(VERSIONS_PER_PAGE + 1, (await catalog()).server.maxPageSize);
    const history = block(call("versions", { first, before }), "version createdAt operation rowCount");
    const reply = await request(
      tableQuery(
        "Versions",
        { name: table.name, branch: table.branch },
        "version",
        history,
        "tags { name version branch }",
        "branches",
      ),
      signal,
    );
    report([reply], { bytes: table.storage?.trackedBytes ?? 0, what: "of data files" });
    /** @type {Version[]} */
    const versions = need(reply, "table", "versions");
    const { version: latest, tags, branches } = reply.data.table;
    const listed = versions.length === first ? versions.slice(0, Math.max(1, first - 1)) : versions;
    const context = { table, latest, tags: tags ?? [] };

    fill(
      element,
      partialErrors(reply.errors),
      branches?.length > 0 && branchLinks(table, branches),
      panel(
        "History",
        "Choose a version to browse the table as it was then.",
        h(
          "ol",
          { class: "history" },
          listed.map((version, i) => versionRow(version, versions[i + 1], context)),
        ),
        (before || listed.length < versions.length) &&
          h(
            "div",
            { class: "actions panel-body" },
            before && button("left", "Newest", { href: href({ ...route, before: undefined }) }),
            listed.length < versions.length &&
              button(undefined, "Older versions", { href: href({ ...route, before: String(listed.at(-1)?.version) }) }),
          ),
      ),
    );
    element.scrollTop = 0;
  }

  return { element, show };
}

/**
 * @param {Table} table
 * @param {string[]} branches
 */
function branchLinks(table, branches) {
  const links = [undefined, ...branches.filter((name) => name !== "main")].map((branch) =>
    button("branch", branch ?? "main", {
      href: href({ table: table.name, branch, view: "versions" }),
      "aria-current": branch === (table.branch ?? undefined) && "true",
    }),
  );
  return h("nav", { class: "segmented branches", "aria-label": "Branches" }, links);
}

/**
 * @param {Version} commit
 * @param {Version | undefined} earlier
 * @param {{ table: Table, latest: number, tags: Tag[] }} context
 */
function versionRow({ version, createdAt, operation, rowCount }, earlier, { table, latest, tags }) {
  const change =
    rowCount != null && earlier?.rowCount != null && earlier.version === version - 1 ? rowCount - earlier.rowCount : 0;
  /** @type {Route} */
  const route = { table: table.name, branch: table.branch ?? undefined, version: String(version) };
  return h(
    "li",
    {},
    h(
      "a",
      { href: href(route), "aria-current": version === table.version && "true" },
      h("strong", { class: "history-version" }, `Version ${version}`),
      h(
        "span",
        { class: "history-what" },
        operation && h("span", {}, toSentence(operation)),
        version === latest && badge("latest", "good"),
        version === table.version && version !== latest && badge("viewing", "accent"),
        tags
          .filter((tag) => tag.version === version && tag.branch === table.branch)
          .map((tag) => h("span", { class: "badge" }, icon("tag"), tag.name)),
      ),
      h(
        "span",
        { class: `history-change ${change > 0 ? "gain" : "loss"}` },
        change !== 0 && `${change > 0 ? "+" : "−"}${formatCount(Math.abs(change))}`,
      ),
      h("span", { class: "history-rows" }, rowCount != null && plural(rowCount, "row")),
      h("time", { datetime: createdAt, title: createdAt && formatAgo(createdAt) }, createdAt && formatInstant(createdAt)),
      icon("right"),
    ),
  );
}
