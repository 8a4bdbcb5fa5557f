/** @import { Field } from "../lib/fields.js" */
/** @import { Context, Page } from "../lib/page.js" */
/** @import { Column } from "../lib/types.js" */
import { need, request } from "../lib/api.js";
import { catalog } from "../lib/catalog.js";
import { fill, h } from "../lib/dom.js";
import { holds, shownFields } from "../lib/fields.js";
import { conditionsOf, hasConditions } from "../lib/filters.js";
import { formatCount, formatLifetime, plural } from "../lib/format.js";
import { matchesCall, orderOf, sourceOf } from "../lib/page.js";
import { block, call, tableQuery } from "../lib/queries.js";
import { nearby } from "../lib/urls.js";
import { button } from "./controls.js";
import { messageOf } from "./states.js";

/** The most matches that are exported. Their ids travel in the URL, of which a proxy may take only 8 KiB. */
const MOST_MATCHES = 1000;

/** @typedef {[value: string, label: string, note?: string]} Choice */

/**
 * @param {string} name
 * @param {string} legend
 * @param {Choice[]} options The first is the default.
 */
function choices(name, legend, options) {
  const radios = options.map(([value, label, note], i) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name, value, checked: i === 0 }),
      h("span", {}, label),
      note && h("span", { class: "muted" }, note),
    ),
  );
  return h("fieldset", {}, h("legend", {}, legend), radios);
}

/**
 * Asks how to export the rows of a view, and downloads them.
 * @param {Context} context
 * @param {Page} page With the total, if that is known.
 */
export async function openExportDialog(context, page) {
  const { table, route, fields } = context;
  const { maxPageSize, urlLifetimeSeconds } = (await catalog()).server;
  const mostMatches = Math.min(MOST_MATCHES, maxPageSize);
  const shown = shownFields(fields, route);
  const has = (/** @type {Column["kind"]} */ kind) =>
    table.columns.some((top) => holds(top, (column) => column.kind === kind && !/^fixed_size|uuid/.test(column.type)));

  /** @type {Choice[]} */
  const [all, chosen, links, bytes] = [
    ["all", `All ${plural(table.columns.length, "column")}`],
    ["shown", "Those shown"],
    ["URLS", "Links", `They expire after ${formatLifetime(urlLifetimeSeconds)}.`],
    ["BYTES", "Bytes", "In a text format, as base64."],
  ];
  const wereChosen = Boolean(route.only || route.toggle);
  const problem = h("p", { class: "error-text", role: "alert" });
  const download = button("download", "Download", { class: "button primary", type: "submit" });
  const closing = new AbortController();

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const answers = new FormData(form);
    const choice = (/** @type {string} */ name) => (answers.has(name) ? Symbol(String(answers.get(name))) : undefined);
    download.toggleAttribute("disabled", true);
    try {
      const options = {
        columns: answers.get("columns") === "shown" ? wholeWherePossible(shown, fields) : undefined,
        ...(await rowsOf(context, page, mostMatches, closing.signal)),
        format: choice("format"),
        blobs: choice("blobs"),
        binary: choice("binary"),
        rowId: answers.has("rowId"),
      };
      const reply = await request(tableQuery("Export", table, call("exportUrl", options)), closing.signal);
      h("a", { href: nearby(need(reply, "table", "exportUrl")), download: "" }).click();
      dialog.close();
    } catch (error) {
      fill(problem, messageOf(error));
      download.toggleAttribute("disabled", false);
    }
  }

  /** @type {HTMLFormElement} */
  const form = h(
    "form",
    { onsubmit },
    h("h2", { id: "export-title" }, "Export"),
    h("p", { class: "muted" }, describeRows(context, page, mostMatches)),
    choices("format", "Format", [
      ["ARROW", "Arrow", "It keeps every type."],
      ["CSV", "CSV"],
      ["JSONL", "JSON Lines"],
    ]),
    shown.length > 0 && shown.length < fields.length && choices("columns", "Columns", wereChosen ? [chosen, all] : [all, chosen]),
    has("BLOB") && choices("blobs", "Blobs", [links, bytes]),
    has("BINARY") && choices("binary", "Ordinary binary", [bytes, links]),
    h("label", {}, h("input", { type: "checkbox", name: "rowId" }), h("span", {}, "Add ", h("code", {}, "_rowid"))),
    problem,
    h("div", { class: "actions" }, button(undefined, "Cancel", { onclick: () => dialog.close() }), download),
  );
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { class: "export-dialog", "aria-labelledby": "export-title", onclose: () => (closing.abort(), dialog.remove()) },
    form,
  );
  addEventListener("hashchange", () => dialog.close(), { signal: closing.signal });
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * The grid splits a struct or a list that holds media. One with all its parts shown is exported as it is stored.
 * @param {Field[]} shown
 * @param {Field[]} all
 */
function wholeWherePossible(shown, all) {
  const partial = new Set(all.filter((field) => !shown.includes(field)).map((field) => field.top));
  return [...new Set(shown.map((field) => (partial.has(field.top) ? field.path : field.top.path)))];
}

/**
 * @param {Context} context
 * @param {Page} page
 * @param {number} mostMatches
 */
function describeRows({ route, table }, { entries, total, score }, mostMatches) {
  const version = table.role ? "" : ` of version ${table.version}`;
  if (score) {
    const count = Math.min(total ?? Infinity, mostMatches);
    if (count === total) return `All ${plural(count, "matching row")}${version}, the best first.`;
    return `The best ${formatCount(count)} ${total ? `of ${formatCount(total)} matches` : "matches, or all if there are fewer"}.`;
  }
  if (sourceOf(route) !== "rows") return `The ${plural(entries.length, "row")} on this page.`;
  const noun = hasConditions(route) ? "matching row" : "row";
  return `All ${total === undefined ? `${noun}s` : plural(total, noun)}${version}.`;
}

/**
 * The arguments that choose a view's rows. An export cannot search or sample, so it is given those rows by id.
 * @param {Context} context
 * @param {Page} page
 * @param {number} mostMatches
 * @param {AbortSignal} signal
 */
async function rowsOf(context, page, mostMatches, signal) {
  const { table, route } = context;
  if (sourceOf(route) === "rows") return { ...conditionsOf(route), orderBy: orderOf(route) };
  /** @type {{ row: { rowId: string } }[]} */
  let entries = page.entries;
  if (page.score) {
    const matches = block(`matches: ${matchesCall(context, { first: mostMatches })}`, "nodes { row { rowId } }");
    entries = need(await request(tableQuery("Matches", table, matches), signal), "table", "matches", "nodes");
  }
  const ids = entries.map(({ row }) => row.rowId).join(", ");
  return { where: `_rowid IN (${ids})`, orderBy: [{ column: `array_position([${ids}], _rowid)` }] };
}
