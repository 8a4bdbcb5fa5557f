/** @import { Field } from "../lib/fields.js" */
/** @import { Media } from "../lib/types.js" */
import { fill, h } from "../lib/dom.js";
import { formatCount, plural } from "../lib/format.js";
import { blobDetail } from "./blob-detail.js";
import { icon } from "./icons.js";
import { describeMedia, kindOf, mediaPreview } from "./media.js";
import { messageOf, notice } from "./states.js";
import { moreButton, nullMark } from "./value.js";

/**
 * A list of media as numbered tiles, under the chosen one at full size.
 * @param {(Media | null)[]} start The list's first values.
 * @param {{ field: Field, count: number, loadFrom: (offset: number) => Promise<(Media | null)[]>, signal: AbortSignal }} options
 */
export function contactSheet(start, { field, count, loadFrom, signal }) {
  const chosen = h("div", { class: "sheet-chosen" });
  const tiles = h("ol", { class: "sheet-tiles" });
  const footer = h("div", { class: "sheet-footer" });

  /**
   * @param {Media} media
   * @param {number} index
   */
  function choose(media, index) {
    fill(chosen, blobDetail(media, { field, label: `${field.path}[${index}]`, autoplay: false, signal }));
    tiles.querySelector("[aria-current]")?.removeAttribute("aria-current");
    tiles.children[index].firstElementChild?.setAttribute("aria-current", "true");
  }

  /**
   * @param {Media | null} media
   * @param {number} index
   */
  function tile(media, index) {
    const number = h("span", { class: "sheet-number" }, index);
    if (!media) return h("div", { class: "sheet-tile" }, nullMark(), number);
    const kind = kindOf(media);
    const face =
      kind === "image" || kind === "video"
        ? mediaPreview(media, { signal, alt: "", still: true })
        : [icon(kind), describeMedia(media)];
    const onclick = () => (choose(media, index), chosen.scrollIntoView({ block: "nearest" }));
    return h("button", { class: "sheet-tile", "aria-label": `${field.path}[${index}]`, onclick }, face, number);
  }

  /** @param {(Media | null)[]} values */
  function add(values) {
    for (const media of values) tiles.append(h("li", {}, tile(media, tiles.children.length)));
    fill(footer, more());
  }

  function more() {
    const left = count - tiles.children.length;
    const load = () =>
      loadFrom(tiles.children.length).then(add, (error) => fill(footer, notice("danger", "alert", messageOf(error)), more()));
    /** @type {HTMLElement | false} */
    const element = left > 0 && moreButton(`${formatCount(left)} more`, load);
    return element;
  }

  add(start);
  const first = start.findIndex((media) => media);
  if (first >= 0) choose(/** @type {Media} */ (start[first]), first);
  const heading = h("h3", {}, field.path, h("span", { class: "count" }, plural(count, "item")));
  return h("section", { class: "contact-sheet", "aria-label": field.path }, chosen, heading, tiles, footer);
}
