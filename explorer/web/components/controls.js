/** @import { Props } from "../lib/dom.js" */
/** @import { IconName } from "./icons.js" */
import { fill, h } from "../lib/dom.js";
import { exactBytes, formatBytes } from "../lib/format.js";
import { icon } from "./icons.js";

/**
 * @param {IconName | undefined} name
 * @param {string} label
 * @param {Props} props With `href` it is a link.
 */
export function button(name, label, props) {
  const content = [name && icon(name), h("span", {}, label)];
  return props.href
    ? h("a", { class: "button", ...props }, content)
    : h("button", { class: "button", type: "button", ...props }, content);
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {Props} props With `href` it is a link.
 */
export function iconButton(name, label, props) {
  const labelled = { class: "button quiet square", title: label, "aria-label": label, ...props };
  return props.href ? h("a", labelled, icon(name)) : h("button", { type: "button", ...labelled }, icon(name));
}

/**
 * @param {string} label
 * @param {() => string | undefined} text Undefined if there is nothing to copy.
 */
export function copyButton(label, text) {
  const element = button("copy", label, {
    "aria-live": "polite",
    async onclick() {
      const content = text();
      const copied = content !== undefined && (await copy(content, element));
      element.style.minWidth = `${element.offsetWidth}px`;
      fill(element, icon(copied ? "check" : "alert"), h("span", {}, copied ? "Copied" : "Not copied"));
      setTimeout(() => fill(element, icon("copy"), h("span", {}, label)), 1500);
    },
  });
  return element;
}

/**
 * @param {string} text
 * @param {HTMLElement} trigger
 */
async function copy(text, trigger) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain HTTP on another machine has no clipboard API. The stand-in goes beside the button, since an open dialog makes all else inert.
    const standIn = h("textarea", { class: "visually-hidden" }, text);
    trigger.after(standIn);
    standIn.select();
    const copied = document.execCommand("copy");
    standIn.remove();
    trigger.focus();
    return copied;
  }
}

/**
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {string} chosen
 * @param {(value: string) => void} onChoose
 */
export function select(label, options, chosen, onChoose) {
  return h(
    "select",
    { "aria-label": label, "data-focus": label, onchange: (event) => onChoose(event.target.value) },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

/**
 * @param {string} text
 * @param {"" | "accent" | "warning" | "danger" | "good"} [tone]
 * @param {string} [title]
 */
export const badge = (text, tone = "", title) => h("span", { class: `badge ${tone}`, title }, text);

/** @param {number} bytes */
export const byteCount = (bytes) => h("span", { title: exactBytes(bytes) }, formatBytes(bytes));

export const costlyBadge = () =>
  badge("costly", "warning", "It holds binary that can only be had whole, so showing it reads every byte.");

/**
 * Pairs of a name and a value. Those without a value are left out.
 * @param {[string, import("../lib/dom.js").Leaf][]} pairs
 */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== false);
  return h(
    "dl",
    { class: "facts" },
    known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * A titled card of a report.
 * @param {string} title
 * @param {string} note
 * @param {import("../lib/dom.js").Child[]} children
 */
export function panel(title, note, ...children) {
  return h("section", { class: "panel" }, h("header", {}, h("h2", {}, title), note && h("p", {}, note)), ...children);
}
