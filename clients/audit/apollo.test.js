// Follows the Apollo section of docs/frontends.md, and tries its cache policies on both endpoints.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { ApolloClient, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { build } from "esbuild";

import { Project, eventually } from "./harness.js";
import { typeCheck, visit } from "./page.js";

const project = await Project.start();
after(() => project.stop());

test("graphql-codegen writes types for both endpoints", async () => {
  await project.follow("Apollo Client");
  const generic = `query Page($filter: Filter) { table(name: "a") { rowCount rows(filter: $filter) { nodes { rowId } } } }`;
  await project.write("generic/src/page.graphql", generic);
  await project.run("cp codegen.json generic");
  await project.change("generic/codegen.json", "schema.graphql", "http://127.0.0.1:8080/graphql");
  await project.run("cd generic && graphql-codegen");
  await project.write(
    "src/generic.ts",
    `import type { PageQuery } from "../generic/src/lanceql";
     export const read = ({ table }: PageQuery): [number?, string?] => [table?.rowCount ?? 0, table?.rows?.nodes[0].rowId];`,
  );
});

test("the example compiles, and a misspelt column in code does not", async () => {
  await project.write("src/misspelt.ts", `import type { CardFragment } from "./lanceql"; (card: CardFragment) => card.captoin;`);
  // One run of tsc shows both, since the misspelling must be its only error.
  await assert.rejects(typeCheck(project), (/** @type {Error} */ { message }) => {
    assert.equal(message.match(/error TS/g)?.length, 1, message);
    return /misspelt.ts.*Property 'captoin' does not exist/.test(message);
  });
});

test("the page scrolls both ways, opens a detail and shows an edit in both", () => visit(project));

test("a misspelt column in a query does not compile", async () => {
  await project.change("src/pictures.graphql", "caption", "captoin");
  await assert.rejects(project.run("graphql-codegen"), /Cannot query field "captoin" on type "Picture"/);
});

test("pylance adds a table whose structs all have one id", async () => {
  await project.pylance(`
rows = [{"n": n, "image": b"x" * n, "meta": {"id": 1, "a": n, "inner": {"b": n, "c": -n}}} for n in range(120)]
lance.write_dataset(pa.Table.from_pylist(rows), f"{db}/things.lance", enable_stable_row_ids=True)`);
  await eventually(() => project.ask("{ things { version } }"));
});

// The page's detail spreads the feed's fragment. These select other fields, so only the policies keep the feed whole.
const endpoints = [
  {
    path: "/graphql/typed",
    options: { dataIdFromObject: (/** @type {any} */ { nodeId }) => nodeId },
    table: "table: things",
    card: "nodeId n image { size } meta { id a inner { b } }",
    detail: "nodeId image { url } meta { id inner { c } }",
  },
  {
    path: "/graphql",
    options: {},
    table: `table(name: "things")`,
    card: `id n: value(column: "n") blob(column: "image") { ... on Media { size } }`,
    detail: `id blob(column: "image") { ... on Media { url } }`,
  },
];

for (const { path, options, table, card, detail } of endpoints) {
  for (const list of ["nodes", "edges"]) {
    test(`on ${path}, a feed of ${list} outlives a count, a page by offset and a detail`, async () => {
      await build({ entryPoints: [project.path("src/policies.ts")], outfile: project.path("policies.js") });
      const { policies } = await import(project.path("policies.js"));
      const link = new HttpLink({ uri: `http://${project.address}${path}` });
      const client = new ApolloClient({ link, cache: new InMemoryCache({ ...policies, ...options }) });
      const select = (/** @type {string} */ fields) => (list === "nodes" ? `nodes { ${fields} }` : `edges { node { ${fields} } }`);
      /** @type {(data: any) => number[]} */
      const numbers = (data) => data?.table.rows[list].map((/** @type {any} */ item) => (item.node ?? item).n);
      /** @type {(rows: string) => Promise<any>} */
      const ask = async (rows) => (await client.query({ query: gql(`{ ${table} { ${rows} } }`) })).data;

      assert.equal((await ask("rows { totalCount }")).table.rows.totalCount, 120);
      const query = gql(`query ($after: String) {
        ${table} { rows(first: 2, after: $after) @connection(key: "feed") { pageInfo { endCursor } ${select(card)} } }
      }`);
      const feed = client.watchQuery({ query });
      /** @type {any} */
      const first = await feed.reobserve();
      await feed.fetchMore({ variables: { after: first.data.table.rows.pageInfo.endCursor } });
      assert.deepEqual(numbers(client.readQuery({ query })), [0, 1, 2, 3]);

      assert.deepEqual(numbers(await ask(`rows(first: 2, offset: 100) { ${select(card)} }`)), [100, 101]);
      await ask(`rows(first: 1, offset: 3) { ${select(detail)} }`);
      assert.deepEqual(numbers(client.readQuery({ query })), [0, 1, 2, 3]);
      client.stop();
    });
  }
}
