// Follows docs/guide.md and docs/access.md as a reader would, running their code blocks, until the browser shows the pictures.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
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

/** An empty folder in which `lanceql` runs, and listens on a port. */
function workspace(t, listenPort) {
  const cwd = database();
  fs.mkdirSync(path.join(cwd, "bin"));
  fs.symlinkSync(path.resolve(BINARY), path.join(cwd, "bin", "lanceql"));
  const env = {
    ...process.env,
    PATH: path.join(cwd, "bin") + path.delimiter + process.env.PATH,
    LANCEQL_LISTEN: `127.0.0.1:${listenPort}`,
  };
  const run = (program, code) => execFileSync(program, ["-c", code], { cwd, env, encoding: "utf8", stdio: "pipe" });
  const start = (command, port) => {
    const server = spawn("sh", ["-c", `exec ${command}`], { cwd, env, stdio: "ignore" });
    t.after(() => server.kill("SIGKILL"));
    return eventually(() => fetch(`http://127.0.0.1:${port}/`, { method: "HEAD" }));
  };

  return { cwd, run, start };
}

for (const writer of ["pylance", "LanceDB"]) {
  test(`the guide leads from a table that ${writer} wrote to pictures on a page`, async (t) => {
    const ports = { 8080: await freePort(), 8000: await freePort() };
    const blocks = [...guide.matchAll(/^```\w+\n(.*?)^```/gms)].map(([, code]) =>
      code.replace(/\b(8080|8000)\b/g, (port) => ports[port]),
    );
    assert.equal(blocks.length, 6, "the guide has a code block that this test does not run");
    const [withPylance, withLanceDB, serveTable, askForURL, html, servePage] = blocks;

    const { cwd, run, start } = workspace(t, ports[8080]);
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

test("the page on access leads from a provider's settings to each user's own photos", async (t) => {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const keys = JSON.stringify({ keys: [{ ...publicKey.export({ format: "jwk" }), kid: "k", use: "sig" }] });
  const provider = http.createServer((request, response) => response.end(request.url.endsWith("jwks.json") ? keys : "<p>"));
  await once(provider.listen(0, "127.0.0.1").unref(), "listening");
  const [origin, port] = [`http://127.0.0.1:${provider.address().port}`, await freePort()];
  const tokenOf = (sub) => {
    const parts = [
      { alg: "RS256", kid: "k" },
      { sub, iss: `${origin}/`, aud: "photos", exp: Math.floor(Date.now() / 1000) + 3600 },
    ];
    const unsigned = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    return `${unsigned}.${sign("sha256", Buffer.from(unsigned), privateKey).toString("base64url")}`;
  };

  const manual = fs.readFileSync(new URL("../../docs/access.md", import.meta.url), "utf8");
  const [settings, write, rule, commands, script] = [...manual.matchAll(/^```\w+\n(.*?)^```/gms)].map(([, code]) =>
    code.replaceAll("https://login.example.com", origin).replace("8080", port),
  );
  const { cwd, run, start } = workspace(t, port);
  run(PYTHON, MAKE_PHOTOS.replace("cat.jpg", "hills.jpg"));
  run(PYTHON, write);
  fs.writeFileSync(path.join(cwd, "lanceql.yaml"), rule);
  const [tryRule, serveTable] = commands.split("\n");
  assert.deepEqual(JSON.parse(run("sh", settings + tryRule)).data.photos.rows.nodes, [{ name: "beach.jpg" }]);
  await start(`env ${settings.replaceAll("export ", "").replaceAll("\n", " ")} ${serveTable}`, port);

  for (const [user, name, size] of [
    ["user-1", "beach.jpg", [256, 128]],
    ["user-2", "hills.jpg", [60, 80]],
  ]) {
    const page = await (await browser()).newPage();
    await page.goto(origin);
    await page.evaluate(`(${script})(${JSON.stringify(tokenOf(user))})`);
    assert.equal(await page.locator("img").getAttribute("alt"), name);
    assert.deepEqual(await decoded(page.locator("img")), size);
  }
});
