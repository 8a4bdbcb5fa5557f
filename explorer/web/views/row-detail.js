/** @import { Field } from "../lib/fields.js" */
/** @import { Entry } from "../lib/page.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { Media, Row, Table, Vector } from "../lib/types.js" */
import { blobDetail } from "../components/blob-detail.js";
import { errorMark } from "../components/cell.js";
import { contactSheet } from "../components/contact-sheet.js";
import { button, byteCount, costlyBadge, iconButton } from "../components/controls.js";
import { createCostBar } from "../components/cost-bar.js";
import { kindOf } from "../components/media.js";
import { sparkline } from "../components/sparkline.js";
import { emptyState, errorState, loadingState } from "../components/states.js";
import { valueTree } from "../components/value.js";
import { need, request } from "../lib/api.js";
import { fill, h, isEditing, Latest } from "../lib/dom.js";
import { cellOf, fieldsOf, isMediaField, mediaOf, readValues, shortType, shownFields } from "../lib/fields.js";
import { formatCount, formatNumber, plural, sum } from "../lib/format.js";
import { cellError, moreLikeThis } from "../lib/page.js";
import { block, call, FULL_DETAIL, mediaSelection, rowSelection, tableQuery } from "../lib/queries.js";
import { currentRoute, href, navigate, redirect } from "../lib/route.js";
import { keepUrlsFresh } from "../lib/urls.js";

/**
 * One row, in a dialog over whichever view is open.
 * @param {() => string[]} rowIds The rows to step through.
 */
export function createRowDetail(rowIds) {
  const loads = new Latest();
  const costBar = createCostBar();
  const title = h("div", { class: "detail-title" });
  const body = h("div", { class: "detail-body" });
  const previous = iconButton("left", "Previous row", { onclick: () => step(-1) });
  const next = iconButton("right", "Next row", { onclick: () => step(1) });
  const dismiss = () => navigate({ ...currentRoute(), row: undefined });
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    {
      class: "detail",
      "aria-label": "Row detail",
      tabindex: -1,
      onclose: () => shownRowId && !dialog.open && dismiss(),
      onmousedown: (event) => event.target === dialog && dismiss(),
      onkeydown(event) {
        const by = { ArrowLeft: -1, ArrowRight: 1 }[/** @type {string} */ (event.key)];
        if (by && !isEditing(event) && !event.altKey && !event.metaKey) step(by);
      },
    },
    h("header", {}, title, previous, next, iconButton("close", "Close", { onclick: dismiss })),
    body,
    costBar.element,
  );
  let shownRowId = "";

  /** @param {number} by */
  function neighbour(by) {
    const index = rowIds().indexOf(shownRowId);
    return index < 0 ? undefined : rowIds()[index + by];
  }

  /** @param {number} by */
  function step(by) {
    const row = neighbour(by);
    if (row) redirect({ ...currentRoute(), row });
  }

  function updateSteps() {
    if (dialog.open && (document.activeElement === previous ? !neighbour(-1) : document.activeElement === next && !neighbour(1)))
      dialog.focus();
    previous.toggleAttribute("disabled", !neighbour(-1));
    next.toggleAttribute("disabled", !neighbour(1));
  }

  /**
   * @param {Table} table
   * @param {Route} route
   */
  async function open(table, route) {
    const signal = loads.next();
    shownRowId = route.row ?? "";
    if (!dialog.open) {
      fill(title, h("h2", {}, "Row"));
      fill(body, loadingState(6));
      dialog.showModal();
      dialog.focus();
    }
    updateSteps();
    body.ariaBusy = "true";
    try {
      const all = fieldsOf(table.columns);
      const chosen = new Set(shownFields(all, route));
      // A costly column that was hidden from the rows stays unread here too.
      const fields = all.filter((field) => chosen.has(field) || !field.costly);
      const reply = await request(
        tableQuery("Row", table, block(call("row", { rowId: route.row }), "address", rowSelection(fields, FULL_DETAIL))),
        signal,
      );
      costBar.report([reply]);
      if (!reply.data?.table?.row && reply.errors.length === 0) {
        fill(title, h("h2", {}, "Row"));
        fill(
          body,
          emptyState(
            "search",
            "There is no such row",
            `Version ${table.version} has no row with the id ${route.row}. An update or a compaction can give a row a new id.`,
          ),
        );
      } else {
        const row = readValues(need(reply, "table", "row"), fields);
        const entry = { row, errors: reply.errors.map((error) => ({ ...error, path: error.path?.slice(2) })) };
        costBar.report([reply], { bytes: sum(mediaOf(row, fields), (media) => media.size), what: "of media" });
        fill(
          title,
          h("h2", {}, `Row ${formatCount(row.offset)}`),
          h(
            "span",
            { class: "muted" },
            `${table.name} · version ${table.version} · row id ${row.rowId} · fragment ${BigInt(row.address) >> 32n}`,
          ),
        );
        fill(
          body,
          mediaPane(table, row, fields, signal),
          h(
            "dl",
            { class: "detail-fields" },
            fields.map((field) => fieldDetail(entry, field, route)),
          ),
        );
        keepUrlsFresh(reply, signal);
      }
    } catch (error) {
      if (signal.aborted) return;
      fill(title, h("h2", {}, "Row"));
      fill(
        body,
        errorState("This row could not be read", error, button(undefined, "Try again", { onclick: () => open(table, route) })),
      );
    }
    body.ariaBusy = null;
    if (document.activeElement === document.body) dialog.focus();
  }

  function close() {
    if (!shownRowId) return;
    loads.next();
    dialog.close();
    fill(body);
    const opener = document.querySelector(`[data-row="${CSS.escape(shownRowId)}"]`);
    if (opener instanceof HTMLElement) opener.focus();
    shownRowId = "";
  }

  return { element: dialog, open, close, updateSteps };
}

