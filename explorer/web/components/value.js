/** @import { Leaf } from "../lib/dom.js" */
import { h } from "../lib/dom.js";
import { formatCount, plural } from "../lib/format.js";

const CHILDREN_AT_ONCE = 100;
const PREVIEW_CHARACTERS = 80;
const TEXT_CHARACTERS = 2000;

export const nullMark = () => h("span", { class: "blank null" }, "null");

/**
 * @typedef {object} TreeOptions
 * @property {{ nodes: number }} [budget] How many entries may start unfolded. It is spent as the tree is drawn.
 * @property {(value: object) => Leaf} [adorn] What to show above an unfolded object's entries.
 */

/**
 * Any JSON value. Arrays and objects unfold, and their entries are made only then.
 * @param {unknown} value
 * @param {TreeOptions} [options]
 * @returns {HTMLElement}
 */
export function valueTree(value, options = {}) {
  if (value == null) return nullMark();
  if (value === "") return h("span", { class: "blank", title: "An empty string" }, '""');
  if (typeof value === "string") return text(value);
  if (typeof value !== "object") return h("span", { class: `value-${typeof value}` }, String(value));

  const keys = Object.keys(value);
  if (keys.length === 0) return h("span", { class: "blank", title: "Empty" }, Array.isArray(value) ? "[]" : "{}");
  const count = Array.isArray(value) && h("span", { class: "count" }, plural(keys.length, "item"));
  const entries = h("div", { class: "tree-entries" });
  const tree = h(
    "details",
    { class: "tree", ontoggle: unfold },
    h("summary", {}, count, h("span", { class: "tree-preview" }, preview(value))),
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

/** @param {string} value */
function text(value) {
  // A result cuts a URL or base64 to one line, until it is clicked.
  const isUnbroken = /^\S{80}/.test(value);
  const element = h(
    "span",
    { class: `value-string ${isUnbroken ? "unbroken" : ""}`, dir: "auto", tabindex: isUnbroken && -1 },
    value.slice(0, TEXT_CHARACTERS),
  );
  if (value.length > TEXT_CHARACTERS) {
    element.append(
      "… ",
      moreButton(`Show all ${formatCount(value.length)} characters`, () => element.replaceChildren(value)),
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
  if (typeof value === "string") return JSON.stringify(value.length > room ? `${value.slice(0, Math.max(room, 0))}…` : value);
  if (typeof value !== "object" || value === null) return String(value);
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
