/** @import { Child } from "../lib/dom.js" */
/** @import { ApiError } from "../lib/types.js" */
/** @import { IconName } from "./icons.js" */
import { RequestError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { badge } from "./controls.js";
import { icon } from "./icons.js";

/** @param {number} [lines] */
export function loadingState(lines = 8) {
  const bars = Array.from({ length: lines }, () => h("div", { class: "skeleton" }));
  return h("div", { class: "loading-state", role: "status", "aria-label": "Loading" }, bars);
}

/**
 * @param {IconName} name
 * @param {string} title
 * @param {string} text
 * @param {Child[]} actions
 */
export function emptyState(name, title, text, ...actions) {
  return h(
    "div",
    { class: "state" },
    h("div", { class: "state-icon" }, icon(name)),
    h("h2", {}, title),
    h("p", {}, text),
    h("div", { class: "actions" }, ...actions),
  );
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} title
 * @param {unknown} error
 * @param {Child[]} actions
 */
export function errorState(title, error, ...actions) {
  // Anything else is a fault of this page, whose stack belongs in the console.
  if (!(error instanceof RequestError)) console.error(error);
  const state = emptyState("alert", title, messageOf(error), ...actions);
  state.classList.add("failed");
  state.role = "alert";
  if (error instanceof RequestError && error.code) state.querySelector("h2")?.append(badge(error.code, "danger"));
  return state;
}

/**
 * @param {"accent" | "warning" | "danger"} tone
 * @param {IconName} name
 * @param {Child} text
 * @param {Child[]} actions
 */
export function notice(tone, name, text, ...actions) {
  return h(
    "div",
    { class: `notice ${tone}`, role: tone === "danger" ? "alert" : "status" },
    icon(name),
    h("div", { class: "notice-text" }, text),
    ...actions,
  );
}

/**
 * Sums up the errors of a reply that is otherwise usable.
 * @param {ApiError[]} errors
 */
export function partialErrors(errors) {
  const [first, ...others] = new Set(errors.map((error) => error.message));
  if (first === undefined) return undefined;
  const rest =
    others.length > 0 &&
    h(
      "details",
      {},
      h("summary", {}, plural(others.length, "more error")),
      others.slice(0, 20).map((message) => h("p", {}, message)),
    );
  return notice("warning", "alert", [first, rest]);
}
