import { svg } from "../lib/dom.js";

const MAX_BARS = 512;

/**
 * Draws a vector's components as bars from zero.
 * @param {(number | null)[]} components
 */
export function sparkline(components) {
  const values = components.slice(0, MAX_BARS).map((value) => value ?? 0);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const height = 100;
  const y = (/** @type {number} */ value) => (high === low ? height / 2 : (height * (high - value)) / (high - low));
  const bars = values.map((value, x) => `M${x + 0.15} ${y(0).toFixed(1)}V${y(value).toFixed(1)}h.7V${y(0).toFixed(1)}z`);
  // A short vector keeps narrow bars.
  const width = Math.max(values.length, 24);
  return svg(
    "svg",
    {
      class: "sparkline",
      viewBox: `0 0 ${width} ${height}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${values.length} components`,
    },
    svg("path", { class: "sparkline-axis", d: `M0 ${y(0)}H${values.length}` }),
    svg("path", { d: bars.join("") }),
  );
}
