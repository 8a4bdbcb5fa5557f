import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { cells, database, decoded, eventually, expectColumn, expectText, pageTest, playsPast, serve } from "./harness.js";

const fixtures = ["png_binary", "png_v2", "png_legacy", "blobs_nested", "blobs_v2", "blobs_external", "markup"].map(
  (name) => `tables/${name}`,
);
const base = await serve(database(...fixtures));
const demo = await serve(database("demo/videos", "demo/pictures", "demo/sounds"));
const withPosters = await serve(database("demo/videos"), "--ffmpeg=ffmpeg");
const brief = await serve(database("demo/videos", "demo/pictures"), "--url-lifetime=60s");

for (const table of ["png_binary", "png_v2", "png_legacy"]) {
  pageTest(`${table}: a picture decodes, and null is told from empty`, { base }, async ({ page, visit }) => {
    await visit({ table });
    const images = await cells(page, "image");
    assert.deepEqual(await decoded(images.first().locator("img")), [16, 16]);
    await expectColumn(page, "image", ["PNG208 B", "null", "empty"]);
    assert.equal(await page.locator("thead").getByText("costly").count(), 0);
  });
}

pageTest(
  "pictures decode inside structs and lists",
  { base, viewport: { width: 2200, height: 800 } },
  async ({ page, visit }) => {
    await visit({ table: "blobs_nested" });
    for (const column of ["download.image_bytes", "gallery", "frames.image", "raws"]) {
      assert.deepEqual(await decoded((await cells(page, column)).first().locator("img")), [16, 16], column);
    }
    await expectColumn(page, "gallery", ["nullempty", "null", "[]"]);
    await expectColumn(page, "download.error", ["null", "null", "HTTP 404"]);
  },
);

pageTest("one click on the overview plays a video", { base: demo }, async ({ page, visit }) => {
  await visit();
  await page.getByRole("link", { name: "Play row 0 of videos" }).click();
  await playsPast(page.locator("dialog video"), 0.3);
  await expectText(page.locator(".blob-detail").first(), /video\/mp4[^]*side file/);
});

pageTest("video and audio play in their cells", { base: demo }, async ({ page, visit }) => {
  await visit({ table: "videos" });
  await page.getByRole("button", { name: "Play video" }).nth(1).click();
  await playsPast(page.locator("video").nth(1), 0.3);
  await visit({ table: "sounds" });
  await page.getByRole("button", { name: "Play audio" }).first().click();
  await playsPast(page.locator("audio").first(), 0.3);
  assert.equal(await page.locator("dialog[open]").count(), 0);
});

