// Playwright drives only a Firefox of its own making, so this test uses Puppeteer, which takes an ordinary one.

import assert from "node:assert/strict";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { database, eventually, findProgram, serve } from "./harness.js";

const base = await serve(database("demo/pictures", "demo/videos"));

test("in Firefox a picture shows, a filter and a search apply, and a video seeks", async (t) => {
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: findProgram("FIREFOX", "firefox-esr", "firefox"),
    defaultViewport: { width: 1360, height: 860 },
    // It looks up no name, so nothing leaves this machine.
    extraPrefsFirefox: { "network.dns.disabled": true, "network.trr.mode": 5 },
  });
  t.after(() => browser.close());
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  const expect = (selector, holds, ...args) =>
    eventually(async () => assert.ok(await page.$eval(selector, holds, ...args), selector));
  const expectText = (selector, text) => expect(selector, (element, text) => element.textContent.includes(text), text);

  await page.goto(`${base}#table=pictures`);
  await expect(".grid img", (image) => image.naturalWidth > 100);
  await page.locator('a[aria-label="planet: 30 rows"]').click();
  await expectText(".range", "of 30 matching rows");
  await page.type('[aria-label="Condition"]', "id > 1\n");
  await expectText(".range", "of 29 matching rows");
  await page.type('[aria-label="Search text"]', "ringe");
  await expectText(".results mark", "ringed");

  await page.locator('.table-link[title="videos"]').click();
  await expectText("h1", "videos");
  await page.locator('[aria-label="Open row 0"]').click();
  await expect("dialog video", (video) => video.currentTime > 0.2 && video.videoWidth > 0);
  await page.$eval("dialog video", (video) => (video.pause(), (video.currentTime = video.duration - 1)));
  await expect("dialog video", (video) => !video.seeking && Math.abs(video.currentTime - (video.duration - 1)) < 0.1);
  await page.$eval("dialog video", (video) => video.play());
  await expect("dialog video", (video) => video.currentTime > video.duration - 0.8);
  assert.deepEqual(faults, []);
});
