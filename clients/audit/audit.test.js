// Checks the binary at $LANCEQL_BIN with the tools that frontend developers use, and runs docs/clients.md.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdir, mkdtemp, readFile, readdir, rename, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";

import { auditServer } from "graphql-http";
import { createClient } from "graphql-sse";

const run = promisify(execFile);
const here = import.meta.dirname;
const guide = await readFile(join(here, "../../docs/clients.md"), "utf8");
// Under node_modules, so that the examples find their packages.
const scratch = await mkdtemp(join(here, "node_modules", ".scratch-"));
const database = join(scratch, "demo");
const address = await freeAddress();
const url = `http://${address}/graphql`;
/** @type {import("node:child_process").ChildProcess} */
let server;

async function freeAddress() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (probe.address());
  await once(probe.close(), "close");
  return `127.0.0.1:${port}`;
}

/**
 * The code under one of the guide's headings, aimed at our server.
 * @param {string} heading
 */
function example(heading) {
  const code = guide.split(`\n### ${heading}\n`)[1]?.match(/```\w+\n(.*?)```/s)?.[1];
  assert.ok(code, `docs/clients.md has no example under "${heading}"`);
  return code.replaceAll("127.0.0.1:8080", address);
}

/**
 * Runs an example, and returns the lines that it prints.
 * @param {string} heading
 */
async function linesOf(heading) {
  const prelude = `import { WebSocket } from "ws"; globalThis.WebSocket ??= WebSocket;`; // Node 20 has none
  const options = { cwd: here, timeout: 30_000 };
  const { stdout } = await run(process.execPath, ["--input-type=module", "--eval", prelude + example(heading)], options);
  return stdout.trim().split("\n");
}

/** @param {string} line ends in a URL */
async function typeAt(line) {
  const response = await fetch(line.slice(line.lastIndexOf(" ") + 1), { method: "HEAD" });
  assert.equal(response.status, 200);
  return response.headers.get("content-type") ?? "";
}

/**
 * Withdraws and restores the newest manifest of pictures, as if a writer committed it, until heard settles.
 * @template T
 * @param {Promise<T>} heard
 */
async function whileCommitting(heard) {
  const versions = join(database, "pictures.lance", "_versions");
  await rm(join(versions, "latest_version_hint.json"), { force: true });
  const newest = join(versions, (await readdir(versions)).sort()[0]);
  const settled = Promise.allSettled([heard]).then(() => true);
  do {
    await rename(newest, join(scratch, "manifest"));
    await setTimeout(600);
    await rename(join(scratch, "manifest"), newest);
  } while (!(await Promise.race([settled, setTimeout(600, false)])));
  return heard;
}

before(async () => {
  assert.ok(process.env.LANCEQL_BIN, "set LANCEQL_BIN to a built lanceql");
  await cp(join(here, "../../testdata/demo"), database, { recursive: true });
  server = spawn(process.env.LANCEQL_BIN, ["serve", database, "--listen", address], { stdio: "ignore" });
  for (let tries = 0; !(await fetch(`http://${address}/healthz`).catch(() => null))?.ok; tries++) {
    assert.ok(tries < 200, "the server did not start");
    await setTimeout(100);
  }
});

after(async () => {
  server?.kill();
  await rm(scratch, { recursive: true });
});

test("every audit of graphql-http passes", async () => {
  const results = await auditServer({ url });
  assert.ok(results.some(({ name }) => name.startsWith("MUST")));
  assert.deepEqual(
    results.flatMap((result) => (result.status === "ok" ? [] : [`${result.name}: ${result.reason}`])),
    [],
  );
});

test("graphql-codegen writes TypeScript that compiles", async () => {
  await mkdir(join(scratch, "src"));
  await writeFile(join(scratch, "codegen.json"), example("TypeScript"));
  await writeFile(join(scratch, "src/page.graphql"), `query Page { table(name: "a") { rowCount rows { nodes { rowId } } } }`);
  await writeFile(
    join(scratch, "src/use.ts"),
    `import type { PageQuery } from "./lanceql";
     export const read = ({ table }: PageQuery): [number?, string?] => [table?.rowCount ?? 0, table?.rows?.nodes[0].rowId];`,
  );
  await run(join(here, "node_modules/.bin/graphql-codegen"), ["--config", "codegen.json"], { cwd: scratch });
  const compilerOptions = { strict: true, noEmit: true, skipLibCheck: true, types: [], lib: ["es2020"] };
  await writeFile(join(scratch, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["src/use.ts"] }));
  await run(join(here, "node_modules/.bin/tsc"), [], { cwd: scratch }).catch(({ stdout }) => assert.fail(stdout));
});

test("the fetch example gives thumbnails", async () => {
  const lines = await linesOf("fetch");
  assert.equal(lines.length, 12);
  assert.match(await typeAt(lines[0]), /^image\//);
});

test("the Apollo example joins two pages of videos", async () => {
  const lines = await linesOf("Apollo Client");
  assert.equal(new Set(lines).size, 6);
  assert.equal(await typeAt(lines[5]), "video/mp4");
});

test("the graphql-ws example hears of a commit", async () => {
  assert.match((await whileCommitting(linesOf("Subscriptions")))[0], /^version \d+$/);
});

test("graphql-sse hears of a commit", { timeout: 30_000 }, async () => {
  const events = createClient({ url }).iterate({ query: `subscription { tableChanged(name: "pictures") { name } }` });
  const { value } = await whileCommitting(events.next());
  await events.return?.();
  assert.deepEqual(value.data, { tableChanged: { name: "pictures" } });
});
