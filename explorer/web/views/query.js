/** @import { ApiError, Reply, Report, Table, View } from "../lib/types.js" */
import { codeBlock } from "../components/code.js";
import { badge, button, copyButton } from "../components/controls.js";
import { createEditor } from "../components/editor.js";
import { mediaBytesIn, resultTree } from "../components/result.js";
import { errorState, loadingState, notice } from "../components/states.js";
import { request, RequestError } from "../lib/api.js";
import { fill, h, keepingFocus, Latest } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { currentRoute, href, navigate } from "../lib/route.js";
import { asCurl, asPython } from "../lib/snippets.js";
import { starterFor, starterQuery } from "../lib/starter.js";

const ERRORS_LISTED = 5;
const JSON_MAX_CHARACTERS = 1_000_000;

/**
 * @param {Table | undefined} table
 * @param {Report} report
 * @returns {View}
 */
export function createQueryView(table, report) {
  const editor = createEditor("GraphQL query");
  const variablesEditor = createEditor("Variables", '{ "name": "value" }');
  const variablesFold = h("details", { class: "variables" }, h("summary", {}, "Variables"), variablesEditor.element);
  const formats = h("div", { class: "actions" });
  const output = h("div", { class: "query-output" }, loadingState());
  const runs = new Latest();
  let asJson = false;

  /** @returns {object | undefined} */
  function variables() {
    try {
      return variablesEditor.text.trim() ? JSON.parse(variablesEditor.text) : undefined;
    } catch (error) {
      throw new RequestError({ message: `The variables are not JSON: ${/** @type {Error} */ (error).message}` });
    }
  }

  /** Runs by way of the address bar, so that each query is a step in the history. */
  function submit() {
    const route = { ...currentRoute(), query: editor.text, variables: variablesEditor.text.trim() };
    if (href(route) === href(currentRoute())) run();
    else navigate(route);
  }

  async function run() {
    const signal = runs.next();
    output.ariaBusy = "true";
    try {
      const reply = await request(editor.text, signal, variables());
      report([reply], { bytes: mediaBytesIn(reply.data), what: "of media" });
      draw(reply, signal);
    } catch (error) {
      if (signal.aborted) return;
      showFailure(error);
    }
    output.ariaBusy = null;
  }

  /** @param {unknown} error */
  function showFailure(error) {
    fill(formats);
    fill(output, errorState("The query could not be run", error));
  }

  /**
   * @param {Reply} reply
   * @param {AbortSignal} signal
   */
  function draw(reply, signal) {
    const { data, errors, cost } = reply;
    const json = () => JSON.stringify({ data, errors: errors.length > 0 ? errors : undefined, extensions: { cost } }, null, 2);
    /** @type {(label: string, wantsJson: boolean) => HTMLElement} */
    const choice = (label, wantsJson) =>
      button(undefined, label, {
        "aria-pressed": String(asJson === wantsJson),
        "data-focus": label,
        onclick: () => ((asJson = wantsJson), draw(reply, signal)),
      });
    keepingFocus(() =>
      fill(
        formats,
        h("div", { class: "segmented", role: "group", "aria-label": "Format" }, choice("Preview", false), choice("JSON", true)),
        copyButton("Copy", json),
      ),
    );
    if (asJson) {
      const text = json();
      fill(
        output,
        text.length > JSON_MAX_CHARACTERS && notice("warning", "info", "Only the start is shown. Copy gives all of it."),
        codeBlock(text.slice(0, JSON_MAX_CHARACTERS)),
      );
      return;
    }
    const unlisted =
      errors.length > ERRORS_LISTED &&
      notice("danger", "alert", `${plural(errors.length - ERRORS_LISTED, "more error")}; see the JSON.`);
    fill(
      output,
      errors.slice(0, ERRORS_LISTED).map(errorNotice),
      unlisted,
      data && h("div", { class: "result-tree" }, resultTree(data, signal)),
    );
  }

  /** @param {ApiError} error */
  function errorNotice({ message, path, locations, extensions }) {
    const place = locations?.[0];
    return notice(
      "danger",
      "alert",
      [
        h("p", {}, message),
        h(
          "p",
          { class: "error-source" },
          extensions?.code && badge(extensions.code, "danger"),
          path && h("code", {}, path.join(".")),
        ),
      ],
      place && button(undefined, `Line ${place.line}`, { onclick: () => editor.moveTo(place) }),
    );
  }

  /** @param {typeof asCurl} write */
  const snippet = (write) => () => {
    try {
      return write({ query: editor.text, variables: variables() });
    } catch (error) {
      showFailure(error);
      return undefined;
    }
  };

  const element = h(
    "div",
    { class: "query-view", onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit() },
    h(
      "section",
      { "aria-label": "Query" },
      h(
        "header",
        {},
        button("play", "Run", { class: "button primary", title: "Ctrl+Enter or ⌘+Enter", onclick: submit }),
        h(
          "div",
          { class: "actions" },
          copyButton("Copy as curl", snippet(asCurl)),
          copyButton("Copy as Python", snippet(asPython)),
        ),
      ),
      editor.element,
      variablesFold,
    ),
    h("section", { "aria-label": "Result" }, h("header", {}, h("h2", {}, "Result"), formats), output),
  );

  /** @type {View["show"]} */
  async function show(route, signal) {
    signal.addEventListener("abort", () => runs.next());
    editor.text = route.query ?? (table ? starterFor(table) : await starterQuery(signal));
    variablesEditor.text = route.variables ?? "";
    variablesFold.open ||= Boolean(route.variables);
    await run();
  }

  return { element, show };
}
