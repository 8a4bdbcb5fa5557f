/** @import { Media } from "../lib/types.js" */
import { h, whenVisible } from "../lib/dom.js";
import { exactBytes, formatBytes } from "../lib/format.js";
import { nearby, onRenewal, recover } from "../lib/urls.js";
import { icon } from "./icons.js";
import { audioPlayer, videoPlayer } from "./players.js";

/** The most that a picture with no thumbnail may weigh and still be fetched for a preview. */
const PREVIEW_MAX_BYTES = 1 << 20;
/** Binary this short that is not text is more likely a hash or a key than a file. */
const HEX_MAX_BYTES = 32;
/** A picture no larger than this is enlarged without smoothing. */
const PIXEL_ART_MAX_SIDE = 64;

/**
 * @param {Media} media
 * @returns {"image" | "video" | "audio" | "file"}
 */
export function kindOf(media) {
  const [family] = (media.mimeType ?? "").split("/");
  return media.url && (family === "image" || family === "video" || family === "audio") ? family : "file";
}

/**
 * A short name for a type: PNG, MP4, PDF.
 * @param {Media} media
 */
export function typeName({ mimeType }) {
  const subtype = /\/(?:x-|vnd\.)?([^;+]+)/.exec(mimeType ?? "")?.[1];
  if (!subtype || subtype === "octet-stream") return "Binary";
  return (
    { plain: "Text", mpeg: mimeType?.startsWith("audio") ? "MP3" : "MPEG" }[subtype] ??
    (subtype.split(".").at(-1) ?? "").toUpperCase()
  );
}

/** @param {Media} media */
export const describeMedia = (media) =>
  media.size == null ? typeName(media) : `${typeName(media)} · ${formatBytes(media.size)}`;

/** @param {Media} media */
export const mediaTitle = (media) => [media.mimeType, media.size != null && exactBytes(media.size)].filter(Boolean).join("\n");

/**
 * Keeps a link's target in step with a blob's renewals.
 * @template {HTMLElement} E
 * @param {E} link
 * @param {Media} media
 * @param {"url" | "downloadUrl"} [key]
 */
export function renewing(link, media, key = "url") {
  onRenewal(media, () => link.setAttribute("href", nearby(media[key])));
  return link;
}

/**
 * A link for content that the page does not show.
 * @param {Media} media
 * @param {string} [why]
 */
export function fileLink(media, why) {
  const content = [icon(kindOf(media)), h("span", {}, describeMedia(media))];
  if (!nearby(media.url)) return h("span", { class: "file-link" }, content);
  return renewing(
    h(
      "a",
      { class: "file-link", href: nearby(media.url), target: "_blank", rel: "noopener", title: why ?? mediaTitle(media) },
      content,
    ),
    media,
  );
}

/**
 * A picture that loads when it comes into view, from the first of its sources that works.
 * @param {() => (string | null | undefined | false)[]} sources Read at that time, so as to be fresh.
 * @param {{ signal: AbortSignal, onerror: () => void, alt: string }} options
 */
export function picture(sources, { signal, onerror, alt }) {
  let tried = 0;
  const image = h("img", { class: "picture pending", alt, decoding: "async", onerror: tryNext, onload: reveal });

  function tryNext() {
    const source = sources().filter(Boolean)[tried++];
    if (source) image.src = source.startsWith("data:image/") ? source : nearby(source);
    else onerror();
  }
  function reveal() {
    image.classList.remove("pending");
    image.classList.toggle("pixel-art", Math.max(image.naturalWidth, image.naturalHeight) <= PIXEL_ART_MAX_SIDE);
  }

  whenVisible(image, signal, tryNext);
  return image;
}

/**
 * A blob at the size of a cell or a card: a thumbnail, a player, or a link.
 * @param {Media} media
 * @param {{ signal: AbortSignal, alt: string, href?: string, still?: boolean }} options `href` is where a picture leads.
 * @returns {HTMLElement}
 */
export function mediaPreview(media, { signal, alt, href, still }) {
  if (media.size === 0) return h("span", { class: "blank" }, "empty");
  const kind = kindOf(media);
  if (kind === "file") return shortBinary(media) ?? fileLink(media);

  const frame = h("div", { class: `preview preview-${kind}`, title: mediaTitle(media) });
  function onerror() {
    const link = fileLink(media, "No preview could be shown. Open the original.");
    frame.replaceWith(link);
    // The URL may have expired while the computer slept, or have ended with the server.
    recover(media);
    onRenewal(media, () => link.isConnected && link.replaceWith(mediaPreview(media, { signal, alt, href, still })));
  }
  if (kind === "video") frame.append(videoPlayer(media, { signal, onerror, still }));
  else if (kind === "audio") frame.append(audioPlayer(media, { signal, onerror }));
  else {
    const image = picture(() => [media.tileUrl ?? media.thumbnailUrl, (media.size ?? 0) <= PREVIEW_MAX_BYTES && media.url], {
      signal,
      onerror,
      alt,
    });
    frame.append(href ? h("a", { href, tabindex: -1 }, image) : image);
  }
  return frame;
}

/**
 * Inline binary as its text, if it is UTF-8 that can be read, or else as hex if it is short.
 * @param {Media} media
 */
export function shortBinary({ base64 }) {
  if (!base64) return undefined;
  const bytes = Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
  const digits = `0x${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  const text = new TextDecoder().decode(bytes);
  const isShort = bytes.length <= HEX_MAX_BYTES;
  if (/^[\P{Cc}\t\n\r]+$/u.test(text) && !text.includes("\ufffd"))
    return h(
      "span",
      { class: "value-string binary-text", dir: "auto", title: `Binary, shown as text${isShort ? `: ${digits}` : ""}` },
      text,
    );
  return isShort ? h("code", { class: "hex", title: digits }, digits) : undefined;
}
