/** @import { Report, Table, View } from "../lib/types.js" */
import { barChart, splitChart, swatch } from "../components/charts.js";
import { badge, byteCount, facts, iconButton, panel } from "../components/controls.js";
import { icon } from "../components/icons.js";
import { loadingState, partialErrors } from "../components/states.js";
import { valueTree } from "../components/value.js";
import { need, request } from "../lib/api.js";
import { catalog } from "../lib/catalog.js";
import { fill, h, keepingFocus } from "../lib/dom.js";
import { exactBytes, formatAgo, formatBytes, formatCount, formatNumber, plural, toSentence } from "../lib/format.js";
import { block, call, tableQuery } from "../lib/queries.js";
import { href, positiveInteger } from "../lib/route.js";

/** @typedef {Record<"totalBytes" | "dataFileBytes" | "sideFileBytes" | "indexBytes" | "metadataBytes" | "otherBytes" | "sideFileCount" | "unreferencedBytes", number> & { measuredAt: string }} DiskUsage */
/** @typedef {{ code: string, severity: "INFO" | "WARNING" | "ERROR", message: string, caveat: string | null, evidence: object }} Finding */
/** @typedef {{ fragmentId: number, rowCount: number, deletedRowCount: number, dataFileBytes: number | null, sideFileBytes: number | null }} Fragment */

const FRAGMENTS_PER_CHART = 200;

/**
 * @param {Table} table
 * @param {Report} report
 * @returns {View}
 */
export function createStorageView(table, report) {
  const element = h("div", { class: "report" }, loadingState());

  /** @type {View["show"]} */
  async function show(route, signal) {
    const page = positiveInteger(route.page) ?? 1;
    const first = Math.min(FRAGMENTS_PER_CHART, (await catalog()).server.maxPageSize);
    const onDisk = block(
      "onDisk",
      "totalBytes",
      "dataFileBytes sideFileBytes indexBytes metadataBytes otherBytes",
      "sideFileCount unreferencedBytes measuredAt",
    );
    const query = tableQuery(
      "Storage",
      table,
      "fragmentCount",
      block("storage", "trackedBytes", onDisk),
      "findings { code severity message caveat evidence }",
      block(
        call("fragments", { first, offset: (page - 1) * first || undefined }),
        "fragmentId rowCount deletedRowCount dataFileBytes sideFileBytes",
      ),
    );
    const reply = await request(query, signal);
    const { storage, findings, fragments, fragmentCount } = need(reply, "table");
    report([reply], { bytes: storage?.onDisk?.totalBytes ?? 0, what: "on disk" });

    const hasMore = page * first < fragmentCount;
    /** @type {(name: "left" | "right", label: string, to: number | false) => HTMLElement} */
    const turn = (name, label, to) =>
      iconButton(name, label, {
        "data-focus": name,
        ...(to ? { href: href({ ...route, page: String(to) }) } : { disabled: true }),
      });
    const paging = (page > 1 || hasMore) && [
      turn("left", "Earlier fragments", page > 1 && page - 1),
      turn("right", "Later fragments", hasMore && page + 1),
    ];
    keepingFocus(() =>
      fill(
        element,
        partialErrors(reply.errors),
        storage && figures(storage),
        findings && findingsPanel(findings),
        storage?.onDisk && splitPanel(storage.onDisk),
        fragments && fragmentsPanel(fragments, fragmentCount, paging),
      ),
    );
  }

  return { element, show };
}

/** @param {{ trackedBytes: number, onDisk: DiskUsage | null }} storage */
function figures({ trackedBytes, onDisk }) {
  /** @type {(title: string, bytes: number | undefined, text: string) => HTMLElement} */
  const figure = (title, bytes, text) =>
    h(
      "section",
      { class: "panel figure" },
      h("h2", {}, title),
      h(
        "div",
        { class: "figure-value" },
        h("strong", { title: bytes !== undefined && exactBytes(bytes) }, bytes === undefined ? "Unknown" : formatBytes(bytes)),
      ),
      h("p", {}, text),
    );
  return h(
    "div",
    { class: "figures" },
    figure(
      "The manifest's figure",
      trackedBytes,
      "The data files that this version lists. It is cheap to get, and cannot see blob side files, indices or older versions.",
    ),
    figure(
      "The true figure",
      onDisk?.totalBytes,
      `Everything on disk in the table's directory, of all versions, found by walking it${onDisk ? ` ${formatAgo(onDisk.measuredAt)}` : ""}.`,
    ),
  );
}

