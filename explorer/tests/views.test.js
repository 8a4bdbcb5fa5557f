import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import {
  database,
  decoded,
  deleteRows,
  eventually,
  expectColumn,
  expectText,
  pageTest,
  python,
  serve,
  subscription,
} from "./harness.js";

const folder = database(
  "tables/items",
  "tables/history",
  "tables/markup",
  "tables/lifecycle_before",
  "demo/videos",
  "demo/pictures",
);
const versions = path.join(folder, "broken.lance", "_versions");
fs.mkdirSync(versions, { recursive: true });
fs.writeFileSync(path.join(versions, "1.manifest"), "This is no manifest, whatever its name says.");
// Compacting these away would copy side files, which is a finding with a caveat.
deleteRows(folder, "videos", "id >= 3");
const base = await serve(folder);

pageTest("a broken table shows its error, and the others work", { base }, async ({ page, visit }) => {
  await visit();
  await expectText(page.locator(".table-link.broken"), /broken[^]*manifest/);
  await expectText(page.locator(".table-link", { hasText: "items" }), /300 rows · format 2\.\d/);
  await page.locator(".table-link.broken").click();
  await expectText(page.getByRole("alert"), /cannot be opened\s*CORRUPT/);
  await page.locator(".table-link", { hasText: "items" }).click();
  await expectColumn(page, "id", [0, 1]);
  await visit({ table: "absent" });
  await expectText(page.getByRole("alert"), /NOT_FOUND/);
});

pageTest("the schema gives kinds and sizes, and a histogram on request", { base }, async ({ page, visit }) => {
  await visit({ table: "videos", view: "schema" });
  await expectText(page.getByRole("row", { name: /^video/ }), /blob v2[^]*\d B/);
  await expectText(page.getByRole("row", { name: /^poster/ }), /binary(?![^]*costly)/);
  await visit({ table: "items", view: "schema" });
  await page.getByRole("button", { name: "Histogram of id" }).click();
  await page.locator(".bar").first().waitFor();
  const labels = await page.locator(".bar").evaluateAll((bars) => bars.map((bar) => bar.ariaLabel));
  assert.equal(
    labels.reduce((total, label) => total + Number(/(\d+) values?$/.exec(label)[1]), 0),
    300,
  );
  await page.getByRole("button", { name: "Histogram of label" }).click();
  await expectText(page.locator(".top-values"), /cat\s+90/);
});

