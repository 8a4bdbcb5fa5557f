/** @import { Field } from "../lib/fields.js" */
/** @import { Route } from "../lib/route.js" */
import { fill, h } from "../lib/dom.js";
import { columnChoice, shortType, shownFields } from "../lib/fields.js";
import { currentRoute, redirect } from "../lib/route.js";
import { button, costlyBadge } from "./controls.js";

/** @typedef {{ field: Field, box: HTMLInputElement, label: HTMLElement }} Option */

/** @param {Field[]} fields */
export function createColumnChooser(fields) {
  /** @type {Option[]} */
  const options = fields.map((field) => {
    const box = h("input", { type: "checkbox", onchange: () => choose((option) => option.box.checked) });
    const label = h(
      "label",
      { title: field.column.type },
      box,
      h("span", { class: "option-name" }, field.path),
      field.costly && costlyBadge(),
      h("span", { class: "column-type" }, shortType(field)),
    );
    return { field, box, label };
  });

  /** @param {(option: Option) => boolean} isShown */
  function choose(isShown) {
    redirect({ ...currentRoute(), ...columnChoice(fields, new Set(options.filter(isShown).map((option) => option.field))) });
  }

  /** @param {boolean} checked Applies to the columns that the filter leaves. */
  const setListed = (checked) => choose(({ label, box }) => (label.hidden ? box.checked : checked));

  const filter = h("input", {
    type: "search",
    placeholder: "Find a column",
    "aria-label": "Find a column",
    autofocus: true,
    oninput: () =>
      options.forEach(({ field, label }) => (label.hidden = !field.path.toLowerCase().includes(filter.value.toLowerCase()))),
  });
  const menu = h(
    "div",
    { class: "menu", id: "column-menu", popover: true, role: "group", "aria-label": "Columns", onbeforetoggle: place },
    filter,
    h(
      "div",
      { class: "menu-options" },
      options.map((option) => option.label),
    ),
    h(
      "div",
      { class: "actions" },
      button(undefined, "All", { class: "button quiet", onclick: () => setListed(true) }),
      button(undefined, "None", { class: "button quiet", onclick: () => setListed(false) }),
      button(undefined, "Reset", { class: "button quiet", onclick: () => choose(({ field }) => field.shownByDefault) }),
    ),
  );
  const count = h("span", { class: "count" });
  const opener = button("columns", "Columns", { popovertarget: menu.id });
  opener.append(count);

  function place() {
    const { bottom, right } = opener.getBoundingClientRect();
    menu.style.setProperty("--top", `${bottom + 6}px`);
    menu.style.setProperty("--right", `${innerWidth - right}px`);
  }

  return {
    element: h("div", {}, opener, menu),
    /** @param {Route} route */
    update(route) {
      const shown = new Set(shownFields(fields, route));
      for (const { field, box } of options) box.checked = shown.has(field);
      fill(count, shown.size === fields.length ? fields.length : `${shown.size}/${fields.length}`);
    },
  };
}