/** @param {DiskUsage} disk */
function splitPanel(disk) {
  const unused =
    disk.unreferencedBytes > 0
      ? `${plural(disk.unreferencedBytes, "byte")} of the data and side files are not used by this version.`
      : "This version uses every data and side file.";
  return panel(
    "What is on disk",
    unused,
    splitChart([
      { name: "Data files", bytes: disk.dataFileBytes, note: "Columns and small blobs" },
      {
        name: "Side files",
        bytes: disk.sideFileBytes,
        note: disk.sideFileCount > 0 ? `Blobs, in ${plural(disk.sideFileCount, "file")}` : "Large blobs",
      },
      { name: "Indices", bytes: disk.indexBytes, note: "Vector, text and scalar" },
      { name: "Metadata", bytes: disk.metadataBytes, note: "Manifests and deletions" },
      { name: "Other", bytes: disk.otherBytes, note: "Anything else" },
    ]),
  );
}

/** @param {Finding[]} findings */
function findingsPanel(findings) {
  if (findings.length === 0)
    return panel(
      "Findings",
      "",
      h("p", { class: "panel-body all-clear" }, icon("check"), "Nothing about this table's storage needs attention."),
    );
  return panel("Findings", "", findings.map(findingCard));
}

/**
 * A caveat gets the same room and type as its finding, because acting on one without the other does harm.
 * @param {Finding} finding
 */
function findingCard({ code, severity, message, caveat, evidence }) {
  const tone = /** @type {const} */ ({ INFO: "accent", WARNING: "warning", ERROR: "danger" })[severity];
  /** @type {(name: string, value: unknown) => string | HTMLElement} */
  const figure = (name, value) =>
    typeof value !== "number"
      ? valueTree(value)
      : /bytes/i.test(name)
        ? byteCount(value)
        : Number.isInteger(value)
          ? formatCount(value)
          : formatNumber(value);
  return h(
    "article",
    { class: "finding" },
    h(
      "div",
      { class: "finding-parts" },
      h(
        "div",
        { class: `finding-part ${tone}` },
        h(
          "h3",
          { title: code },
          icon(severity === "INFO" ? "info" : "alert"),
          toSentence(code),
          badge(severity.toLowerCase(), tone),
        ),
        h("p", {}, message),
      ),
      caveat &&
        h(
          "div",
          { class: "finding-part caveat warning" },
          h("h3", {}, icon("alert"), "Before you act on it"),
          h("p", {}, caveat),
        ),
    ),
    facts(Object.entries(evidence ?? {}).map(([name, value]) => [toSentence(name), figure(name, value)])),
  );
}

/**
 * @param {Fragment[]} fragments
 * @param {number} total
 * @param {HTMLElement[] | false} paging
 */
function fragmentsPanel(fragments, total, paging) {
  const [first, last] = [fragments[0], fragments.at(-1)];
  const ends = { from: `Fragment ${first?.fragmentId}`, to: last === first ? "" : String(last?.fragmentId) };
  const bytes = fragments.map((f) => ({
    parts: [f.dataFileBytes ?? 0, f.sideFileBytes ?? 0],
    label: `Fragment ${f.fragmentId}: ${formatCount(f.dataFileBytes ?? 0)} B of data files, ${formatCount(f.sideFileBytes ?? 0)} B of side files`,
  }));
  const rows = fragments.map((f) => ({
    parts: [0, 0, f.rowCount, f.deletedRowCount],
    label: `Fragment ${f.fragmentId}: ${plural(f.rowCount, "live row")}, ${formatCount(f.deletedRowCount)} deleted`,
  }));
  /** @type {(series: number, a: string, b: string) => HTMLElement} */
  const key = (series, a, b) => h("p", { class: "chart-key" }, swatch(series), a, swatch(series + 1), b);
  return panel(
    "Fragments",
    `This version has ${plural(total, "fragment")}${paging ? `, ${formatCount(fragments.length)} of them shown` : ""}.`,
    paging && h("nav", { class: "panel-paging", "aria-label": "Fragments" }, paging),
    fragments.length > 0 &&
      h(
        "div",
        { class: "fragment-charts" },
        h(
          "div",
          {},
          barChart(bytes, { title: "Bytes in each", format: formatBytes, ...ends }),
          key(0, "Data files", "Side files"),
        ),
        h("div", {}, barChart(rows, { title: "Rows in each", format: formatCount, ...ends }), key(2, "Live", "Deleted")),
      ),
  );
}
