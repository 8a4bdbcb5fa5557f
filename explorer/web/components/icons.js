import { svg } from "../lib/dom.js";

/** @type {(x: number, y: number, r: number) => string} */
const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

/** @type {(x: number, y: number, width: number, height: number) => string} */
const box = (x, y, width, height) =>
  `M${x + 1.5} ${y}h${width - 3}q1.5 0 1.5 1.5v${height - 3}q0 1.5-1.5 1.5h${3 - width}q-1.5 0-1.5-1.5v${3 - height}q0-1.5 1.5-1.5z`;

/** Outlines on a grid of 16. */
const PATHS = {
  alert: "M8 2.2l6.2 11H1.8zM8 6.5v3M8 11.3v.1",
  audio: "M2 7v2M5 4.5v7M8 2.5v11M11 5.5v5M14 7v2",
  branch: `${circle(4.5, 12.5, 1.6)}${circle(11.5, 4, 1.6)}M4.5 2v8.9M11.5 5.6q0 3.4-7 3.9`,
  chart: "M3 13.5V8M6.3 13.5v-11M9.7 13.5V6M13 13.5V10",
  check: "M3 8.5l3.3 3.3L13 4.7",
  close: "M4 4l8 8M12 4l-8 8",
  code: "M5 4.5L1.5 8 5 11.5M11 4.5L14.5 8 11 11.5M9 3L7 13",
  columns: `${box(2, 2.5, 12, 11)}M6 2.5v11M10 2.5v11`,
  copy: `${box(5.5, 5.5, 8.5, 8.5)}M3 10.4q-1-.3-1-1.4V3.5Q2 2 3.5 2H9q1.1 0 1.4 1`,
  down: "M8 3v10M4 9l4 4 4-4",
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  external: "M9.5 2.5h4v4M13.5 2.5L8 8M12 9.5v4H2.5V4h4",
  file: "M3.5 1.8H9l3.5 3.5v9h-9zM9 1.8v3.5h3.5",
  filter: "M2 4h12M4.5 8h7M6.8 12h2.4",
  gallery: `${box(2, 2, 5, 5)}${box(9, 2, 5, 5)}${box(2, 9, 5, 5)}${box(9, 9, 5, 5)}`,
  history: `${circle(8, 8, 6)}M8 4.7V8l2.3 1.5`,
  home: "M2.5 7L8 2.3 13.5 7v6.5h-3.8v-4H6.3v4H2.5z",
  image: `${box(2, 2.5, 12, 11)}${circle(5.7, 6, 0.8)}M3 13l7-6 4 3.5`,
  info: `${circle(8, 8, 6)}M8 7.5V11M8 5.1v.1`,
  key: `${circle(5.2, 10.8, 3)}M7.4 8.6L13.5 2.5M11.3 4.7l2 2`,
  left: "M10 3.5L5.5 8l4.5 4.5",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  pause: "M4.5 3.5h1.8v9H4.5zM9.7 3.5h1.8v9H9.7z",
  play: "M5.3 3.2v9.6L13 8z",
  right: "M6 3.5L10.5 8 6 12.5",
  schema: "M2.5 3h8M4 3v9.5h2.5M4 7.8h2.5M9 7.8h4.5M9 12.5h4.5",
  search: `${circle(7, 7, 4.5)}M10.4 10.4L14 14`,
  shuffle: "M2 4.5h2.2l6 7H14M2 11.5h2.2l1.6-1.9M8.6 6.4l1.6-1.9H14M12 2.5l2 2-2 2M12 9.5l2 2-2 2",
  similar: `${circle(6, 8, 4.2)}${circle(10, 8, 4.2)}`,
  storage: "M2.5 4a5.5 2 0 1 0 11 0a5.5 2 0 1 0-11 0v8a5.5 2 0 0 0 11 0V4M2.5 8a5.5 2 0 0 0 11 0",
  table: `${box(2, 2.5, 12, 11)}M2 6.2h12M2 9.8h12M6 6.2v7.3`,
  tag: "M2.2 2.2h5.5l6.3 6.3L8.5 14 2.2 7.7zM5.2 5.2v.1",
  theme: "M13.5 9.6A5.9 5.9 0 1 1 6.4 2.5a4.9 4.9 0 0 0 7.1 7.1z",
  up: "M8 13V3M4 7l4-4 4 4",
  video: `${box(1.5, 4, 9, 8)}M10.5 7l4-2.3v6.6l-4-2.3`,
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: `icon icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
