import { fill, h } from "../lib/dom.js";
import { formatShare, sum } from "../lib/format.js";
import { byteCount } from "./controls.js";

/**
 * @typedef {object} Bar
 * @property {number[]} parts Stacked from the bottom, in the order of the series' colours.
 * @property {string} label What the bar says when it is pointed at.
 */

/**
 * Upright bars. The line above them reads out the one under the pointer.
 * @param {Bar[]} bars
 * @param {{ title: string, from: string, to: string, format: (n: number) => string, isApproximate?: boolean }} axes
 */
export function barChart(bars, { title, from, to, format, isApproximate }) {
  const highest = Math.max(0, ...bars.map((bar) => sum(bar.parts, (part) => part)));
  const readout = h("figcaption", {}, title);
  const columns = bars.map(({ parts, label }) =>
    h(
      "div",
      { class: "bar", role: "img", "aria-label": label, onpointerenter: () => fill(readout, label) },
      parts.map(
        (part, series) => part > 0 && h("span", { class: `series-${series}`, style: { height: `${(100 * part) / highest}%` } }),
      ),
    ),
  );
  return h(
    "figure",
    { class: isApproximate ? "chart approximate" : "chart", onpointerleave: () => fill(readout, title) },
    readout,
    h("div", { class: "chart-scale" }, h("span", {}, format(highest)), h("span", {}, format(0))),
    h("div", { class: `chart-bars ${bars.length > 80 ? "dense" : ""}`, style: { "--bars": String(bars.length) } }, columns),
    h("div", { class: "chart-axis", style: { "--bars": String(bars.length) } }, h("span", {}, from), h("span", {}, to)),
  );
}

/** @param {number} series */
export const swatch = (series) => h("span", { class: `swatch series-${series}` });

/**
 * One bar split into parts, and a legend with each part's bytes.
 * @param {{ name: string, bytes: number, note: string }[]} parts
 */
export function splitChart(parts) {
  const total = sum(parts, (part) => part.bytes);
  return h(
    "figure",
    { class: "split" },
    h(
      "div",
      { class: "split-bar", "aria-hidden": "true" },
      parts.map(
        ({ name, bytes }, i) =>
          bytes > 0 && h("span", { class: `series-${i}`, title: name, style: { "flex-grow": String((1000 * bytes) / total) } }),
      ),
    ),
    h(
      "dl",
      { class: "legend" },
      parts.map(({ name, bytes, note }, i) =>
        h(
          "div",
          {},
          h("dt", {}, swatch(i), name),
          h("dd", {}, h("strong", {}, byteCount(bytes)), bytes > 0 && ` · ${formatShare(bytes, total)}`),
          h("dd", { class: "note" }, note),
        ),
      ),
    ),
  );
}

/**
 * A thin bar beside a figure.
 * @param {number} part
 * @param {number} whole
 */
export function shareBar(part, whole) {
  return h("span", { class: "meter" }, part > 0 && h("span", { style: { width: `${Math.min(100, (100 * part) / whole)}%` } }));
}
