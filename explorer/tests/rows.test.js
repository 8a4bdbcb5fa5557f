import assert from "node:assert/strict";
import { cells, database, eventually, expectColumn, expectText, pageTest, serve, submit } from "./harness.js";

const base = await serve(database(...["items", "videos", "types_22", "empty", "names v1.2 #猫"].map((name) => `tables/${name}`)));

pageTest("a condition, a sort and paging change the rows, and the back button undoes each", { base }, async ({ page, visit }) => {
  await visit({ table: "items" });
  await expectColumn(page, "id", [0, 1, 2]);
  await submit(page, "Condition", "label = 'dog'");
  await expectColumn(page, "id", [1, 4, 7]);
  await expectText(page.locator(".range"), /1–50 of 90 matching rows/);
  await page.getByRole("link", { name: /^id/ }).click();
  await page.locator('[aria-sort="ascending"] > a').click();
  await expectColumn(page, "id", [298, 295]);
  await page.getByRole("link", { name: "Next page" }).click();
  await expectText(page.locator(".range"), /51–90 of 90/);

  await page.reload();
  await expectText(page.locator(".range"), /51–90 of 90/);
  assert.equal(await page.getByLabel("Condition").inputValue(), "label = 'dog'");
  await page.goBack();
  await expectColumn(page, "id", [298, 295]);
  for (let i = 0; i < 3; i++) await page.goBack();
  await expectColumn(page, "id", [0, 1, 2]);
  assert.equal(await page.getByLabel("Condition").inputValue(), "");
});

pageTest("a bad condition shows the server's error in place", { base }, async ({ page, visit }) => {
  await visit({ table: "items" });
  await submit(page, "Condition", "id > 3 AND lable = 'dog'");
  await expectText(page.locator(".toolbar-problem"), /lable[^]*label/);
  assert.equal(await page.locator(".toolbar-problem mark").innerText(), "lable");
  assert.equal(await page.getByLabel("Condition").getAttribute("aria-invalid"), "true");
  await submit(page, "Condition", "id < 0");
  await page.getByText("No rows match").waitFor();
  assert.equal(await page.locator(".toolbar-problem").innerText(), "");
});

pageTest("a search and 'more like this' change the rows", { base }, async ({ page, visit }) => {
  await visit({ table: "videos" });
  await submit(page, "Search text", "fox");
  await eventually(async () => assert.deepEqual((await (await cells(page, "id")).allTextContents()).sort(), ["0", "2"]));
  await visit({ table: "videos", size: "2" });
  await expectColumn(page, "id", [0, 1]);
  await page.getByRole("link", { name: "More like this" }).first().click();
  await expectColumn(page, "Distance", [1, 4]);
  await page.getByRole("link", { name: "Next page" }).click();
  await expectColumn(page, "id", [3, 4]);
  await page.getByRole("link", { name: "Previous page" }).click();
  await expectColumn(page, "id", [1, 2]);
});

pageTest("a slow reply never overwrites a newer one", { base }, async ({ page, visit }) => {
  // Replies for "id >= 100" are held after they have arrived, where aborting the request no longer stops them.
  await page.addInitScript(() => {
    const realFetch = window.fetch;
    window.fetch = async (url, options) => {
      const response = await realFetch(url, options);
      if (!options.body?.includes("id >= 100")) return response;
      const body = await response.text();
      return { status: 200, text: () => new Promise((resolve) => (window.release = () => resolve(body))) };
    };
  });
  await visit({ table: "items" });
  await submit(page, "Condition", "id >= 100");
  await eventually(async () => assert.ok(await page.evaluate(() => "release" in window)));
  await submit(page, "Condition", "id >= 280");
  await expectColumn(page, "id", [280]);
  await page.evaluate(() => (window.release(), new Promise(requestAnimationFrame)));
  assert.equal(await (await cells(page, "id")).first().innerText(), "280");
});

