import { fill, h } from "../lib/dom.js";
import { highlight } from "./code.js";

/**
 * A transparent textarea over a coloured copy of its text. Tab leaves it, as it does any other control.
 * @param {string} label
 * @param {() => void} onEdit
 * @param {string} [placeholder]
 */
export function createEditor(label, onEdit, placeholder) {
  const colours = h("pre", { class: "code", "aria-hidden": "true" });
  const input = h("textarea", {
    class: "code",
    "aria-label": label,
    placeholder,
    spellcheck: "false",
    autocapitalize: "off",
    oninput: () => (paint(), onEdit()),
    onkeydown: keepIndent,
  });

  function paint() {
    fill(colours, highlight(`${input.value}\n`));
  }

  /** @param {KeyboardEvent} event */
  function keepIndent(event) {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
    const before = input.value.slice(0, input.selectionStart);
    const line = before.slice(before.lastIndexOf("\n") + 1);
    const indent = " ".repeat(line.length - line.trimStart().length + (line.endsWith("{") ? 2 : 0));
    // Unlike setting the value, this can be undone.
    if (document.execCommand("insertText", false, `\n${indent}`)) event.preventDefault();
  }

  return {
    element: h("div", { class: "editor" }, h("div", {}, colours, input)),
    get text() {
      return input.value;
    },
    set text(text) {
      if (input.value !== text) input.value = text;
      paint();
    },
    /** @param {{ line: number, column: number }} place Both count from 1. */
    moveTo({ line, column }) {
      const offset = input.value.split("\n", line - 1).reduce((total, text) => total + text.length + 1, column - 1);
      input.focus();
      input.setSelectionRange(offset, offset + (/^\w+/.exec(input.value.slice(offset))?.[0].length ?? 1));
    },
  };
}