pageTest("storage sets the two sizes side by side, and a caveat beside its finding", { base }, async ({ page, visit }) => {
  await visit({ table: "videos", view: "storage" });
  await expectText(page.locator(".figure").first(), /manifest's figure[^]*cannot see blob side files/);
  const [tracked, onDisk] = await page
    .locator(".figure-value strong")
    .evaluateAll((figures) => figures.map((figure) => Number(figure.title.replace(/\D/g, ""))));
  const files = fs
    .readdirSync(path.join(folder, "videos.lance"), { recursive: true })
    .map((name) => [name, fs.statSync(path.join(folder, "videos.lance", name))]);
  const bytes = (pattern) =>
    files.reduce((total, [name, stat]) => total + (stat.isFile() && pattern.test(name) ? stat.size : 0), 0);
  assert.deepEqual([tracked, onDisk], [bytes(/^data.*\.lance$/), bytes(/./)]);
  await page.getByRole("img", { name: /^Fragment 0: .* of side files/ }).waitFor();

  const finding = page.locator(".finding", { has: page.locator(".caveat") }).first();
  await finding.waitFor();
  const looks = await finding
    .locator(".finding-part p")
    .evaluateAll((parts) => parts.map((part) => [part.offsetWidth, getComputedStyle(part).font, getComputedStyle(part).color]));
  assert.deepEqual(looks[1], looks[0]);
});

pageTest("a version switch changes the rows", { base }, async ({ page, visit }) => {
  await visit({ table: "history" });
  await expectColumn(page, "id", [0, 2, 3]);
  await page.getByRole("link", { name: "Versions", exact: true }).click();
  await page.getByRole("link", { name: /^Version 1.*first/ }).click();
  await expectColumn(page, "id", [0, 1, 2]);
  await expectText(page.locator(".notices"), /browsing version 1\. The latest is version 4/);
  await page.getByRole("button", { name: "Show the latest" }).click();
  await expectColumn(page, "id", [0, 2, 3]);

  await page.getByRole("link", { name: "Versions", exact: true }).click();
  await page.getByRole("link", { name: "experiment" }).click();
  await page.getByRole("link", { name: /^Version 3.*tried/ }).click();
  await expectColumn(page, "id", [0, 1, 2, 3, 4, 5, 100, 101]);
});

pageTest("a commit brings a notice, and the rows change only on request", { base }, async ({ page, visit }) => {
  const subscribed = subscription(page);
  await visit({ table: "lifecycle_before" });
  await expectColumn(page, "id", [0, 1]);
  await subscribed;
  deleteRows(folder, "lifecycle_before", "id = 0");
  await expectText(page.locator(".notices"), /Version 2 has been committed/);
  await expectColumn(page, "id", [0, 1]);
  await page.getByRole("button", { name: "Show the latest" }).click();
  await expectColumn(page, "id", [1, 2]);
  await expectText(page.locator(".table-link[aria-current]"), /5 rows/);
});

pageTest("a table that is made anew brings a notice too", { base }, async ({ page, visit }) => {
  const table = path.join(folder, "remade.lance");
  fs.cpSync(path.join(folder, "markup.lance"), table, { recursive: true });
  const subscribed = subscription(page);
  await visit({ table: "remade" });
  await subscribed;
  // A picture that was still on its way would rightly get a 410.
  await decoded(page.getByAltText("blob of row 0"));
  const replacement = path.join(database("tables/png_v2"), "png_v2.lance");
  fs.rmSync(table, { recursive: true });
  fs.renameSync(replacement, table);
  await expectText(page.locator(".notices"), /has been replaced/);
  await page.getByRole("button", { name: "Show the latest" }).click();
  await decoded(page.getByAltText("image of row 0"));
});

pageTest("every view shows its cost, and GraphQL that runs", { base }, async ({ page, visit }) => {
  await visit();
  await page.getByRole("button", { name: "GraphQL" }).click();
  for (const view of ["Rows", "Schema", "Storage", "Versions"]) {
    await visit({ table: "pictures", view: view.toLowerCase() });
    await expectText(page.locator(".query-card h2").first(), new RegExp(view));
    await expectText(page.locator("main .cost-main"), /^Read [\d.]+ \w+ to describe [\d.]+ \w+/);
    await page.getByRole("link", { name: "Edit and run" }).first().click();
    await page.locator(".result-tree").waitFor();
    assert.match(await page.getByLabel("GraphQL query").inputValue(), new RegExp(`^query ${view} `));
    assert.equal(await page.getByRole("alert").count(), 0);
  }
});

pageTest(
  "the Query view renders media, and points at an error",
  { base, tolerate: /status of 4\d\d/ },
  async ({ page, visit }) => {
    await visit({ view: "query" });
    await decoded(page.locator(".result-media img").first());
    const editor = page.getByLabel("GraphQL query");
    await editor.fill(
      '{ table(name: "videos") { row(rowId: "0") { blob(column: "video") { ... on Media { address: url } } } } }',
    );
    await editor.press("Control+Enter");
    await page.getByRole("button", { name: "Play video" }).waitFor();
    await editor.fill("{\n  tables { nmae }\n}");
    await page.getByRole("button", { name: "Run" }).click();
    await page.getByRole("button", { name: "Line 2" }).click();
    assert.equal(await editor.evaluate((area) => area.value.slice(area.selectionStart, area.selectionEnd)), "nmae");
    await page.goBack();
    await page.getByRole("button", { name: "Play video" }).waitFor();
  },
);

pageTest(
  "the copied curl and Python give the same answer",
  { base, permissions: ["clipboard-read", "clipboard-write"] },
  async ({ page, visit }) => {
    const query = `query ($name: String!) { # it's $HOME, a \\ and \`this\`
    table(name: $name) { rows(where: "name = 'html'") { nodes { string(column: "a \\"b\\" & c") } } } }`;
    await visit({ view: "query", query, variables: '{"name": "markup"}' });
    await page.locator(".result-tree").waitFor();
    for (const [label, run] of [
      ["curl", (code) => execFileSync("sh", ["-c", code], { stdio: "pipe" })],
      ["Python", (code) => python("-c", code)],
    ]) {
      await page.getByRole("button", { name: `Copy as ${label}` }).click();
      const code = await eventually(async () => {
        const copied = await page.evaluate(() => navigator.clipboard.readText());
        assert.match(copied, label === "curl" ? /^curl/ : /^import/);
        return copied;
      });
      assert.deepEqual(JSON.parse(run(code)).data.table.rows.nodes, [{ string: "</td><script>window.injected=1</script>" }]);
    }
  },
);

pageTest("the theme follows the system until one is chosen", { base, colorScheme: "dark" }, async ({ page, visit }) => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await visit();
  assert.equal(await background(), "rgb(22, 23, 30)");
  await page.getByRole("button", { name: "Switch between light and dark" }).click();
  await page.reload();
  assert.equal(await background(), "rgb(255, 255, 255)");
});

pageTest(
  "on a phone, the tables are in a menu and no view is wider than the screen",
  { base, viewport: { width: 375, height: 700 } },
  async ({ page, visit }) => {
    await visit();
    await page.getByRole("button", { name: "Tables" }).click();
    await page.locator(".table-link", { hasText: "pictures" }).click();
    await page.locator(".sidebar").waitFor({ state: "hidden" });
    for (const [route, drawn] of [
      [{ layout: "gallery" }, ".gallery"],
      [{ view: "schema" }, ".data-table"],
      [{ view: "storage" }, ".split"],
      [{ view: "versions" }, ".history"],
      [{ view: "query" }, ".result-tree"],
      [{ row: "0" }, ".detail-fields"],
    ]) {
      await visit({ table: "pictures", ...route });
      await page.locator(drawn).first().waitFor();
      const overflowing = await page
        .locator(`main, .outlet > *, dialog[open], ${drawn}`)
        .evaluateAll((all) => all.filter((e) => e.scrollWidth > 375).map((e) => e.className));
      assert.deepEqual(overflowing, [], JSON.stringify(route));
    }
  },
);
