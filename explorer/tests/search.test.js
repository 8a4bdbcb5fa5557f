import assert from "node:assert/strict";
import fs from "node:fs";
import {
  cells,
  deleteRows,
  downloadBy,
  eventually,
  expectColumn,
  expectText,
  pageTest,
  pylance,
  serve,
  submit,
  written,
} from "./harness.js";

const folder = written("searched");
const base = await serve(folder);

const expectMarks = (page, words) =>
  eventually(async () => assert.deepEqual([...new Set(await page.locator(".results mark").allTextContents())].sort(), words));

async function exported(page, ...choices) {
  await page.getByRole("button", { name: "Export" }).click();
  for (const choice of choices) await page.getByLabel(choice).check();
  return downloadBy(page, page.getByRole("button", { name: "Download" }));
}

pageTest("a search follows the typing, counts as pylance does, and marks its words", { base }, async ({ page, visit }) => {
  await visit({ table: "articles", size: "250" });
  const box = page.getByLabel("Search text");
  await box.pressSequentially("ca");
  await expectMarks(page, ["cafe", "catalog"]);
  await expectText(page.locator(".range"), /of 120 matching rows, with the last word as a prefix/);
  await box.pressSequentially("t");
  await expectMarks(page, ["catalog"]);
  await page.goBack();
  await expectText(page.locator(".range"), /of 300 rows/);
  assert.equal(await box.inputValue(), "");

  await submit(page, "Search text", "mountain");
  await expectMarks(page, ["mountain", "mountains"]);
  const count = pylance(folder, "articles", "result = table.to_table(full_text_query='mountain').num_rows");
  await expectText(page.locator(".range"), new RegExp(`of ${count} matching rows$`));
  await expectText(page.locator("main .cost-summary"), /index text_idx/);
  await submit(page, "Search text", '"new york"');
  await expectMarks(page, ["New York"]);

  await submit(page, "Search text", "enough");
  await page.getByText("No rows match").waitFor();
  await page.getByLabel("Columns searched").selectOption("all");
  await expectMarks(page, ["enough"]);
});

pageTest("text inside a struct can be searched", { base }, async ({ page, visit }) => {
  await visit({ table: "nested" });
  await submit(page, "Search text", "heron");
  await expectColumn(page, "id", [1]);
});

pageTest("'more like this' goes by the index's metric, shows its scores, and Back returns", { base }, async ({ page, visit }) => {
  await visit({ table: "articles" });
  const results = page.locator(".results");
  const place = () => results.evaluate((scroller) => [scroller.scrollLeft, scroller.scrollTop]);
  const link = page.getByRole("link", { name: "More like this" }).nth(30);
  await link.scrollIntoViewIfNeeded();
  await link.hover();
  const before = await place();
  assert.ok(
    before.every((pixels) => pixels > 300),
    String(before),
  );
  await link.click();
  const nearest = "{'column': 'vector', 'q': table.take([30])['vector'][0].as_py(), 'k': 6, 'metric': 'cosine'}";
  await expectColumn(
    page,
    "id",
    pylance(folder, "articles", `result = table.to_table(nearest=${nearest})['id'].to_pylist()[1:]`),
  );
  assert.deepEqual(await place(), [0, 0]);
  assert.equal(await page.getByLabel("Metric").inputValue(), "COSINE");
  assert.deepEqual(await page.getByLabel("Metric").locator("option").allTextContents(), ["L2", "COSINE", "DOT"]);
  await expectText((await cells(page, "Distance")).first(), /^≈0\.\d+$/);
  await page.goBack();
  await eventually(async () => assert.deepEqual(await place(), before));
});

pageTest("an export that is left as it is has the table's own columns", { base }, async ({ page, visit }) => {
  await visit({ table: "nested" });
  await expectColumn(page, "about.title", ["red fox"]);
  const file = await exported(page);
  assert.ok(
    pylance(folder, "nested", `result = pa.ipc.open_stream(${JSON.stringify(file.path)}).read_all().equals(table.to_table())`),
  );

  await visit({ table: "nested", toggle: "id", where: "id = 0" });
  await expectText(page.locator(".range"), /1 matching row/);
  const row = JSON.parse(fs.readFileSync((await exported(page, "JSON Lines", /^Links/)).path));
  assert.deepEqual(Object.keys(row), ["about"]);
  assert.deepEqual([...(await (await page.request.get(row.about.data.url)).body())], [0, 1]);
});

pageTest("a search's rows are exported in its order", { base }, async ({ page, visit }) => {
  await visit({ table: "articles", search: "mountain", only: "id", size: "250" });
  await expectText(page.locator(".range"), /of 120 matching/);
  const ids = await (await cells(page, "id")).allTextContents();
  const file = await exported(page, "CSV");
  assert.match(file.name, /^articles-v\d\.csv$/);
  assert.deepEqual(fs.readFileSync(file.path, "utf8").trim().split(/\r?\n/), ["id", ...ids]);
});

pageTest("paging a search pins its version only until the search ends", { base }, async ({ page, visit }) => {
  await visit({ table: "articles", search: "mountain" });
  await page.getByRole("link", { name: "Next page" }).click();
  await expectText(page.locator(".range"), /51–100 of 120/);
  deleteRows(folder, "articles", "id = 0");
  await page.reload();
  await expectText(page.locator(".range"), /51–100 of 120/);
  await expectText(page.locator(".about"), /300 rows/);
  await page.getByLabel("Search text").fill("");
  await expectColumn(page, "id", [0, 1]);
  await page.reload();
  await expectColumn(page, "id", [1, 2]);
});
