import assert from "node:assert/strict";
import { cells, decoded, eventually, expectColumn, expectText, pageTest, playsPast, serve, submit, written } from "./harness.js";

const base = await serve(written("large"));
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

pageTest("a chart that is not exact says so, and one that is dear waits for a click", { base }, async ({ page, visit }) => {
  await visit({ table: "million" });
  const exact = page.getByRole("group", { name: "Chart of bucket" });
  const approximate = page.getByRole("group", { name: "Chart of id" });
  await exact.getByRole("link", { name: "0 to 49: 50,000 rows" }).waitFor();
  await approximate.getByRole("link", { name: /^0 to 49999: about [\d,]+ rows/ }).waitFor();
  assert.deepEqual([await exact.locator(".approximate").count(), await approximate.locator(".approximate").count()], [0, 1]);
  await visit({ table: "million", view: "schema" });
  await page.getByRole("button", { name: "Histogram of id" }).click();
  await expectText(page.locator(".chart.approximate figcaption"), /approximate/);

  await visit({ table: "books" });
  await page.getByRole("group", { name: "Chart of text" }).getByRole("button", { name: "Chart" }).click();
  await expectText(page.getByRole("group", { name: "Chart of text" }), /distinct/);
});

pageTest("a page of long texts or lists fetches only their starts", { base }, async ({ page, visit, responses }) => {
  await visit({ table: "books" });
  const book = (await cells(page, "text")).first().locator(".value-string");
  await expectText(book, /^Book 0\. 🐋 Call me.*…$/);
  assert.match(await book.getAttribute("title"), /start of 550,008 characters/);
  await visit({ table: "clips" });
  const clip = (await cells(page, "frames")).first();
  await expectText(clip, /\+3,992/);
  assert.deepEqual(await decoded(clip.locator("img").nth(7)), [32, 24]);
  const pages = responses.filter((response) => response.request().postData()?.includes("query Rows"));
  const sizes = await Promise.all(pages.map(async (response) => (await response.body()).length));
  assert.ok(sizes.length === 2 && Math.max(...sizes) < 400_000, String(sizes));

  await visit({ table: "clips", row: "1" });
  await expectText(page.locator(".contact-sheet > h3"), /4,000 items/);
  await page.getByRole("button", { name: "3,952 more" }).click();
  await page.getByRole("button", { name: "frames[50]" }).click();
  const picture = page.getByRole("region", { name: "frames[50]" }).locator("img");
  await decoded(picture);
  const pixel = await picture.evaluate((image) => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return [...canvas.getImageData(0, 0, 1, 1).data];
  });
  assert.deepEqual(pixel, [(50 * 37) % 256, (50 * 11) % 256, 160, 255]);
  await visit({ table: "books", row: "1" });
  await page.getByRole("button", { name: "Show all 550,008 characters" }).waitFor();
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
      const texts = await page.evaluate(() => [320, 1350].map((x) => document.elementFromPoint(x, 285).closest("td").innerText));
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
