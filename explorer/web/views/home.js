/** @import { Field } from "../lib/fields.js" */
/** @import { Reply, Report, Row, Table, View } from "../lib/types.js" */
import { badge, button, byteCount } from "../components/controls.js";
import { coverField } from "../components/gallery.js";
import { icon } from "../components/icons.js";
import { kindOf, mediaPreview, typeName } from "../components/media.js";
import { emptyState, loadingState, messageOf } from "../components/states.js";
import { catalog } from "../lib/catalog.js";
import { fill, h, whenVisible } from "../lib/dom.js";
import { fieldsOf, mediaOf } from "../lib/fields.js";
import { plural } from "../lib/format.js";
import { probeTable } from "../lib/probe.js";
import { openTable } from "../lib/queries.js";
import { href } from "../lib/route.js";
import { keepUrlsFresh } from "../lib/urls.js";

const COLUMNS_LISTED = 6;
const MAX_TILES = 6;
const CONTENTS = { video: "video", image: "pictures", audio: "audio", file: "files" };

/**
 * Every table as a card, with a few of its blobs. A card is read when it comes into view.
 * @param {Report} report
 * @returns {View}
 */
export function createHomeView(report) {
  const element = h("div", { class: "home" }, loadingState());

  /** @type {View["show"]} */
  async function show(_route, signal) {
    const { names, server, reply } = await catalog();
    signal.throwIfAborted();
    const replies = [reply];
    const described = { bytes: 0, what: "of data files" };
    /** @type {(reply: Reply, bytes?: number) => void} */
    const account = (reply, bytes = 0) => {
      replies.push(reply);
      described.bytes += bytes;
      report(replies, described);
    };
    report(replies);
    if (names.length === 0)
      fill(
        element,
        emptyState(
          "storage",
          "There are no tables here",
          "LanceQL serves the folders named *.lance in the location that it was given. One that is written there will appear here.",
        ),
      );
    else
      fill(
        element,
        h(
          "ul",
          { class: "table-cards" },
          names.map((name) => tableCard(name, server.role, account, signal)),
        ),
      );
  }

  return { element, show };
}

/**
 * @param {string} name
 * @param {string | null} role
 * @param {(reply: Reply, bytes?: number) => void} account
 * @param {AbortSignal} signal
 */
function tableCard(name, role, account, signal) {
  const cover = h("div", { class: "table-cover" });
  const line = h("p", { class: "muted" }, "\u00a0");
  const kinds = h("div", { class: "table-kinds" });
  const card = h(
    "li",
    { class: "card table-card" },
    cover,
    h("a", { class: "table-card-text", href: href({ table: name }) }, h("div", {}, h("h2", {}, name), kinds), line),
  );

  /** @param {string} message */
  function showError(message) {
    cover.dataset.tiles = "0";
    const retry = button(undefined, "Try again", { onclick: load });
    fill(cover, h("div", { class: "cover-error", role: "alert" }, icon("alert"), h("p", { title: message }, message), retry));
  }

  async function load() {
    fill(cover);
    fill(line, "\u00a0");
    cover.classList.add("skeleton");
    try {
      const { table, reply } = await openTable({ table: name }, role, signal);
      account(reply, table.storage?.trackedBytes);
      const probed = await probeTable(table, signal);
      account(probed.reply);
      const facts = [plural(table.rowCount, "row"), plural(table.columns.length, "column"), `format ${table.formatVersion}`];
      fill(line, facts.join(" · "));
      if (probed.damage) {
        fill(kinds, badge("damaged", "danger"));
        showError(probed.damage);
      } else {
        const { tiles, kind } = tilesOf(table, probed.rows, probed.fields, signal);
        const hasVectors = fieldsOf(table.columns).some((field) => field.role === "vector");
        fill(kinds, kind && badge(kind, "accent"), hasVectors && badge("vectors", "good"));
        cover.dataset.tiles = String(tiles.length);
        fill(cover, tiles.length > 0 ? tiles : columnList(table));
        if (tiles.length > 0) keepUrlsFresh(probed.reply, signal);
      }
    } catch (error) {
      showError(messageOf(error));
      fill(line, "Cannot be read");
    }
    cover.classList.remove("skeleton");
  }

  whenVisible(card, signal, load);
  return card;
}

/**
 * Tiles of the first rows' media. Each leads straight to its row, where a video starts to play.
 * @param {Table} table
 * @param {Row[]} rows
 * @param {Field[]} fields
 * @param {AbortSignal} signal
 */
function tilesOf(table, rows, fields, signal) {
  const field = coverField(rows, fields);
  if (!field) return { tiles: [] };
  const found = rows
    .flatMap((row) =>
      mediaOf(row, [field])
        .slice(0, 1)
        .map((media) => ({ row, media, kind: kindOf(media) })),
    )
    .filter(({ media, kind }) => media.size && (kind !== "file" || !media.base64));
  // A video takes the whole cover, since its play button is the quickest way in.
  const video = found.find((item) => item.kind === "video");
  const chosen = video ? [video] : found.slice(0, found.length === MAX_TILES - 1 ? MAX_TILES - 2 : MAX_TILES);
  const tiles = chosen.map(({ row, media, kind }) => {
    const label = `${kind === "video" ? "Play" : "Open"} row ${row.offset} of ${table.name}`;
    const face =
      kind === "video" || kind === "image"
        ? mediaPreview(media, { signal, alt: "", still: true })
        : [icon(kind), h("strong", {}, typeName(media)), byteCount(media.size ?? 0)];
    return h("a", { class: `tile tile-${kind}`, href: href({ table: table.name, row: row.rowId }), "aria-label": label }, face);
  });
  const [kind, ...others] = new Set(found.map((item) => item.kind));
  return { tiles, kind: kind && CONTENTS[others.length > 0 ? "file" : kind] };
}

/** @param {Table} table */
function columnList({ name, columns }) {
  const listed = columns.slice(0, columns.length > COLUMNS_LISTED ? COLUMNS_LISTED - 1 : undefined);
  return h(
    "a",
    { class: "column-list", href: href({ table: name }), tabindex: -1 },
    listed.map((column) => h("div", {}, h("span", {}, column.name), h("span", { class: "column-type" }, column.type))),
    listed.length < columns.length &&
      h("div", { class: "muted" }, `and ${plural(columns.length - listed.length, "more column")}`),
  );
}
