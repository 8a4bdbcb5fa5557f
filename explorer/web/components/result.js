/** @import { Media } from "../lib/types.js" */
import { fill, h, whenVisible } from "../lib/dom.js";
import { isSignedUrl, nearby } from "../lib/urls.js";
import { mediaPreview, picture } from "./media.js";
import { valueTree } from "./value.js";

const UNFOLDED_ENTRIES = 600;

/**
 * Finds the blob that an object of a result stands for. Under an alias, only this server's own URLs count.
 * @param {Record<string, any>} object
 * @returns {Media | undefined}
 */
function mediaIn(object) {
  if (Array.isArray(object)) return undefined;
  const isBlob = (/** @type {unknown} */ value) => isSignedUrl(value) && String(value).includes("/blobs/");
  const url =
    [object.url, object.thumbnailUrl].find(isBlob) ??
    Object.values(object).find((value) => isBlob(value) && nearby(value) === value);
  if (!url) return undefined;
  return {
    url,
    thumbnailUrl: isBlob(object.thumbnailUrl) ? object.thumbnailUrl : undefined,
    size: typeof object.size === "number" ? object.size : undefined,
    mimeType: typeof object.mimeType === "string" ? object.mimeType : undefined,
  };
}

/**
 * Adds up the sizes of the blobs in a result.
 * @param {any} value
 * @returns {number}
 */
export function mediaBytesIn(value) {
  if (typeof value !== "object" || value === null) return 0;
  return mediaIn(value)?.size ?? Object.values(value).reduce((total, item) => total + mediaBytesIn(item), 0);
}

/**
 * A result as a tree, with each blob shown where it stands.
 * @param {unknown} data
 * @param {AbortSignal} signal
 */
export function resultTree(data, signal) {
  /** @param {Record<string, any>} object */
  function adorn(object) {
    const frame = h("div", { class: "result-media" });
    const media = mediaIn(object);
    const inlined = Object.values(object).find((value) => typeof value === "string" && value.startsWith("data:image/"));
    if (media)
      whenVisible(frame, signal, async () =>
        fill(frame, mediaPreview(await withType(media, signal), { signal, alt: "A picture in the result" })),
      );
    else if (inlined)
      fill(
        frame,
        h(
          "div",
          { class: "preview preview-image" },
          picture(() => [inlined], { signal, alt: "A picture in the result", onerror: () => frame.remove() }),
        ),
      );
    return (media || inlined) && frame;
  }
  return valueTree(data, { budget: { nodes: UNFOLDED_ENTRIES }, adorn });
}

/**
 * Asks the blob's URL for its type, when the query did not select it.
 * @param {Media} media
 * @param {AbortSignal} signal
 */
async function withType(media, signal) {
  if (media.mimeType) return media;
  const response = await fetch(nearby(media.url), { method: "HEAD", redirect: "manual", signal }).catch(() => undefined);
  if (!response?.ok) return media;
  return {
    ...media,
    mimeType: response.headers.get("Content-Type"),
    size: media.size ?? (Number(response.headers.get("Content-Length")) || undefined),
  };
}
