import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { database, decoded, downloadBy, eventually, expectText, pageTest, playsPast, serve, start } from "./harness.js";

const damaged = database("demo/videos", "demo/pictures", "tables/items", "tables/png_v2");
const spare = database();
const lost = [
  ["pictures", /^data.[^/]*\.lance$/],
  ["items", /^data.[^/]*\.lance$/],
  ["videos", /\.blob$/],
].flatMap(([table, pattern]) => {
  const names = fs.readdirSync(path.join(damaged, `${table}.lance`), { recursive: true }).filter((name) => pattern.test(name));
  return names.map((name, i) => [path.join(damaged, `${table}.lance`, name), path.join(spare, `${table}${i}`)]);
});
for (const [file, away] of lost) fs.renameSync(file, away);
const base = await serve(damaged, "--walk-lifetime=1ms");

const card = (page, name) => page.locator(".table-card", { has: page.getByRole("heading", { name, exact: true }) });

pageTest("a table that has lost files says so on its card, and is not the starter's", { base }, async ({ page, visit }) => {
  await visit({ view: "query" });
  await eventually(async () => assert.match(await page.getByLabel("GraphQL query").inputValue(), /"png_v2"/));
  await visit();
  for (const name of ["pictures", "items", "videos"]) await expectText(card(page, name), /file[^]*damaged/);
  await decoded(card(page, "png_v2").locator("img").first());
  for (const [file, away] of lost) fs.renameSync(away, file);
  await card(page, "items").getByRole("button", { name: "Try again" }).click();
  await card(page, "items").locator(".column-list").waitFor();
});

pageTest("new tables appear, and the finder says when none matches", { base }, async ({ page, visit }) => {
  await visit();
  await card(page, "png_v2").waitFor();
  for (let i = 0; i < 6; i++)
    fs.cpSync(path.join(damaged, "png_v2.lance"), path.join(damaged, `new${i}.lance`), { recursive: true });
  await card(page, "new5").waitFor();
  await page.getByLabel("Find a table").fill("zebra");
  await expectText(page.locator(".table-list"), /^No table's name has “zebra”/);
});

const folder = database("demo/videos", "demo/pictures");
let server = await start(folder, "--listen=127.0.0.1:0");
const restarted = { base: server.url, tolerate: /status of 403|ERR_|WebSocket/ };

/** The new server has a new signing key. */
async function restart(meanwhile) {
  await server.stop();
  await meanwhile?.();
  server = await start(folder, `--listen=${new URL(server.url).host}`);
}

pageTest("pictures come back after the server restarts", restarted, async ({ page, visit }) => {
  await visit({ table: "pictures" });
  const rows = page.locator(".grid tbody tr");
  await decoded(rows.first().locator("img"));
  await restart(async () => {
    await rows.nth(25).scrollIntoViewIfNeeded();
    await rows.nth(25).locator(".file-link").waitFor();
  });
  await decoded(rows.nth(25).locator("img"));
  await restart();
  await rows.last().scrollIntoViewIfNeeded();
  await decoded(rows.last().locator("img"));

  await visit({ table: "pictures", view: "query" });
  const results = page.locator(".result-media");
  await decoded(results.first().locator("img"));
  await restart();
  await eventually(async () => {
    await results.last().scrollIntoViewIfNeeded();
    assert.ok(
      await results
        .last()
        .locator("img")
        .evaluate((image) => image.naturalWidth > 0),
    );
  });
});

pageTest("a download and a video work after the server restarts", restarted, async ({ page, visit }) => {
  await visit({ table: "videos", row: "0" });
  const video = page.locator("dialog video");
  await playsPast(video, 0);
  await restart();
  const file = await downloadBy(page, page.getByRole("link", { name: "Download" }).first());
  assert.equal(file.name, "videos-video-0.mp4");
  assert.equal(fs.readFileSync(file.path).toString("latin1", 4, 8), "ftyp");
  await video.evaluate((player) => ((player.currentTime = 1), player.play()));
  await playsPast(video, 1.2);
});
