// Checks both endpoints with graphql-http and graphql-js, and runs the examples of docs/frontends.md that need no compiler.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";

import { buildClientSchema, buildSchema, getIntrospectionQuery, lexicographicSortSchema, printSchema, validateSchema } from "graphql";
import { auditServer } from "graphql-http";

import { Project, typeAt } from "./harness.js";

const open = await Project.start();
const guarded = await Project.start("--token your-token");
after(() => Promise.all([open.stop(), guarded.stop()]));

for (const path of ["/graphql", "/graphql/typed"]) {
  test(`every audit of graphql-http passes on ${path}`, async () => {
    const results = await auditServer({ url: `http://${open.address}${path}` });
    assert.ok(results.some(({ name }) => name.startsWith("MUST")));
    assert.deepEqual(
      results.flatMap((result) => (result.status === "ok" ? [] : [`${result.name}: ${result.reason}`])),
      [],
    );
  });
}

test("lanceql schema and introspection give the same valid schema", async () => {
  const printed = buildSchema(await open.run("lanceql schema testdata/demo --config testdata/demo.yaml"));
  const served = buildClientSchema(await open.ask(getIntrospectionQuery()));
  assert.ok(served.getType("Picture"));
  assert.deepEqual([...validateSchema(printed), ...validateSchema(served)], []);
  assert.equal(printSchema(lexicographicSortSchema(printed)), printSchema(lexicographicSortSchema(served)));
});

for (const page of ["README.md", "docs/typed.md"]) {
  test(`the query that opens ${page} gives videos and their pictures`, async () => {
    const text = await readFile(new URL(`../../${page}`, import.meta.url), "utf8");
    const { videos } = await open.ask(text.match(/```graphql\n(.*?)```/s)?.[1] ?? "");
    assert.equal(videos.rows.nodes.length, 3);
    assert.equal(videos.rows.nodes[0].pictures.nodes.length, 2);
    assert.equal(await typeAt(videos.rows.nodes[0].video.url), "video/mp4");
  });
}

test("the fetch example gives thumbnails", async () => {
  await open.follow("fetch");
  const lines = (await open.run("node thumbnails.js")).split("\n");
  assert.equal(lines.length, 12);
  for (const line of lines) assert.match(line, /planet/);
  assert.match(await typeAt(lines[0].slice(lines[0].lastIndexOf(" ") + 1)), /^image\//);
});

// Node 20 has a WebSocket only on request.
const node = "node --experimental-websocket";

test("graphql-ws and graphql-sse hear of a commit on both endpoints, with a token", async () => {
  await guarded.follow("Subscriptions");
  const files = ["websocket.js", "events.js"];
  for (const file of files) {
    await guarded.run(`cp ${file} generic-${file}`);
    await guarded.change(`generic-${file}`, "/graphql/typed", "/graphql");
    await guarded.change(`generic-${file}`, "pictures { version row(id: 0) { caption } }", `pictures: tableChanged(name: "pictures") { version name }`);
    await guarded.change(`generic-${file}`, "row.caption", "name");
  }
  let listening = true;
  const heard = Promise.allSettled(files.flatMap((file) => [file, `generic-${file}`]).map((file) => guarded.run(`${node} ${file}`)));
  heard.then(() => (listening = false));
  while (listening) await guarded.edit(0, "Edited");
  assert.deepEqual(
    (await heard).map((result) => (result.status === "fulfilled" ? result.value.replace(/^\d+/, "N") : result.reason)),
    ["N Edited", "N pictures", "N Edited", "N pictures"],
  );
});

test("neither hears anything with another token", async () => {
  await guarded.change("websocket.js", "your-token", "another");
  await guarded.change("events.js", `"Bearer your-token" },`, `"Bearer another" }, retryAttempts: 0,`);
  await guarded.change("websocket.js", "connectionParams", "retryAttempts: 0, connectionParams");
  await assert.rejects(guarded.run(`${node} websocket.js`), /CloseEvent/);
  await assert.rejects(guarded.run(`${node} events.js`), /401/);
});
