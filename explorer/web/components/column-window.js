import { h } from "../lib/dom.js";

/** A table of up to this many columns is drawn whole, so that the browser's own search finds all of it. */
const WHOLE_COLUMNS = 24;
/** How far beyond the view columns are drawn, and how near their end the view may come before more are. */
const [DRAWN_MARGIN, LEAST_MARGIN] = [500, 100];

/**
 * Keeps in a table only the columns that are near the view, between two spacers, because a browser lays out
 * every cell of a table whenever one changes.
 * @param {HTMLElement[]} lines The colgroup and then each row, holding any columns that always show.
 * @param {object} options
 * @param {number[]} options.widths
 * @param {(index: number) => HTMLElement[]} options.makeCells A column's cell for each row. It is called once, if ever.
 * @param {HTMLElement} options.scroller
 * @param {AbortSignal} options.signal
 */
export function drawColumns(lines, { widths, makeCells, scroller, signal }) {
  const addSpacers = () =>
    lines.map((line, i) => line.appendChild(h(i === 0 ? "col" : "td", { class: "spacer", "aria-hidden": "true" })));
  const isWindowed = widths.length > WHOLE_COLUMNS;
  const before = isWindowed ? addSpacers() : [];
  // This one has no width of its own, and takes what the table has left.
  const after = addSpacers();

  const edges = [0];
  for (const width of widths) edges.push(edges[edges.length - 1] + width);
  /** @type {HTMLElement[][]} */
  const columns = [];
  const column = (/** @type {number} */ i) =>
    (columns[i] ??= [h("col", { style: { width: `${widths[i]}px` } }), ...makeCells(i)]);
  let [from, to] = [0, 0];

  /** @type {(newFrom: number, newTo: number) => void} */
  function moveTo(newFrom, newTo) {
    for (let i = from; i < to; i++) if (i < newFrom || i >= newTo) column(i).forEach((cell) => cell.remove());
    for (let i = Math.min(from, newTo) - 1; i >= newFrom; i--) column(i).forEach((cell, line) => before[line].after(cell));
    for (let i = Math.max(to, newFrom); i < newTo; i++) column(i).forEach((cell, line) => after[line].before(cell));
    [from, to] = [newFrom, newTo];
    before[0]?.style.setProperty("width", `${edges[from]}px`);
  }

  /** @param {number} margin */
  function columnsInView(margin) {
    const [left, right] = [scroller.scrollLeft - margin, scroller.scrollLeft + scroller.clientWidth + margin];
    return [
      Math.max(
        0,
        edges.findLastIndex((edge) => edge < left),
      ),
      Math.min(widths.length, edges.findLastIndex((edge) => edge < right) + 1),
    ];
  }

  function follow() {
    const [neededFrom, neededTo] = columnsInView(LEAST_MARGIN);
    const [wantedFrom, wantedTo] = columnsInView(DRAWN_MARGIN);
    if (neededFrom < from || neededTo > to) moveTo(wantedFrom, wantedTo);
  }

  if (!isWindowed) return moveTo(0, widths.length);
  follow();
  scroller.addEventListener("scroll", follow, { signal, passive: true });
  addEventListener("resize", follow, { signal });
}
