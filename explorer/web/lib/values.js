// Cells as the page holds them: JSON, but for the numbers that JavaScript would round, class labels, and what was cut short.

/** @import { Column } from "./types.js" */

/** TypeScript does not know these two yet. @type {JSON & { rawJSON(text: string): object, isRawJSON(value: unknown): boolean }} */
const json = /** @type {any} */ (JSON);

/** @param {string} number */
const digitsOf = (number) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

/**
 * Parses JSON, and keeps the text of each number whose digits a double would change. `JSON.stringify` writes it back.
 * @param {string} text
 */
export function parseExactly(text) {
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const revive = (_key, value, context) =>
    typeof value === "number" && context && digitsOf(context.source) !== digitsOf(String(value))
      ? json.rawJSON(context.source)
      : value;
  return JSON.parse(text, revive);
}

/**
 * The exact text of a number, or undefined for any other value.
 * @param {any} value
 * @returns {string | undefined}
 */
export function numberText(value) {
  if (typeof value === "number") return Object.is(value, -0) ? "-0" : String(value);
  return json.isRawJSON?.(value) ? value.rawJSON : undefined;
}

/** The start of a text or a list. */
export class Cut {
  /**
   * @param {string | unknown[]} start
   * @param {number} length That of the whole.
   */
  constructor(start, length) {
    this.start = start;
    this.length = length;
  }
}

/** An integer that has a name. */
export class ClassLabel {
  /**
   * @param {string} name
   * @param {number} value
   */
  constructor(name, value) {
    this.name = name;
    this.value = value;
  }
}

/**
 * A cell's text or its start, or undefined if it is no text.
 * @param {unknown} value
 */
export function textOf(value) {
  const start = value instanceof Cut ? value.start : value;
  return typeof start === "string" ? start : undefined;
}

/**
 * Gives the integers of a cell their names.
 * @param {any} value
 * @param {Column | undefined} column
 * @returns {unknown}
 */
export function withLabels(value, column) {
  if (value == null || !column || (!column.labels && !column.children?.length)) return value;
  if (Array.isArray(value)) return value.map((item) => withLabels(item, column.kind === "LIST" ? column.children?.[0] : column));
  if (column.kind === "STRUCT") {
    const childOf = (/** @type {string} */ name) => column.children?.find((child) => child.name === name);
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, withLabels(item, childOf(name))]));
  }
  const name = typeof value === "number" ? column.labels?.[value] : undefined;
  return name === undefined ? value : new ClassLabel(name, value);
}

/**
 * Marks where a value was cut.
 * @param {unknown} value
 * @param {{ path: (string | number)[], length: number }[]} cuts As `Row.excerpts` lists them: a list before its items.
 */
export function withCuts(value, cuts) {
  const root = { value };
  for (const { path, length } of cuts.toReversed()) {
    const steps = ["value", ...path];
    const parent = steps.slice(0, -1).reduce((/** @type {any} */ object, step) => object[step], root);
    const key = steps[steps.length - 1];
    parent[key] = new Cut(parent[key], length);
  }
  return root.value;
}
