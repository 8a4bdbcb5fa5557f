/** @import { Route } from "../lib/route.js" */
/** @import { Report, Table, View } from "../lib/types.js" */
import { badge, button, panel } from "../components/controls.js";
import { icon } from "../components/icons.js";
import { loadingState, messageOf, partialErrors } from "../components/states.js";
import { errorAt, need, request, RequestError } from "../lib/api.js";
import { catalog } from "../lib/catalog.js";
import { fill, h, whenVisible } from "../lib/dom.js";
import { formatAgo, formatInstant, plural, toSentence } from "../lib/format.js";
import { block, call, tableQuery } from "../lib/queries.js";
import { createQueue } from "../lib/queue.js";
import { href, positiveInteger } from "../lib/route.js";

/** @typedef {{ version: number, createdAt: string | null, operation: string | null, rowCount: number | null }} Version */
/** @typedef {{ name: string, version: number, branch: string | null }} Tag */

/** @typedef {Pick<Table, "name" | "branch"> & Partial<Table>} Subject A table whose version cannot be read has only these two. */
/** @typedef {Record<`${"added" | "updated" | "removed"}RowCount`, number> & Record<`${"added" | "rewritten" | "removed"}Columns`, string[]>} Changes */

const CHANGES = "addedRowCount updatedRowCount removedRowCount addedColumns rewrittenColumns removedColumns";
const VERSIONS_PER_PAGE = 50;

/**
 * @param {Subject} table
 * @param {Report} report
 * @returns {View}
 */
export function createVersionsView(table, report) {
  const element = h("div", { class: "report" }, loadingState());

  /** @type {View["show"]} */
  async function show(route, signal) {
    const before = positiveInteger(route.before);
    // One more than is listed tells whether there are older ones.
    const first = Math.min(VERSIONS_PER_PAGE + 1, (await catalog()).server.maxPageSize);
    const history = block(call("versions", { first, before }), "version createdAt operation rowCount");
    const at = { name: table.name, branch: table.branch };
    const reply = await request(tableQuery("Versions", at, history, "tags { name version branch }", "branches"), signal);
    const replies = [reply];
    const account = () => report(replies, { bytes: table.storage?.trackedBytes ?? 0, what: "of data files" });
    account();
    /** @type {Version[]} */
    const versions = need(reply, "table", "versions");
    /** @type {{ tags: Tag[] | null, branches: string[] | null }} */
    const { tags, branches } = reply.data.table;
    const listed = versions.length === first ? versions.slice(0, Math.max(1, first - 1)) : versions;
    const context = { table, latest: before ? undefined : versions[0]?.version, tags: tags ?? [] };
    const enqueue = createQueue();

    /** @param {number} version */
    async function loadChanges(version) {
      const one = block(call("versions", { first: 1, before: version + 1 }), block("changes", CHANGES));
      const later = await request(tableQuery("Changes", { ...at, version }, one), signal);
      replies.push(later);
      account();
      if (later.errors.length > 0) throw new RequestError(later.errors[0]);
      return /** @type {Changes | null} */ (later.data.table.versions[0].changes);
    }

    /** @type {(commit: Version, index: number) => HTMLElement} */
    function entry(commit, index) {
      const fault = errorAt(reply, "table", "versions", index);
      const line = h("p", { class: fault ? "history-changes error-text" : "history-changes" }, fault?.message ?? "\u00a0");
      const draw = () =>
        enqueue(() => loadChanges(commit.version)).then(
          (changes) => fill(line, describeChanges(changes, at, commit.version)),
          (error) => fill(line, h("span", { class: "error-text" }, messageOf(error))),
        );
      if (!fault) whenVisible(line, signal, draw);
      return h("li", {}, versionLink(commit, context, Boolean(fault)), line);
    }

    fill(
      element,
      partialErrors(reply.errors.filter((error) => error.path?.[1] !== "versions")),
      h(
        "div",
        { class: "refs" },
        Boolean(branches?.length) && branchLinks(table, branches ?? []),
        Boolean(tags?.length) && tagLinks(table, tags ?? []),
      ),
      panel(
        "History",
        "Choose a version to browse the table as it was then.",
        h("ol", { class: "history" }, listed.map(entry)),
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
 * @param {Subject} table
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
 * @param {Subject} table
 * @param {Tag[]} tags
 */
function tagLinks(table, tags) {
  const links = tags.map(({ name, version, branch }) =>
    button("tag", name, {
      href: href({ table: table.name, tag: name }),
      title: `Version ${version} of ${branch ?? "main"}`,
      "aria-current": version === table.version && branch === table.branch && "true",
    }),
  );
  return h("nav", { class: "segmented branches", "aria-label": "Tags" }, links);
}

/**
 * @param {Version} commit
 * @param {{ table: Subject, latest: number | undefined, tags: Tag[] }} context
 * @param {boolean} isUnreadable
 */
function versionLink({ version, createdAt, operation, rowCount }, { table, latest, tags }, isUnreadable) {
  /** @type {Route} */
  const route = { table: table.name, branch: table.branch ?? undefined, version: String(version) };
  return h(
    "a",
    { class: "history-link", href: href(route), "aria-current": version === table.version && "true" },
    h("strong", { class: "history-version" }, `Version ${version}`),
    h(
      "span",
      { class: "history-what" },
      operation && h("span", {}, toSentence(operation)),
      isUnreadable && badge("cannot be read", "danger"),
      version === latest && badge("latest", "good"),
      version === table.version && version !== latest && badge("viewing", "accent"),
      tags
        .filter((tag) => tag.version === version && tag.branch === table.branch)
        .map((tag) => h("span", { class: "badge" }, icon("tag"), tag.name)),
    ),
    h("span", { class: "history-rows" }, rowCount != null && plural(rowCount, "row")),
    h("time", { datetime: createdAt, title: createdAt && formatAgo(createdAt) }, createdAt && formatInstant(createdAt)),
    icon("right"),
  );
}

/**
 * What a commit did, with links to its rows. Those that it took away are in the version before.
 * @param {Changes | null} changes
 * @param {Subject} table
 * @param {number} version
 */
function describeChanges(changes, { name, branch }, version) {
  if (!changes) return "The version before it was cleaned up.";
  const { addedRowCount: added, updatedRowCount: updated, removedRowCount: removed } = changes;
  const at = { table: name, branch: branch ?? undefined };
  const written = href({ ...at, version: String(version), written: String(version) });
  const replaced = href({ ...at, version: String(version - 1), replaced: String(version) });
  /** @type {(names: string[], verb: string) => HTMLElement | false} */
  const columns = (names, verb) =>
    names.length > 0 &&
    h(
      "span",
      { title: names.join(", ") },
      `${verb} ${names.length > 6 ? plural(names.length, "column") : `${names.length > 1 ? "columns" : "column"} ${names.join(", ")}`}`,
    );
  const parts = [
    added > 0 && h("a", { class: "gain", href: written }, `${plural(added, "row")} added`),
    updated > 0 &&
      h(
        "span",
        {},
        h("a", { href: written }, `${plural(updated, "row")} updated`),
        " (",
        h("a", { href: replaced }, "before"),
        ")",
      ),
    removed > 0 && h("a", { class: "loss", href: replaced }, `${plural(removed, "row")} removed`),
    columns(changes.addedColumns, "added"),
    columns(changes.rewrittenColumns, "rewrote"),
    columns(changes.removedColumns, "dropped"),
  ].filter(Boolean);
  return parts.length > 0 ? parts : "No row or column changed.";
}
