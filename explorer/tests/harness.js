// Starts the real server and headless Chromium. docs/testing.md lists the environment that this reads.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BINARY = process.env.LANCEQL_BIN ?? path.join(ROOT, "lanceql");
export const PYTHON = process.env.PYTHON ?? "python3";
const PATIENCE_MS = 30_000;

const cleanups = [];
after(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

/** A temporary database holding copies of tables from testdata/, such as "demo/videos". */
export function database(...tables) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "lanceql-explorer-"));
  cleanups.push(() => fs.rmSync(folder, { recursive: true }));
  for (const table of tables) {
    fs.cpSync(path.join(ROOT, "testdata", `${table}.lance`), path.join(folder, `${path.basename(table)}.lance`), {
      recursive: true,
    });
  }
  return folder;
}

export function python(...args) {
  return execFileSync(PYTHON, args, { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
}

/** A temporary database with one of the sets of tables in write_tables.py. */
export function written(set) {
  const folder = database();
  python(fileURLToPath(new URL("write_tables.py", import.meta.url)), folder, set);
  return folder;
}

/** Runs statements in which `table` is open in pylance, and gives the JSON of the `result` that they set. */
export function pylance(folder, table, statements) {
  const program = `import json, lance, sys, pyarrow as pa\nresult = None\ntable = lance.dataset(sys.argv[1])\n${statements}\nprint(json.dumps(result))`;
  return JSON.parse(python("-c", program, path.join(folder, `${table}.lance`)));
}

/** Commits a version with the official writer. */
export function deleteRows(folder, table, condition) {
  pylance(folder, table, `table.delete(${JSON.stringify(condition)})`);
}

/** Serves a folder until the file's tests end, and gives its URL. */
export const serve = async (folder, ...flags) => (await start(folder, "--listen=127.0.0.1:0", ...flags)).url;

/** Starts a server, and gives its URL and a function that stops it. */
export async function start(folder, ...flags) {
  const server = spawn(BINARY, ["serve", folder, "--log-level=error", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(server, "exit");
  const stop = () => (server.kill("SIGKILL"), exited);
  cleanups.push(stop);
  let output = "";
  for await (const chunk of server.stdout.iterator({ destroyOnReturn: false })) {
    const url = /http:\/\/127\.0\.0\.1:\d+(?=\D)/.exec((output += chunk))?.[0];
    if (url) return { url: `${url}/`, stop };
  }
  throw new Error(`the server did not start: ${output}`);
}

export function findProgram(variable, ...names) {
  const folders = process.env.PATH.split(path.delimiter);
  const candidates = names.flatMap((name) => folders.map((folder) => path.join(folder, name)));
  return (
    process.env[variable] ??
    candidates.find((candidate) => fs.existsSync(candidate)) ??
    assert.fail(`install ${names[0]}, or set ${variable}`)
  );
}

let launching;
export function browser() {
  launching ??= chromium
    .launch({
      executablePath: findProgram("CHROMIUM", "chromium", "chromium-browser", "google-chrome"),
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        // Whatever a page asks for, nothing leaves this machine.
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      ],
    })
    .then((launched) => (cleanups.push(() => launched.close()), launched));
  return launching;
}

/**
 * A test with a page of its own. It also fails on a console error, an uncaught exception, or a request
 * that is not under `base`, unless that matches `tolerate`.
 */
export function pageTest(name, { base, tolerate, skip, ...contextOptions }, body) {
  test(name, { skip }, async () => {
    const context = await (
      await browser()
    ).newContext({ viewport: { width: 1360, height: 860 }, reducedMotion: "reduce", ...contextOptions });
    context.setDefaultTimeout(PATIENCE_MS);
    const faults = [];
    const responses = [];
    context.on("console", (message) => message.type() === "error" && faults.push(`console: ${message.text()}`));
    context.on("weberror", (fault) => faults.push(`uncaught: ${fault.error().stack}`));
    context.on(
      "request",
      (request) =>
        request.url().startsWith(base) || request.url().startsWith("data:") || faults.push(`elsewhere: ${request.url()}`),
    );
    context.on("response", (response) => responses.push(response));
    const page = await context.newPage();
    const visit = (route = {}) => page.goto(`${base}#${new URLSearchParams(route)}`);
    try {
      await body({ page, visit, responses });
    } finally {
      const unexpected = faults.filter((fault) => !tolerate?.test(fault));
      await context.close();
      assert.deepEqual(unexpected, []);
    }
  });
}

/** Retries an assertion until it holds. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 40));
    }
  }
}

/** The cells of one column of the grid. */
export async function cells(page, column) {
  const header = page.locator("thead th").filter({ has: page.locator(".column-name").getByText(column, { exact: true }) });
  const index = await header.evaluate((cell) => cell.cellIndex);
  return page.locator(`.grid tbody tr > :nth-child(${index + 1})`);
}

/** Waits until a column of the grid starts with these texts. */
export function expectColumn(page, column, expected) {
  return eventually(async () => {
    const texts = await (await cells(page, column)).allTextContents();
    assert.deepEqual(texts.slice(0, expected.length), expected.map(String));
  });
}

export const expectText = (locator, pattern) => eventually(async () => assert.match(await locator.innerText(), pattern));

/** Waits until a picture has been decoded, and gives its size. */
export function decoded(image) {
  return eventually(() =>
    image.evaluate(async (element) => {
      await element.decode();
      return [element.naturalWidth, element.naturalHeight];
    }),
  );
}

/** Waits until a player is playing, and has moved beyond a time. */
export function playsPast(player, seconds) {
  return eventually(async () => {
    const state = await player.evaluate(({ currentTime, paused, ended, seeking }) => ({
      currentTime,
      moving: (!paused || ended) && !seeking,
    }));
    assert.ok(state.moving && state.currentTime > seconds, JSON.stringify(state));
  });
}

export async function submit(page, label, text) {
  const box = page.getByLabel(label, { exact: true });
  await box.fill(text);
  await box.press("Enter");
}

/** The page asks for the latest version right after it has subscribed. */
export const subscription = (page) => page.waitForResponse((response) => response.request().postData()?.includes("query Latest"));

/** Clicks something that starts a download, and gives the file. */
export async function downloadBy(page, control) {
  const [download] = await Promise.all([page.waitForEvent("download"), control.click()]);
  return { name: download.suggestedFilename(), path: await download.path() };
}
