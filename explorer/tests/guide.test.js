// Follows docs/guide.md as a reader would, running each of its code blocks, until the browser shows the pictures.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { test } from "node:test";
import { BINARY, PYTHON, browser, database, decoded, eventually } from "./harness.js";

const guide = fs.readFileSync(new URL("../../docs/guide.md", import.meta.url), "utf8");

const MAKE_PHOTOS = `
import os, PIL.Image
os.mkdir("photos")
PIL.Image.new("RGB", (1024, 512), "teal").save("photos/beach.jpg")
PIL.Image.new("RGB", (60, 80), "red").save("photos/cat.jpg")
`;

async function freePort() {
  const probe = net.createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

for (const writer of ["pylance", "LanceDB"]) {
  test(`the guide leads from a table that ${writer} wrote to pictures on a page`, async (t) => {
    const ports = { 8080: await freePort(), 8000: await freePort() };
    const blocks = [...guide.matchAll(/^```\w+\n(.*?)^```/gms)].map(([, code]) =>
      code.replace(/\b(8080|8000)\b/g, (port) => ports[port]),
    );
    assert.equal(blocks.length, 6, "the guide has a code block that this test does not run");
    const [withPylance, withLanceDB, serveTable, askForURL, html, servePage] = blocks;

    const cwd = database();
    fs.mkdirSync(path.join(cwd, "bin"));
    fs.symlinkSync(path.resolve(BINARY), path.join(cwd, "bin", "lanceql"));
    const env = {
      ...process.env,
      PATH: path.join(cwd, "bin") + path.delimiter + process.env.PATH,
      LANCEQL_LISTEN: `127.0.0.1:${ports[8080]}`,
    };
    const run = (program, code) => execFileSync(program, ["-c", code], { cwd, env, encoding: "utf8", stdio: "pipe" });
    const start = (command, port) => {
      const server = spawn("sh", ["-c", `exec ${command}`], { cwd, env, stdio: "ignore" });
      t.after(() => server.kill("SIGKILL"));
      return eventually(() => fetch(`http://127.0.0.1:${port}/`, { method: "HEAD" }));
    };

    run(PYTHON, MAKE_PHOTOS);
    run(PYTHON, writer === "pylance" ? withPylance : withPylance.replace(/.*\n$/, withLanceDB));
    await start(serveTable, ports[8080]);

    const { url } = JSON.parse(run("sh", askForURL)).data.photos.rows.nodes[0].image;
    assert.deepEqual(Buffer.from(await (await fetch(url)).arrayBuffer()), fs.readFileSync(path.join(cwd, "photos/beach.jpg")));

    fs.writeFileSync(path.join(cwd, "index.html"), html);
    await start(servePage, ports[8000]);
    const page = await (await browser()).newPage();
    await page.goto(`http://127.0.0.1:${ports[8000]}/`);
    assert.deepEqual(await decoded(page.getByAltText("beach")), [256, 128]);
    assert.deepEqual(await decoded(page.getByAltText("cat")), [60, 80]);
    await page.getByAltText("beach").click();
    await page.waitForURL(/\/blobs\//);
    assert.deepEqual(await decoded(page.locator("img")), [1024, 512]);
  });
}
