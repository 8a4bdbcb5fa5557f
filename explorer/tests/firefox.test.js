import assert from "node:assert/strict";
import { test } from "node:test";
import { database, decoded, eventually, expectColumn, expectText, launchFirefox, playsPast, serve, submit } from "./harness.js";

const base = await serve(database("demo/pictures", "demo/videos"));

test("in Firefox a picture shows, a filter and a search apply, and a video seeks", async () => {
  const page = await (await launchFirefox()).newPage({ viewport: { width: 1360, height: 860 } });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));

  await page.goto(`${base}#table=pictures`);
  await expectColumn(page, "id", [0, 1]);
  assert.ok((await decoded(page.locator(".grid img").first()))[0] > 100);
  await page.getByRole("link", { name: /^planet: 30 rows/ }).click();
  await expectText(page.locator(".range"), /of 30 matching rows/);
  await submit(page, "Condition", "id > 1");
  await expectText(page.locator(".range"), /of 29 matching rows/);
  await page.getByLabel("Search text").pressSequentially("ringe");
  await expectText(page.locator(".results mark").first(), /^ringed$/);

  await page.locator(".table-link", { hasText: "videos" }).click();
  await page.getByRole("link", { name: "Open row 0", exact: true }).click();
  const video = page.locator("dialog video");
  await playsPast(video, 0.2);
  const late = await video.evaluate((player) => (player.pause(), (player.currentTime = player.duration - 1.5)));
  await eventually(async () => assert.ok(await video.evaluate((player) => !player.seeking && player.videoWidth > 0)));
  await video.evaluate((player) => player.play());
  await playsPast(video, late + 0.2);
  assert.deepEqual(faults, []);
});