/**
 * The row's blobs, with a video first. That one plays at once.
 * @param {Table} table
 * @param {Row} row
 * @param {Field[]} fields
 * @param {AbortSignal} signal
 */
function mediaPane(table, row, fields, signal) {
  const rank = (/** @type {Field} */ field) =>
    ["video", "image", "audio", "file"].indexOf(kindOf(mediaOf(row, [field])[0] ?? {}));
  const filled = fields.filter((field) => isMediaField(field) && row[field.alias] && row[field.alias].length !== 0);
  if (filled.length === 0) return undefined;

  /** @type {(field: Field, offset: number) => Promise<(Media | null)[]>} */
  async function loadList(field, offset) {
    const selection = block(call("row", { rowId: row.rowId }), mediaSelection(field, FULL_DETAIL, offset));
    const reply = await request(tableQuery("MoreOfAList", table, selection), signal);
    keepUrlsFresh(reply, signal);
    return need(reply, "table", "row", field.alias);
  }

  const parts = filled
    .sort((a, b) => rank(a) - rank(b))
    .map((field, i) => {
      const value = row[field.alias];
      if (!field.inList)
        return blobDetail(value, { field, label: field.path, autoplay: i === 0 && kindOf(value) === "video", signal });
      return contactSheet(value, { field, count: row[field.countAlias], loadFrom: (offset) => loadList(field, offset), signal });
    });
  return h("div", { class: "detail-media" }, parts);
}

/**
 * @param {Entry} entry
 * @param {Field} field
 * @param {Route} route
 */
function fieldDetail(entry, field, route) {
  const value = cellOf(entry.row, field);
  const error = cellError(entry, field);
  let content;
  if (value == null) content = !error && valueTree(null);
  else if (field.role === "vector") content = vectorDetail(value, href(moreLikeThis(route, entry.row, field)));
  else if (field.role === "value" || value.length === 0) content = valueTree(value, { budget: { nodes: 20 } });
  else content = field.inList ? plural(entry.row[field.countAlias], "item") : value.size != null && byteCount(value.size);
  return h(
    "div",
    {},
    h(
      "dt",
      {},
      h("span", {}, field.path),
      field.costly && costlyBadge(),
      h("span", { class: "column-type", title: field.column.type }, shortType(field)),
    ),
    h("dd", {}, content, error && errorMark(error)),
  );
}

/**
 * @param {Vector} vector
 * @param {string} similarHref
 */
function vectorDetail({ values, norm, min, max }, similarHref) {
  const figures = Object.entries({ norm, min, max }).flatMap(([name, figure]) =>
    figure == null ? [] : [`${name} ${formatNumber(figure)}`],
  );
  return h(
    "div",
    { class: "vector-detail" },
    sparkline(values),
    h("p", { class: "muted" }, figures.join(" · ")),
    valueTree(values),
    button("similar", "More like this", { href: similarHref }),
  );
}
