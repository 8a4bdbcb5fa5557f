/** @import { ApiError, Reply, Report, Table, View } from "../lib/types.js" */
import { codeBlock } from "../components/code.js";
import { badge, button, copyButton } from "../components/controls.js";
import { createEditor } from "../components/editor.js";
import { mediaBytesIn, resultTree } from "../components/result.js";
import { emptyState, errorState, loadingState, notice } from "../components/states.js";
import { request, RequestError } from "../lib/api.js";
import { fill, h, keepingFocus, Latest } from "../lib/dom.js";
import { draftFor, keepDraft } from "../lib/drafts.js";
import { plural } from "../lib/format.js";
import { atVersion, versionsIn } from "../lib/queries.js";
import { currentRoute, href, navigate, tableRoute } from "../lib/route.js";
import { asCurl, asPython } from "../lib/snippets.js";
import { starterFor, starterQuery } from "../lib/starter.js";
import { whenUrlsEnd } from "../lib/urls.js";
import { parseExactly } from "../lib/values.js";

const ERRORS_LISTED = 5;
const JSON_MAX_CHARACTERS = 1_000_000;

/** @param {string} query */
const mayWrite = (query) => /\bmutation\b/.test(query);

/**
 * @param {Table | undefined} table
 * @param {Report} report
 * @returns {View}
 */
export function createQueryView(table, report) {
  const typed = () => ({ query: editor.text, variables: variablesEditor.text.trim() });
  const onEdit = () => keepDraft(currentRoute(), typed());
  const editor = createEditor("GraphQL query", onEdit);
  const variablesEditor = createEditor("Variables", onEdit, '{ "name": "value" }');
  const variablesFold = h("details", { class: "variables" }, h("summary", {}, "Variables"), variablesEditor.element);
  const apis = h("div", { class: "segmented", role: "group", "aria-label": "API" });
  const formats = h("div", { class: "actions" });
  const output = h("div", { class: "query-output" }, loadingState());
  const runs = new Latest();
  let asJson = false;
  /** @type {string | undefined} The address that Run is about to open. */
  let submitted;

  /** @returns {object | undefined} */
  function variables() {
    try {
      return variablesEditor.text.trim() ? parseExactly(variablesEditor.text) : undefined;
    } catch (error) {
      throw new RequestError({ message: `The variables are not JSON: ${/** @type {Error} */ (error).message}` });
    }
  }

  /** Runs by way of the address bar, so that each query is a step in the history. */
  function submit() {
    const route = { ...currentRoute(), ...typed() };
    if (draftFor(currentRoute())) keepDraft(route, typed());
    if (href(route) === href(currentRoute())) return run();
    submitted = href(route);
    return navigate(route);
  }

  async function run() {
    const signal = runs.next();
    output.ariaBusy = "true";
    try {
      const reply = await request(editor.text, signal, { variables: variables(), api: currentRoute().api });
      report([reply], { bytes: mediaBytesIn(reply.data), what: "of media" });
      draw(reply, signal);
      if (!mayWrite(reply.query)) keepMediaAlive(reply, signal);
    } catch (error) {
      if (signal.aborted) return;
      showFailure(error);
    }
    output.ariaBusy = null;
  }

  /**
   * @param {Reply} reply
   * @param {AbortSignal} signal
   */
  function keepMediaAlive(reply, signal) {
    whenUrlsEnd(signal, async () => {
      const shown = JSON.stringify(reply.data) ?? "";
      const fresh = shown.includes("/blobs/") && (await request(reply.query, signal, reply).catch(() => undefined));
      if (fresh && fresh.data && JSON.stringify(fresh.data) !== shown) draw((reply = fresh), signal);
    });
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
        versionNotice(reply),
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
      versionNotice(reply),
      errors.slice(0, ERRORS_LISTED).map(errorNotice),
      unlisted,
      data && h("div", { class: "result-tree" }, resultTree(data, signal)),
    );
  }

  /**
   * Says so if the result is not of the version in the page's header.
   * @param {Reply} reply
   */
  function versionNotice({ query }) {
    const other = table && versionsIn(query, table).find((version) => version !== table.version);
    if (!table || !other) return undefined;
    const onclick = () => ((editor.text = atVersion(editor.text, table, other, table.version)), submit());
    const text = `This query reads version ${other}, and the other views show version ${table.version}.`;
    return notice("warning", "history", text, button(undefined, `Read version ${table.version}`, { onclick }));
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
      return write({ query: editor.text, variables: variables(), api: currentRoute().api });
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
        apis,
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
    /** @type {(api: string | undefined, label: string, title: string) => HTMLElement} */
    const choice = (api, label, title) =>
      button(undefined, label, {
        href: href({ ...tableRoute(route), view: "query", api }),
        title,
        "aria-current": (route.api === "typed") === (api === "typed") && "true",
        "data-focus": label,
      });
    keepingFocus(() =>
      fill(
        apis,
        choice(undefined, "Generic", "/graphql: one schema for all tables"),
        choice("typed", "Typed", "/graphql/typed: a type for each table"),
      ),
    );

    const draft = draftFor(route);
    const starter = () =>
      table ? starterFor(table, route.api, table.role ? undefined : table.version) : starterQuery(route.api, signal);
    editor.text = draft?.query ?? route.query ?? (await starter());
    variablesEditor.text = draft?.variables ?? route.variables ?? "";
    variablesFold.open ||= Boolean(variablesEditor.text);

    // A link, Back or a reload must never write to a table. Nor is text run that was left half typed.
    const isHeld = mayWrite(editor.text) || (draft && draft.query !== draft.origin);
    const wasAskedFor = submitted === href(route);
    submitted = undefined;
    if (wasAskedFor || !isHeld) return run();
    fill(formats);
    output.ariaBusy = null;
    return fill(output, emptyState("play", "This has not been run", "Press Run, or Ctrl+Enter."));
  }

  return { element, show };
}