pageTest(
  "nested values unfold, vectors are sparklines, and null is told from empty",
  { base, viewport: { width: 1900, height: 800 } },
  async ({ page, visit }) => {
    await visit({ table: "items" });
    const size = (await cells(page, "size")).first();
    await size.locator("summary").click();
    await expectText(size.locator(".tree-entries"), /width\s+100\s+height\s+400/);
    await (await cells(page, "vector")).first().getByRole("img", { name: "8 components" }).waitFor();
    await expectColumn(page, "tags", ["[]"]);

    await visit([
      ["table", "types_22"],
      ["only", "string"],
      ["only", "uint64"],
    ]);
    await eventually(async () => assert.equal(await page.locator("thead .column-name").count(), 2));
    const strings = await (await cells(page, "string")).allTextContents();
    assert.deepEqual([strings[1], strings[4]], ["null", '""']);
    assert.ok((await (await cells(page, "uint64")).allTextContents()).includes("18446744073709551615"));
  },
);

pageTest("every type, odd names and an empty table are shown without an error", { base }, async ({ page, visit }) => {
  await visit({ table: "types_22", row: "2" });
  await page.locator(".detail-fields").waitFor();
  await expectColumn(page, "id", [0, 1]);
  assert.equal(await page.locator(".notice, .cell-error").count(), 0);
  await visit({ table: "names v1.2 #猫", sort: "名前" });
  await expectColumn(page, "with space", [2]);
  await visit({ table: "empty" });
  await page.getByText("This table has no rows").waitFor();
  await visit({ table: "items", page: "99" });
  await page.getByRole("link", { name: "Go to the first page" }).click();
  await expectColumn(page, "id", [0]);
});

pageTest("the keyboard reaches rows, their detail and the search", { base }, async ({ page, visit }) => {
  await visit({ table: "items" });
  await page.getByRole("link", { name: "Open row 0", exact: true }).focus();
  for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expectText(page.locator(".detail-title h2"), /^Row 1$/);
  await page.keyboard.press("ArrowRight");
  await expectText(page.locator(".detail-title h2"), /^Row 2$/);
  await page.keyboard.press("Escape");
  await eventually(async () => assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), "Open row 2"));
  await page.keyboard.press("/");
  assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), "Search text");
});

pageTest("a gallery sorts, and a shuffle can be linked to", { base }, async ({ page, visit }) => {
  await visit({ table: "items", layout: "gallery", where: "id < 30" });
  await page.getByLabel("Sort").selectOption("id");
  await page.getByRole("link", { name: "Ascending" }).click();
  await expectText(page.locator(".card-facts").first(), /^id\s+29/);

  await visit({ table: "items", where: "label = 'dog'" });
  await page.getByRole("button", { name: "Shuffle" }).click();
  await expectText(page.locator(".range"), /1–50 drawn from 90 matching rows/);
  const ids = await (await cells(page, "id")).allTextContents();
  assert.deepEqual([...new Set(await (await cells(page, "label")).allTextContents())], ["dog"]);
  await page.getByRole("button", { name: "Shuffle" }).click();
  await eventually(async () => assert.notDeepEqual(await (await cells(page, "id")).allTextContents(), ids));
  await page.goBack();
  await page.reload();
  await expectColumn(page, "id", ids);
  await page.getByRole("link", { name: "Stop shuffling" }).click();
  await expectColumn(page, "id", [1, 4, 7]);
});

pageTest(
  "at 600 pixels every control has its label",
  { base, viewport: { width: 600, height: 800 } },
  async ({ page, visit }) => {
    await visit({ table: "items" });
    await page.getByRole("button", { name: /Columns/ }).click();
    const widths = await page.locator(".menu .actions span").evaluateAll((labels) => labels.map((label) => label.offsetWidth));
    assert.ok(widths.length === 3 && Math.min(...widths) > 10, String(widths));
    await page.keyboard.press("Escape");
    await page.getByRole("button", { name: "Export" }).click();
    await page.getByRole("button", { name: "Download" }).waitFor();
  },
);