pageTest(
  "a video has its poster and its length before any of it is fetched",
  { base: withPosters },
  async ({ page, visit, responses }) => {
    await visit({ table: "videos", size: "1" });
    const video = page.locator(".grid video");
    await eventually(async () => assert.match(await video.getAttribute("poster"), /\/blobs\//));
    assert.ok(!responses.some((response) => response.headers()["content-type"]?.startsWith("video/")));
    const shown = await page.locator(".duration").innerText();
    await page.getByRole("button", { name: "Play video" }).click();
    await playsPast(video, 0.2);
    assert.equal(shown, `0:0${Math.round(await video.evaluate((player) => player.duration))}`);
  },
);

pageTest("media loads only when in view, and sizes cost no payload", { base: demo }, async ({ page, visit, responses }) => {
  await visit({ table: "pictures" });
  await decoded(page.locator(".grid img").first());
  const loaded = () => responses.filter((response) => response.url().includes("/blobs/")).length;
  assert.equal(await page.locator(".grid img").last().getAttribute("src"), null);
  assert.ok(loaded() < 20, `${loaded()} of 50 pictures were fetched`);
  await expectText(page.locator("main .cost-summary"), /Read .+ to describe .+ of media[^]* 0 B of blob payloads/);
  await page.locator(".grid img").last().scrollIntoViewIfNeeded();
  await decoded(page.locator(".grid img").last());
});

pageTest(
  "a row's detail says where its blob lives, and hands it over",
  { base, permissions: ["clipboard-read", "clipboard-write"] },
  async ({ page, visit }) => {
    await visit({ table: "blobs_v2" });
    await expectText(page.getByRole("link", { name: /^PDF/ }), /PDF · \d/);
    await page.getByRole("link", { name: "Open row 4", exact: true }).click();
    await expectText(page.locator(".blob-detail"), /Packed in a shared side file\s+Position\s+byte [1-9]/);
    const fields = await page.locator(".detail-fields").innerText();
    const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");

    const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download" }).click()]);
    assert.ok(fields.includes(digest(fs.readFileSync(await download.path()))));
    await page.getByRole("button", { name: "Copy URL" }).click();
    await page.getByRole("button", { name: "Copied" }).waitFor();
    const copied = await page.evaluate(() => navigator.clipboard.readText());
    assert.ok(copied.startsWith(base), copied);
    assert.ok(fields.includes(digest(await (await page.request.get(copied)).body())));
  },
);

pageTest("a blob that may not be read spoils only its cell", { base }, async ({ page, visit }) => {
  await visit({ table: "blobs_external" });
  const blobs = await cells(page, "blob");
  await decoded(blobs.first().locator("img"));
  await expectText(blobs.nth(6).locator(".cell-error"), /picture\.png/);
});

pageTest("markup in cells and column names stays text", { base }, async ({ page, visit }) => {
  const column = "<img src=x onerror=window['injected']=1>";
  await visit({ table: "markup" });
  await expectColumn(page, column, [
    '<img src=x onerror="window.injected=1">',
    "</td><script>window.injected=1</script>",
    "javascript:window.injected=1",
  ]);
  assert.deepEqual(await decoded(page.locator(".grid img")), [40, 30]);
  for (const route of [
    { layout: "gallery" },
    { row: "1" },
    { view: "schema" },
    { view: "query" },
    { where: "<script>window.injected=1</script>" },
  ]) {
    await visit({ table: "markup", ...route });
    await page
      .locator(route.row ? "dialog" : ".outlet")
      .getByText(route.where ? /<script>/ : column)
      .filter({ visible: true })
      .first()
      .waitFor();
    assert.equal(await page.locator('img[src="x"], body script, [href^="javascript"]').count(), 0);
    assert.equal(await page.evaluate(() => window.injected), undefined);
  }
});

pageTest(
  "a blob's script does not run when its URL is opened",
  { base, tolerate: /sandbox|Content Security Policy|favicon|404/ },
  async ({ page, visit }) => {
    for (const row of ["0", "1", "2"]) {
      await visit({ table: "markup", row });
      const url = await page.getByRole("link", { name: "Open", exact: true }).getAttribute("href");
      const response = await page.goto(url);
      assert.match(await response.text(), /window\.injected/);
      assert.equal(await page.evaluate(() => window.injected), undefined, url);
    }
  },
);

pageTest("URLs are renewed before they expire, and a player keeps its place", { base: brief }, async ({ page, visit }) => {
  await page.clock.install();
  await visit({ table: "videos", row: "0" });
  const video = page.locator("dialog video");
  const download = page.getByRole("link", { name: "Download" }).first();
  await playsPast(video, 0);
  const oldSource = await video.evaluate((player) => (player.pause(), (player.currentTime = 2), player.src));
  const oldDownload = await download.getAttribute("href");

  await eventually(async () => {
    const query = '{ table(name: "videos") { row(rowId: "0") { blob(column: "video") { ... on Media { url } } } } }';
    const { data } = await (await page.request.post(`${brief}graphql`, { data: { query } })).json();
    assert.notEqual(data.table.row.blob.url, oldSource);
  });
  await page.clock.fastForward(31_000);
  await eventually(async () => assert.notEqual(await video.getAttribute("src"), oldSource));
  await eventually(async () => assert.equal(await video.evaluate((player) => player.readyState > 1 && player.currentTime), 2));
  assert.notEqual(await download.getAttribute("href"), oldDownload);
});

pageTest(
  "a picture that failed comes back with its next URL",
  { base: brief, tolerate: /status of 403/ },
  async ({ page, visit }) => {
    await page.clock.install();
    await page.route("**/blobs/**", (route) => route.fulfill({ status: 403 }));
    await visit({ table: "pictures", size: "1" });
    await page.locator(".grid .file-link").waitFor();
    await page.unrouteAll();
    // Expiries are rounded, so the first renewals may bring the same URL.
    await eventually(async () => {
      await page.clock.fastForward(31_000);
      assert.equal(await page.locator(".grid img").count(), 1);
    });
    await decoded(page.locator(".grid img"));
  },
);
