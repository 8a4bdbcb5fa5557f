/** @import { RequestError } from "../lib/api.js" */
/** @import { Field } from "../lib/fields.js" */
/** @import { Context } from "../lib/page.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { Row } from "../lib/types.js" */
/** @import { IconName } from "./icons.js" */
import { fill, h } from "../lib/dom.js";
import { cellOf, holds, isNumeric, isSortable, isText } from "../lib/fields.js";
import { sourceOf } from "../lib/page.js";
import { currentRoute, FIRST_PAGE, href, navigate, PLAIN_ROWS, redirect } from "../lib/route.js";
import { textOf } from "../lib/values.js";
import { chips } from "./chips.js";
import { createColumnChooser } from "./column-chooser.js";
import { button, iconButton, select } from "./controls.js";
import { icon } from "./icons.js";

const TYPING_PAUSE_MS = 200;

/**
 * The controls above the rows. They outlive each page, so typing and focus are not disturbed by loading.
 * @param {Field[]} fields
 * @param {() => void} onExport
 */
export function createRowsToolbar(fields, onExport) {
  const search = queryBox("search", "Search text", (text) => navigate(searchRoute(text, false)));
  const where = queryBox("filter", "Condition", (text) =>
    navigate({ ...currentRoute(), where: text, written: undefined, replaced: undefined, ...FIRST_PAGE }),
  );
  search.input.placeholder = 'Words or "a phrase"';
  search.form.hidden = !fields.some((field) => holds(field.column, isText));
  searchAsTyped(search);
  where.input.placeholder = "Condition in SQL";
  where.form.classList.add("condition");

  const chooser = createColumnChooser(fields);
  const sorter = h("div", { class: "sorter" });
  const shuffle = iconButton("shuffle", "Shuffle", {
    class: "button square",
    onclick: () => navigate({ ...currentRoute(), ...PLAIN_ROWS, seed: String(1 + Math.floor(Math.random() * 999_999)) }),
  });
  const exporter = button("download", "Export", { onclick: onExport, disabled: true });
  const layouts = h("div", { class: "segmented", role: "group", "aria-label": "Layout" });
  const problem = h("div", { class: "toolbar-problem", id: "rows-problem", role: "alert" });
  const chipLine = h("div", { class: "chips" });
  where.input.setAttribute("aria-describedby", problem.id);

  return {
    element: h(
      "div",
      { class: "toolbar" },
      h("div", { class: "toolbar-line" }, search.form, where.form, sorter, shuffle, chooser.element, exporter, layouts),
      problem,
      chipLine,
    ),

    /** @param {Context} context */
    showChips: (context) => fill(chipLine, chips(context)),

    /** @param {boolean} hasRows */
    offerExport: (hasRows) => exporter.toggleAttribute("disabled", !hasRows),

    /** @param {Route} route */
    update(route) {
      search.show(route.search ?? "");
      where.show(route.where ?? "");
      chooser.update(route);
      const isGallery = route.layout === "gallery";
      fill(
        layouts,
        button("table", "Grid", {
          href: href({ ...route, layout: undefined }),
          "aria-current": !isGallery && "true",
          "data-focus": "grid",
        }),
        button("gallery", "Gallery", {
          href: href({ ...route, layout: "gallery" }),
          "aria-current": isGallery && "true",
          "data-focus": "gallery",
        }),
      );
      fill(problem);
      fill(sorter, isGallery && ["rows", "sample"].includes(sourceOf(route)) && sortControls(fields, route));
    },

    /**
     * Shows the server's objection under the boxes, pointing into the condition where it gives a position.
     * @param {RequestError} error
     * @param {Route} route
     */
    showProblem({ message, position }, route) {
      const blamed = route.where && (position !== undefined || !route.search) ? where : route.search ? search : undefined;
      blamed?.input.setAttribute("aria-invalid", "true");
      fill(
        problem,
        icon("alert"),
        h("div", {}, h("p", {}, message), route.where && position !== undefined && pointAt(route.where, position)),
      );
    },

    /**
     * Offers a condition that is true of a row on show.
     * @param {Row} row
     */
    suggestFrom(row) {
      const usable = fields.filter((field) => field.role === "value" && !field.inList && /^[a-z_][a-z\d_.]*$/.test(field.path));
      const label = usable.find((field) => isText(field.column) && /^[\w -]{1,16}$/.test(textOf(cellOf(row, field)) ?? ""));
      const number = usable.find(
        (field) => isNumeric(field.column) && typeof cellOf(row, field) === "number" && cellOf(row, field) !== 0,
      );
      const parts = [
        label && `${label.path} = '${cellOf(row, label)}'`,
        number && `${number.path} >= ${cellOf(row, number)}`,
      ].filter(Boolean);
      if (parts.length > 0) where.input.placeholder = `Condition, such as ${parts.join(" AND ")}`;
    },
  };
}

