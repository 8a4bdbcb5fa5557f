/** @import { RequestError } from "../lib/api.js" */
/** @import { Field } from "../lib/fields.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { Row } from "../lib/types.js" */
/** @import { IconName } from "./icons.js" */
import { fill, h } from "../lib/dom.js";
import { cellOf, isNumeric, isText } from "../lib/fields.js";
import { METRICS } from "../lib/page.js";
import { currentRoute, FIRST_PAGE, href, navigate } from "../lib/route.js";
import { createColumnChooser } from "./column-chooser.js";
import { button, iconButton, select } from "./controls.js";
import { icon } from "./icons.js";

const UNLIKE = { like: undefined, by: undefined, metric: undefined };

/**
 * The controls above the rows. They outlive each page, so typing and focus are not disturbed by loading.
 * @param {Field[]} fields
 */
export function createRowsToolbar(fields) {
  const search = queryBox("search", "Search text", (text) => ({ search: text, ...(text && UNLIKE) }));
  const where = queryBox("filter", "Condition", (text) => ({ where: text }));
  search.input.placeholder = "Search text";
  search.form.hidden = !fields.some((field) => isText(field.column));
  where.input.placeholder = "Condition in SQL";
  where.form.classList.add("condition");

  const chooser = createColumnChooser(fields);
  const layouts = h("div", { class: "segmented", role: "group", "aria-label": "Layout" });
  const problem = h("div", { class: "toolbar-problem", id: "rows-problem", role: "alert" });
  const chips = h("div", { class: "chips" });
  where.input.setAttribute("aria-describedby", problem.id);

  return {
    element: h(
      "div",
      { class: "toolbar" },
      h("div", { class: "toolbar-line" }, search.form, where.form, chooser.element, layouts),
      problem,
      chips,
    ),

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
      fill(chips, route.like && similarityChip(route));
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
      const label = usable.find((field) => isText(field.column) && /^[\w -]{1,16}$/.test(cellOf(row, field) ?? ""));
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
 * A box that applies on Enter, and when it is emptied.
 * @param {IconName} name
 * @param {string} label
 * @param {(text: string) => Route} change
 */
function queryBox(name, label, change) {
  let applied = "";
  const apply = () => navigate({ ...currentRoute(), ...change(input.value.trim()), ...FIRST_PAGE });
  /** @type {HTMLInputElement} */
  const input = h("input", {
    type: "search",
    "aria-label": label,
    spellcheck: "false",
    autocomplete: "off",
    autocapitalize: "off",
    oninput: () => applied && !input.value && apply(),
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
    /** @param {string} text */
    show(text) {
      // Text that is still being typed outlasts a change to something else.
      if (text !== applied && (text !== "" || document.activeElement !== input || input.value.trim() === applied))
        input.value = text;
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

/** @param {Route} route */
function similarityChip(route) {
  const metric = select(
    "Metric",
    METRICS.map((name) => [name, name]),
    route.metric ?? "L2",
    (name) => navigate({ ...route, metric: name, ...FIRST_PAGE }),
  );
  return h(
    "div",
    { class: "chip" },
    icon("similar"),
    h(
      "span",
      {},
      "Nearest to ",
      h("a", { href: href({ ...route, row: route.like }) }, `row id ${route.like}`),
      " by ",
      h("code", {}, route.by),
    ),
    metric,
    iconButton("close", "Stop showing similar rows", { href: href({ ...route, ...UNLIKE, ...FIRST_PAGE }) }),
  );
}
