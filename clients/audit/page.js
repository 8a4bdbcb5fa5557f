// Builds a project's React page, and uses it as a visitor would. The Apollo and Relay examples must behave alike.

import assert from "node:assert/strict";

import babel from "@babel/core";
import { build } from "esbuild";
import { Window } from "happy-dom";

import { eventually, typeAt } from "./harness.js";

/** @typedef {import("./harness.js").Project} Project */

/** @type {import("esbuild").Plugin} */
export const relayPlugin = {
  name: "relay",
  setup(bundler) {
    bundler.onLoad({ filter: /main\.tsx$/ }, async ({ path }) => {
      /** @type {babel.TransformOptions} */
      const options = { plugins: [["relay", { eagerEsModules: true }]], parserOpts: { plugins: ["typescript", "jsx"] } };
      return { contents: (await babel.transformFileAsync(path, options))?.code ?? "", loader: "tsx" };
    });
  },
};

/**
 * Runs tsc, strictly, on a project's sources.
 * @param {Project} project
 */
export async function typeCheck(project) {
  const compilerOptions = { strict: true, noEmit: true, skipLibCheck: true, types: [], jsx: "react-jsx", module: "preserve", target: "es2022" };
  await project.write("tsconfig.json", JSON.stringify({ compilerOptions, include: ["src"] }));
  await project.run("tsc");
}

/**
 * Opens the page after the 24th picture, scrolls both ways, opens a detail, and refreshes it after an edit.
 * @param {Project} project
 * @param {import("esbuild").Plugin[]} plugins
 */
export async function visit(project, plugins = []) {
  const { pictures } = await project.ask(`{ pictures { rows(first: 60, orderBy: {column: id}) { edges { cursor node { id caption } } } } }`);
  /** @type {{ cursor: string, node: { id: number, caption: string } }[]} */
  const edges = pictures.rows.edges;
  const captions = edges.map(({ node }) => node.caption);

  const { outputFiles } = await build({ entryPoints: [project.path("src/main.tsx")], bundle: true, write: false, jsx: "automatic", plugins });
  const window = new Window({ url: `http://localhost:3000/?${new URLSearchParams({ after: edges[23].cursor })}` });
  const { document } = window;
  /** @type {unknown[][]} */
  const complaints = [];
  window.console.warn = window.console.error = (/** @type {unknown[]} */ ...parts) => complaints.push(parts);
  window.console.timeStamp = () => {}; // React calls it, and happy-dom's throws.

  const cards = () => [...document.querySelectorAll("img")];
  const button = (/** @type {string} */ text) => [...document.querySelectorAll("button")].find((one) => one.textContent === text);
  const press = async (/** @type {string} */ text) => (await eventually(() => button(text) ?? assert.fail(`no ${text}`))).click();
  /** @type {(from: number, to: number) => Promise<void>} */
  const shows = (from, to) => eventually(() => assert.deepEqual(cards().map((card) => card.alt), captions.slice(from, to)));
  const detail = () => document.querySelector("a");

  try {
    document.body.innerHTML = `<div id="root"></div>`;
    window.eval(outputFiles[0].text);
    await shows(24, 36);
    await press("Next");
    await shows(24, 48);
    await press("Previous");
    await shows(12, 48);
    await press("Previous");
    await shows(0, 48);
    assert.equal(button("Previous"), undefined);

    cards()[40].click();
    await eventually(() => assert.equal(detail()?.textContent, captions[40]));
    assert.match(await typeAt(detail()?.href ?? ""), /^image\//);
    assert.match(await typeAt(cards()[40].src), /^image\//);
    await shows(0, 48);

    captions[40] = "Edited by pylance";
    await project.edit(edges[40].node.id, captions[40]);
    await eventually(async () => {
      const { pictures } = await project.ask(`{ pictures { row(id: ${edges[40].node.id}) { caption } } }`);
      assert.equal(pictures.row.caption, captions[40]);
    });
    await press("Refresh");
    await eventually(() => assert.equal(detail()?.textContent, captions[40]));
    await shows(0, 48);
    await press("Next");
    await shows(0, 60);
  } finally {
    await window.happyDOM.close();
    assert.deepEqual(complaints, []);
  }
}