/**
 * @param {string} text
 * @param {boolean} isUnfinished
 * @returns {Route}
 */
function searchRoute(text, isUnfinished) {
  const route = currentRoute();
  // Emptying the box ends a search, and nothing else.
  if (!text && !route.search) return route;
  return { ...route, ...PLAIN_ROWS, search: text, prefix: text && isUnfinished ? "1" : undefined };
}

/**
 * Searches at each pause in typing, with the last word as a prefix. All those searches make one step of the history.
 * @param {ReturnType<typeof queryBox>} box
 */
function searchAsTyped({ input, form, take }) {
  let timer = 0;
  function search() {
    if (!input.isConnected || !/[^\s"“”„«»]/.test(input.value)) return;
    const route = searchRoute(take(), /[\p{L}\p{N}\p{M}]$/u.test(input.value));
    (currentRoute().search ? redirect : navigate)(route);
  }
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_PAUSE_MS);
  });
  form.addEventListener("submit", () => clearTimeout(timer));
}

/**
 * A gallery has no headers to click.
 * @param {Field[]} fields
 * @param {Route} route
 */
function sortControls(fields, route) {
  const sorted = sourceOf(route) === "rows" ? (route.sort ?? "") : "";
  /** @type {[string, string][]} */
  const options = fields.filter(isSortable).map(({ path }) => [path, `By ${path}`]);
  const isDescending = route.order === "desc";
  const reversed = { ...route, order: isDescending ? undefined : "desc", ...FIRST_PAGE };
  return [
    select("Sort", [["", "Unsorted"], ...options], sorted, (sort) => navigate({ ...route, ...PLAIN_ROWS, sort })),
    sorted !== "" &&
      iconButton(isDescending ? "down" : "up", isDescending ? "Descending" : "Ascending", {
        href: href(reversed),
        "data-focus": "order",
      }),
  ];
}

/**
 * A box that applies on Enter, and when it is emptied.
 * @param {IconName} name
 * @param {string} label
 * @param {(text: string) => void} onApply
 */
function queryBox(name, label, onApply) {
  let applied = "";
  /** @type {string | undefined} The text that is on its way to the address bar. */
  let taken;
  const take = () => (taken = input.value.trim());
  const apply = () => onApply(take());
  /** @type {HTMLInputElement} */
  const input = h("input", {
    type: "search",
    "aria-label": label,
    spellcheck: "false",
    autocomplete: "off",
    autocapitalize: "off",
    oninput: () => applied && !input.value.trim() && apply(),
  });
  const form = h(
    "form",
    { class: "query-box", onsubmit: (event) => (event.preventDefault(), apply()) },
    icon(name),
    input,
    h("kbd", { "aria-hidden": "true" }, "Enter"),
  );
  return {
    form,
    input,
    take,
    /** @param {string} text */
    show(text) {
      // Text that is still being typed outlasts a change to something else, and one that the box made itself.
      if (text !== applied && text !== taken) input.value = text;
      taken = undefined;
      applied = text;
      input.removeAttribute("aria-invalid");
    },
  };
}

/**
 * @param {string} condition
 * @param {number} position Counts characters from 1.
 */
function pointAt(condition, position) {
  const characters = [...condition];
  const [before, after] = [characters.slice(0, position - 1).join(""), characters.slice(position - 1).join("")];
  const culprit = /^(\w+|\S)/u.exec(after)?.[0] ?? "";
  return h("code", {}, before, h("mark", {}, culprit || " "), after.slice(culprit.length));
}
