import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import {
  cells,
  database,
  decoded,
  eventually,
  expectColumn,
  expectText,
  pageTest,
  playsPast,
  python,
  serve,
  submit,
} from "./harness.js";

const folder = database();
python(fileURLToPath(new URL("write_tables.py", import.meta.url)), folder);
const base = await serve(folder);
const blobResponses = (responses) => responses.filter((response) => response.url().includes("/blobs/"));

pageTest("a video plays and seeks by range requests", { base }, async ({ page, visit, responses }) => {
  await visit({ table: "film", row: "0" });
  const video = page.locator("dialog video");
  await playsPast(video, 0.3);
  await video.evaluate((player) => (player.currentTime = 100));
  await playsPast(video, 100.3);

  const ranges = blobResponses(responses).map((response) => {
    assert.equal(response.status(), 206);
    const [, start, total] = /^bytes (\d+)-\d+\/(\d+)$/.exec(response.headers()["content-range"]);
    return start / total;
  });
  assert.ok(
    ranges.some((share) => share > 0.75 && share < 0.9),
    `ranges began at ${ranges}`,
  );
});

pageTest("a gallery of 5 MB photographs downloads only upright thumbnails", { base }, async ({ page, visit, responses }) => {
  await visit({ table: "photographs", layout: "gallery" });
  await expectText(page.locator(".card-foot").first(), /JPEG · [5-9]\.\d MiB/);
  for (let i = 0; i < 4; i++) assert.deepEqual(await decoded(page.locator(".gallery img").nth(i)), [341, 512]);
  const sizes = blobResponses(responses).map((response) => Number(response.headers()["content-length"]));
  assert.ok(sizes.length === 4 && Math.max(...sizes) < 200_000, String(sizes));

  await page.locator(".card").first().click();
  assert.deepEqual(await decoded(page.locator("dialog img")), [2000, 3000]);
  await expectText(page.locator(".blob-detail"), /2000 × 3000/);
});

pageTest("a million rows: the last page, a sort and a count", { base }, async ({ page, visit }) => {
  await visit({ table: "million" });
  await expectText(page.locator(".range"), /1–50 of 1,000,000 rows/);
  await submit(page, "Page", "99999");
  await expectColumn(page, "id", [999_950]);
  assert.ok(await page.getByRole("button", { name: "Next page" }).isDisabled());
  await submit(page, "Condition", "bucket = 7");
  await expectText(page.locator(".range"), /1–50 of 1,000 matching rows/);
  await visit({ table: "million", sort: "id", order: "desc" });
  await expectColumn(page, "id", [999_999, 999_998]);
});

pageTest("of 200 columns, only those near the view are drawn", { base }, async ({ page, visit }) => {
  await visit({ table: "wide" });
  await expectColumn(page, "c000", ["r0c0", "r1c0"]);
  await page.locator(".results").evaluate((results) => (results.scrollLeft = results.scrollWidth));
  await expectColumn(page, "c199", ["r0c199", "r1c199"]);
  await page.getByRole("link", { name: "Next page" }).click();
  await expectColumn(page, "c199", ["r50c199"]);
  for (const left of [9000, 8400, 9300, 0]) {
    await page.locator(".results").evaluate((results, x) => (results.scrollLeft = x), left);
    await eventually(async () => {
      const texts = await page.evaluate(() => [320, 1350].map((x) => document.elementFromPoint(x, 220).closest("td").innerText));
      const drawn = await page.locator("thead .column-name").allTextContents();
      const first = Number(drawn[0].slice(1));
      assert.ok(texts.every((text) => text.startsWith("r50c")) && drawn.length < 40, `${texts} among ${drawn}`);
      assert.deepEqual(
        drawn.map((name) => Number(name.slice(1))),
        drawn.map((_, i) => first + i),
      );
    });
  }

  await page.getByRole("button", { name: /Columns/ }).click();
  await page.getByRole("button", { name: "None" }).click();
  await page.getByLabel("Find a column").fill("c150");
  await page.getByRole("checkbox", { name: /c150/ }).check();
  await eventually(async () => assert.equal(await page.locator("thead .column-name").count(), 1));
  assert.equal(await (await cells(page, "c150")).first().innerText(), "r50c150");
  assert.equal(new URL(page.url()).hash, "#table=wide&page=2&only=c150");
});

pageTest("markup in a table's name stays text", { base }, async ({ page, visit }) => {
  const name = "<img src=x onerror=window.injected=1>";
  await visit();
  await page.locator(".table-card h2").getByText(name).waitFor();
  await page.locator(".sidebar").getByText(name).click();
  await expectColumn(page, "id", [0]);
  assert.equal(await page.locator("h1").innerText(), name);
  assert.equal(await page.locator('img[src="x"]').count(), 0);
  assert.equal(await page.evaluate(() => window.injected), undefined);
});
