/** @import { Leaf } from "../lib/dom.js" */
import { h } from "../lib/dom.js";
import { formatCount, plural } from "../lib/format.js";
import { ClassLabel, Cut, numberText } from "../lib/values.js";

const CHILDREN_AT_ONCE = 100;
const PREVIEW_CHARACTERS = 80;
const TEXT_CHARACTERS = 2000;
const CHARACTERS_BEFORE_MATCH = 24;

export const nullMark = () => h("span", { class: "blank null" }, "null");

/**
 * @typedef {object} TreeOptions
 * @property {{ nodes: number }} [budget] How many entries may start unfolded. It is spent as the tree is drawn.
 * @property {(value: object) => Leaf} [adorn] What to show above an unfolded object's entries.
 * @property {Finder} [find] Where a text matches a search.
 */

/** @typedef {(text: string) => [start: number, end: number][]} Finder */

/**
 * A text with its matches marked. If the first lies far in, the text starts just before it.
 * @param {string} text
 * @param {Finder | undefined} find
 * @param {number} length
 */
export function marked(text, find, length) {
  const matches = find?.(text) ?? [];
  const first = matches[0]?.[0] ?? 0;
  let at = 0;
  if (first > CHARACTERS_BEFORE_MATCH) {
    const space = text.indexOf(" ", first - CHARACTERS_BEFORE_MATCH);
    at = space >= 0 && space < first ? space + 1 : first;
  }
  const end = at + length;
  /** @type {Leaf[]} */
  const parts = [at > 0 && "…"];
  for (const [from, to] of matches.filter(([, to]) => to <= end)) {
    parts.push(text.slice(at, from), h("mark", {}, text.slice(from, to)));
    at = to;
  }
  return [...parts, text.slice(at, end)];
}

/**
 * Any JSON value. Arrays and objects unfold, and their entries are made only then.
 * @param {unknown} cell
 * @param {TreeOptions} [options]
 * @returns {HTMLElement}
 */
export function valueTree(cell, options = {}) {
  const [value, wholeLength] = cell instanceof Cut ? [cell.start, cell.length] : [cell, undefined];
  if (value == null) return nullMark();
  if (value === "") return h("span", { class: "blank", title: "An empty string" }, '""');
  if (typeof value === "string") return text(value, wholeLength, options.find);
  if (value instanceof ClassLabel)
    return h("span", { class: "class-label" }, value.name, h("span", { class: "count" }, value.value));
  const number = numberText(value);
  if (number !== undefined) return h("span", { class: "value-number" }, number);
  if (typeof value !== "object") return h("span", { class: `value-${typeof value}` }, String(value));

  const keys = Object.keys(value);
  if (keys.length === 0) return h("span", { class: "blank", title: "Empty" }, Array.isArray(value) ? "[]" : "{}");
  const count = Array.isArray(value) && h("span", { class: "count" }, plural(wholeLength ?? keys.length, "item"));
  const entries = h("div", { class: "tree-entries" });
  const tree = h(
    "details",
    { class: "tree", ontoggle: unfold },
    h("summary", {}, count, h("span", { class: "tree-preview" }, marked(preview(cell), options.find, Infinity))),
    entries,
  );
  let drawn = 0;

  function unfold() {
    if (drawn > 0) return;
    const adornment = options.adorn?.(/** @type {object} */ (value));
    if (adornment instanceof Node) entries.append(adornment);
    drawMore();
  }
  function drawMore() {
    for (const key of keys.slice(drawn, (drawn += CHILDREN_AT_ONCE))) {
      entries.append(
        h(
          "div",
          { class: "tree-entry" },
          h("span", { class: "tree-key" }, key),
          valueTree(Reflect.get(Object(value), key), options),
        ),
      );
    }
    if (drawn < keys.length) entries.append(moreButton(`${formatCount(keys.length - drawn)} more`, drawMore));
    else if (wholeLength)
      entries.append(h("p", { class: "muted" }, `Open the row for ${formatCount(wholeLength - keys.length)} more`));
  }

  const isLongRun = Array.isArray(value) && keys.length > 8 && typeof value[0] !== "object";
  if (options.budget && options.budget.nodes > 0 && !isLongRun) {
    options.budget.nodes -= Math.min(keys.length, CHILDREN_AT_ONCE);
    tree.open = true;
    unfold();
  }
  return tree;
}

/**
 * @param {string} label
 * @param {() => void} reveal
 */
export function moreButton(label, reveal) {
  const element = h("button", { class: "link-button" }, label);
  element.addEventListener("click", () => {
    element.remove();
    reveal();
  });
  return element;
}

/**
 * @param {string} value
 * @param {number | undefined} wholeLength Set if the value is only a start.
 * @param {Finder | undefined} find
 */
function text(value, wholeLength, find) {
  // A result cuts a URL or base64 to one line, until it is clicked.
  const isUnbroken = /^\S{80}/.test(value);
  const title = wholeLength && `The start of ${formatCount(wholeLength)} characters. Open the row for all of it.`;
  const element = h(
    "span",
    { class: `value-string ${isUnbroken ? "unbroken" : ""}`, dir: "auto", tabindex: isUnbroken && -1, title },
    marked(value, find, TEXT_CHARACTERS),
  );
  if (wholeLength) element.append("…");
  else if (value.length > TEXT_CHARACTERS) {
    const characters = value.length - (value.match(/[\ud800-\udbff]/g)?.length ?? 0);
    element.append(
      "… ",
      moreButton(`Show all ${formatCount(characters)} characters`, () => element.replaceChildren(value)),
    );
  }
  return element;
}

/**
 * The start of a value on one line, in time that does not depend on its size.
 * @param {unknown} value
 * @param {number} [room]
 * @returns {string}
 */
export function preview(value, room = PREVIEW_CHARACTERS) {
  if (value instanceof Cut) return preview(value.start, room).replace(/…?(["\]])$/, "…$1");
  if (value instanceof ClassLabel) return value.name;
  if (typeof value === "string") return JSON.stringify(value.length > room ? `${value.slice(0, Math.max(room, 0))}…` : value);
  if (typeof value !== "object" || value === null || numberText(value)) return numberText(value) ?? String(value);
  const isArray = Array.isArray(value);
  let line = "";
  for (const [key, item] of isArray ? value.entries() : Object.entries(value)) {
    if (line) line += ", ";
    if (line.length >= room) {
      line += "…";
      break;
    }
    line += (isArray ? "" : `${key}: `) + preview(item, room - line.length - 2);
  }
  return isArray ? `[${line}]` : `{${line}}`;
}
