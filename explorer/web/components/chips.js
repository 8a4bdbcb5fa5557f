/** @import { Child } from "../lib/dom.js" */
/** @import { Context } from "../lib/page.js" */
/** @import { Route } from "../lib/route.js" */
/** @import { IconName } from "./icons.js" */
import { h } from "../lib/dom.js";
import { describeFilter } from "../lib/filters.js";
import { indexedText, metricsOf, sourceOf } from "../lib/page.js";
import { FIRST_PAGE, href, navigate, PLAIN_ROWS } from "../lib/route.js";
import { iconButton, select } from "./controls.js";
import { icon } from "./icons.js";

/**
 * @param {IconName} name
 * @param {[label: string, to: Route] | undefined} removal
 * @param {Child[]} content
 */
const chip = (name, removal, ...content) =>
  h("div", { class: "chip" }, icon(name), ...content, removal && iconButton("close", removal[0], { href: href(removal[1]) }));

/**
 * What chose the rows, apart from the two boxes. Each can be taken away.
 * @param {Context} context
 */
export function chips(context) {
  const { route, fields } = context;
  const filters = (route.filter ?? []).map((text) => {
    const words = describeFilter(text, fields);
    const without = { ...route, filter: route.filter?.filter((other) => other !== text), ...FIRST_PAGE };
    return chip("filter", [`Remove ${words}`, without], h("span", { class: "chip-text", title: words }, words));
  });
  return [sourceChip(context), ...filters];
}

/** @param {Context} context */
function sourceChip(context) {
  const { route, indices } = context;
  const plain = { ...route, ...PLAIN_ROWS };
  switch (sourceOf(route)) {
    case "sample":
      return chip("shuffle", ["Stop shuffling", plain], h("span", {}, "Random rows"));
    case "changes": {
      const text = route.written
        ? `Added or updated by version ${route.written}`
        : `Removed or updated by version ${route.replaced}, as they were`;
      return chip("history", ["Show all of this version's rows", plain], h("span", {}, text));
    }
    case "nearest": {
      const { offered, chosen } = metricsOf(context);
      const row = h("a", { href: href({ ...route, row: route.like }) }, `row id ${route.like}`);
      const choose = (/** @type {string} */ metric) => navigate({ ...route, metric, ...FIRST_PAGE });
      return chip(
        "similar",
        ["Stop showing similar rows", plain],
        h("span", {}, "Nearest to ", row, " by ", h("code", {}, route.by)),
        select(
          "Metric",
          offered.map((name) => [name, name]),
          chosen,
          choose,
        ),
      );
    }
    case "search": {
      const indexed = indexedText(indices);
      /** @type {[string, string][]} */
      const places = [
        ["", `${indexed.join(", ")} (indexed)`],
        ["all", "all text (scans)"],
      ];
      const choose = (/** @type {string} */ within) => navigate({ ...route, within, ...FIRST_PAGE });
      return (
        indexed.length > 0 &&
        chip("search", undefined, h("span", {}, "In"), select("Columns searched", places, route.within ?? "", choose))
      );
    }
    default:
      return undefined;
  }
}
