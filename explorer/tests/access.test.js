import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { database, decoded, deleteRows, expectColumn, expectText, pageTest, serve, submit } from "./harness.js";

const folder = database("tables/empty", "tables/png_v2", "tables/items");
const base = await serve(folder);
const guarded = await serve(folder, "--token=sésame-芝麻");

// Strips a prefix, as nginx does, and passes no WebSocket.
const proxy = http.createServer((request, response) => {
  if (!request.url.startsWith("/data/lance/") || request.headers.upgrade) return response.writeHead(404).end();
  const { method, headers } = request;
  const forwarded = http.request(base + request.url.slice("/data/lance/".length), { method, headers }, (answer) =>
    answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
  );
  request.pipe(forwarded.on("error", () => response.destroy()));
});
await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
const prefixed = `http://127.0.0.1:${proxy.address().port}/data/lance/`;

pageTest(
  "the page asks for the token, until it is right",
  { base: guarded, tolerate: /status of 401/ },
  async ({ page, visit }) => {
    await visit({ table: "png_v2" });
    await submit(page, "Token", "wrong");
    await page.getByText("The server refused that token.").waitFor();
    const subscribed = page
      .waitForEvent("websocket")
      .then((socket) => socket.waitForEvent("framereceived", ({ payload }) => payload.includes("connection_ack")));
    await submit(page, "Token", "sésame-芝麻");
    await decoded(page.locator(".grid img").first());
    await subscribed;
    await page.reload();
    await decoded(page.locator(".grid img").first());
    assert.ok(!page.url().includes("sesame"));
  },
);

const SECRET = "a secret of thirty-two bytes or more";
const ruled = database("tables/items", "tables/png_v2");
fs.writeFileSync(
  path.join(ruled, "roles.yaml"),
  `roles:
    anonymous: {png_v2: {}}
    user: {items: {columns: [id, label, text], filter: {column: id, ge: {claim: from}}}}`,
);
const withRoles = await serve(ruled, `--config=${path.join(ruled, "roles.yaml")}`, `--jwt-secret=${SECRET}`);

pageTest("a role gets its own rows, and no view that it may not use", { base: withRoles }, async ({ page, visit }) => {
  const parts = [{ alg: "HS256" }, { from: 200, exp: Math.floor(Date.now() / 1000) + 3600 }];
  const unsigned = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  const replies = [];
  page.on("response", (response) => response.url().endsWith("/graphql") && replies.push(response.text().catch(() => "")));

  await visit();
  await decoded(page.locator(".table-cover img").first());
  await page.getByRole("button", { name: "Role: anonymous" }).click();
  await submit(page, "Token", `${unsigned}.${createHmac("sha256", SECRET).update(unsigned).digest("base64url")}`);
  await page.getByRole("button", { name: "Role: user" }).waitFor();
  assert.deepEqual(await page.locator(".table-name").allTextContents(), ["items"]);

  await visit({ table: "items", view: "storage" });
  await expectColumn(page, "id", [200, 201]);
  await expectText(page.locator(".about"), /100 rows\s+3 columns/);
  assert.deepEqual(await page.locator(".tabs a").allTextContents(), ["Rows", "Schema", "Query"]);

  deleteRows(ruled, "items", "id = 250");
  await expectText(page.locator(".notices"), /has changed/);
  await page.getByRole("link", { name: "Next page" }).click();
  await expectColumn(page, "id", [251, 252]);
  await page.getByRole("link", { name: "Schema" }).click();
  await page.getByRole("heading", { name: "Columns" }).waitFor();
  assert.ok(!(await Promise.all(replies)).join().includes('"errors"'));
});

pageTest("a server that cannot be reached is an error to retry", { base, tolerate: /ERR_FAILED/ }, async ({ page, visit }) => {
  await page.route("**/graphql", (route) => route.abort());
  await visit({ table: "items" });
  await expectText(page.getByRole("alert"), /cannot be reached/);
  await page.unrouteAll();
  await page.getByRole("alert").getByRole("button", { name: "Try again" }).click();
  await expectColumn(page, "id", [0, 1]);
  await expectText(page.locator(".table-link[aria-current]"), /300 rows/);
});

pageTest(
  "it works under a path prefix, and notices commits without a WebSocket",
  { base: prefixed, tolerate: /WebSocket connection/ },
  async ({ page, visit }) => {
    await visit({ table: "png_v2" });
    await decoded(page.locator(".grid img").first());
    deleteRows(folder, "png_v2", "id = 3");
    await expectText(page.locator(".notices"), /Version 2 has been committed/);
  },
);

const CDN = "https://cdn.jsdelivr.net/npm/";

for (const [failure, answer] of [
  ["refuses", (route) => route.abort()],
  ["never answers", () => {}],
]) {
  pageTest(
    `when the CDN ${failure}, the playground says so and links to the Query view`,
    { base: prefixed, tolerate: /elsewhere: https:\/\/cdn\.jsdelivr\.net|ERR_FAILED/ },
    async ({ page }) => {
      await page.route(`${CDN}**`, answer);
      await page.goto(`${prefixed}playground`, { waitUntil: "commit" });
      await page.getByText("The playground needs a CDN").waitFor();
      await page.getByRole("link", { name: "Open the Query view" }).click();
      await decoded(page.locator(".result-media img").first());
    },
  );
}

// A folder of the packages that the CDN serves, each unpacked under "name@version".
const packages = process.env.GRAPHIQL_PACKAGES;
const withPackages = {
  base: guarded,
  tolerate: /cdn\.jsdelivr\.net|ERR_FAILED|status of 401/,
  skip: !packages && "GRAPHIQL_PACKAGES is not set",
};

pageTest("GraphiQL opens with its explorer, on a query that works", withPackages, async ({ page }) => {
  await page.route(`${CDN}**`, (route) => {
    const file = path.join(packages, route.request().url().slice(CDN.length));
    // The CDN minifies the plugin's styles itself, so they are in no package.
    return fs.existsSync(file) ? route.fulfill({ path: file, headers: { "Access-Control-Allow-Origin": "*" } }) : route.abort();
  });
  await page.goto(`${guarded}playground`);
  await submit(page, "Token", "sésame-芝麻");
  await expectText(page.locator(".graphiql-query-editor"), /table\(name: "png_v2"\)/);
  await page.locator(".graphiql-explorer-root").getByText("tables", { exact: true }).waitFor();
  await page.locator(".graphiql-execute-button").click();
  await expectText(page.locator(".result-window"), /"mimeType": "image\/png"/);
  const panel = await page.locator(".graphiql-plugin").boundingBox();
  assert.ok(panel.x >= 0 && panel.width > 150, JSON.stringify(panel));

  await page.getByRole("link", { name: "Switch to the typed API" }).click();
  await expectText(page.locator(".graphiql-query-editor"), /png_v2 \{/);
  await page.locator(".graphiql-explorer-root").getByText("png_v2", { exact: true }).waitFor();
  await page.locator(".graphiql-execute-button").click();
  await expectText(page.locator(".result-window"), /"mimeType": "image\/png"/);
});
