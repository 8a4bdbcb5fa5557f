// The filters that clicks on charts set. They travel in the address bar, where anything may have been typed.

/** @import { Field } from "./fields.js" */
/** @import { Route } from "./route.js" */
import { badLink } from "./api.js";
import { formatCount } from "./format.js";
import { FIRST_PAGE } from "./route.js";

/** @typedef {string | number | boolean} Operand */
/** @typedef {{ column?: string, sizeOf?: string, eq?: Operand, ge?: Operand, lt?: Operand, le?: Operand, contains?: string, isNull?: boolean }} Filter */

const KEYS = ["column", "sizeOf", "eq", "ge", "lt", "le", "contains", "isNull"];

/**
 * @param {string} text
 * @returns {Filter | undefined}
 */
function parse(text) {
  try {
    const filter = JSON.parse(text);
    const isPlain = Object.entries(filter).every(([key, value]) => KEYS.includes(key) && typeof value !== "object");
    return isPlain && (filter.column || filter.sizeOf) ? filter : undefined;
  } catch {
    return undefined;
  }
}

/**
 * The arguments that choose a route's rows.
 * @param {Route} route
 */
export function conditionsOf({ where, filter = [] }) {
  const filters = filter.map((text) => {
    const parsed = parse(text);
    if (!parsed) throw badLink(`This link holds a filter that cannot be read: ${text}`);
    return parsed;
  });
  return { where, filter: filters.length > 1 ? { and: filters } : filters[0] };
}

/** @param {Route} route */
export const hasConditions = (route) => Boolean(route.where || route.filter?.length);

/** @param {Filter | undefined} filter */
const pathOf = (filter) => filter?.column ?? filter?.sizeOf;

/**
 * Adds a filter in place of the column's last one, which it narrows. A list may be asked for several items.
 * @param {Route} route
 * @param {Filter} filter
 * @returns {Route}
 */
export function withFilter(route, filter) {
  const text = JSON.stringify(filter);
  const isKept = (/** @type {string} */ other) =>
    other !== text && (filter.contains !== undefined || pathOf(parse(other)) !== pathOf(filter));
  return { ...route, filter: [...(route.filter ?? []).filter(isKept), text], ...FIRST_PAGE };
}

/**
 * @param {string} text
 * @param {Field[]} fields
 */
export function describeFilter(text, fields) {
  const filter = parse(text);
  if (!filter) return text;
  const { sizeOf, eq, ge, lt, le, contains, isNull } = filter;
  const column = fields.find((field) => field.path === pathOf(filter))?.column;
  const labels = column?.labels ?? column?.children?.[0]?.labels;
  const name = sizeOf ? `size of ${sizeOf}` : filter.column;
  const show = (/** @type {Operand} */ value) =>
    sizeOf ? `${formatCount(Number(value))} B` : (labels?.[Number(value)] ?? (value === "" ? '""' : String(value)));
  return [
    ge !== undefined && `${show(ge)} ≤`,
    name,
    eq !== undefined && `= ${show(eq)}`,
    lt !== undefined && `< ${show(lt)}`,
    le !== undefined && `≤ ${show(le)}`,
    contains !== undefined && `has ${show(contains)}`,
    isNull !== undefined && (isNull ? "is null" : "is not null"),
  ]
    .filter(Boolean)
    .join(" ");
}
