/** @import { Field } from "../lib/fields.js" */
/** @import { Media } from "../lib/types.js" */
import { fill, h } from "../lib/dom.js";
import { isBinaryField } from "../lib/fields.js";
import { formatCount, formatInstant, formatNumber } from "../lib/format.js";
import { nearby, onRenewal, recover, workingDownloadUrl } from "../lib/urls.js";
import { button, byteCount, copyButton, facts } from "./controls.js";
import { icon } from "./icons.js";
import { fileLink, kindOf, picture, renewing, shortBinary } from "./media.js";
import { attachSource, play } from "./players.js";

/** @type {Record<string, string>} */
const PLACEMENTS = {
  COLUMN: "In the column's own pages",
  DATA_FILE: "In the data file",
  PACKED: "Packed in a shared side file",
  DEDICATED: "In a side file of its own",
  MANAGED: "In a side file under _blobs/",
  EXTERNAL: "In an external object",
};

/**
 * One blob at full size, with where it lives and how to get it.
 * @param {Media} media
 * @param {{ field: Field, label: string, autoplay: boolean, signal: AbortSignal }} options
 */
export function blobDetail(media, { field, label, autoplay, signal }) {
  const expiry = h("span");
  const drawExpiry = () => fill(expiry, media.urlExpiresAt && formatInstant(media.urlExpiresAt));
  drawExpiry();
  onRenewal(media, drawExpiry);
  const placement =
    media.placement ?? (isBinaryField(field) ? "COLUMN" : media.__typename === "LegacyBlob" ? "DATA_FILE" : undefined);

  return h(
    "section",
    { class: "blob-detail", "aria-label": label },
    stage(media, label, autoplay, signal),
    h(
      "header",
      {},
      h("h3", {}, label),
      media.url &&
        h(
          "div",
          { class: "actions" },
          copyButton("Copy URL", () => media.url ?? ""),
          renewing(button("external", "Open", { href: nearby(media.url), target: "_blank", rel: "noopener" }), media),
          downloadButton(media),
        ),
    ),
    facts([
      ["Type", media.mimeType],
      ["Size", media.size != null && byteCount(media.size)],
      ["Pixels", media.width != null && `${media.width} × ${media.height}`],
      ["Duration", media.duration != null && `${formatNumber(media.duration, 6)} s`],
      ["Placement", placement && h("span", { title: placement }, PLACEMENTS[placement] ?? placement)],
      ["Position", media.position != null && `byte ${formatCount(media.position)}`],
      ["Blob id", media.blobId || undefined],
      ["Object", media.externalUri],
      ["URL valid until", media.urlExpiresAt && expiry],
    ]),
  );
}

/** @param {Media} media */
function downloadButton(media) {
  const link = button("download", "Download", {
    href: nearby(media.downloadUrl),
    async onclick(event) {
      event.preventDefault();
      const url = await workingDownloadUrl(media);
      fill(link, icon(url ? "download" : "alert"), url ? "Download" : "No answer; try again");
      if (url) h("a", { href: url, download: "" }).click();
    },
  });
  return renewing(link, media, "downloadUrl");
}

/**
 * @param {Media} media
 * @param {string} label
 * @param {boolean} autoplay
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
function stage(media, label, autoplay, signal) {
  const kind = kindOf(media);
  const frame = h("div", { class: `stage stage-${kind}` });
  function onerror() {
    frame.className = "stage stage-file";
    fill(frame, fileLink(media), h("p", { class: "muted" }, "It could not be shown here."));
    recover(media);
    onRenewal(media, () => frame.isConnected && frame.replaceWith(stage(media, label, false, signal)));
  }

  if (media.size === 0) fill(frame, h("span", { class: "blank" }, "empty"));
  else if (kind === "file") fill(frame, shortBinary(media) ?? fileLink(media));
  else if (kind === "image") {
    // Few browsers show a TIFF, so its download would be wasted.
    fill(
      frame,
      picture(() => [media.mimeType !== "image/tiff" && media.url, media.thumbnailUrl], { signal, onerror, alt: label }),
    );
  } else {
    const player = h(kind, { controls: true, playsinline: true, preload: "metadata", "aria-label": label, onerror });
    if (autoplay) player.addEventListener("loadedmetadata", () => play(player), { once: true });
    attachSource(player, frame, media, signal);
    fill(frame, kind === "audio" && icon("audio"), player);
  }
  return frame;
}
