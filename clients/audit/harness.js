// What the tests share: servers on copies of the demo, a writer, and the examples of docs/frontends.md.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { delimiter, dirname, join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";

assert.ok(process.env.LANCEQL_BIN, "set LANCEQL_BIN to a built lanceql");
assert.ok(process.env.PYTHON, "set PYTHON to a Python with testdata/requirements.txt");
const binary = resolve(process.env.LANCEQL_BIN);
const python = process.env.PYTHON;
const here = import.meta.dirname;
const manual = await readFile(join(here, "../../docs/frontends.md"), "utf8");
const { devDependencies } = JSON.parse(await readFile(join(here, "package.json"), "utf8"));
const execute = promisify(execFile);

/**
 * Calls check until it stops throwing, and returns its result.
 * @template T
 * @param {() => T | Promise<T>} check
 * @returns {Promise<T>}
 */
export async function eventually(check) {
  for (const deadline = Date.now() + 30_000; ; await setTimeout(20)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

async function freeAddress() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (probe.address());
  await once(probe.close(), "close");
  return `127.0.0.1:${port}`;
}

/**
 * The code blocks under one of the manual's headings. A block is a file if the text before it ends in "`name`:".
 * @param {string} heading
 */
function blocksUnder(heading) {
  const section = manual.split(`\n## ${heading}\n`)[1]?.split("\n## ")[0];
  assert.ok(section, `docs/frontends.md has no heading "${heading}"`);
  return [...section.matchAll(/(?:`([\w./]+)`)?:\n\n```(\w+)\n(.*?)```/gs)].map(([, file, language, code]) => ({ file, language, code }));
}

/** A developer's folder, with a copy of the demo and the manual's server running on it. */
export class Project {
  folder = "";
  address = "";
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #server;

  /** @param {string} flags for the server, beyond the manual's */
  static async start(flags = "") {
    const project = new Project();
    // Inside this package, so that the examples find their imports, and not in node_modules, which Relay's compiler skips.
    project.folder = await mkdtemp(join(here, "scratch-"));
    project.address = await freeAddress();
    for (const name of ["demo", "demo.yaml"]) {
      await cp(join(here, "../../testdata", name), project.path("testdata", name), { recursive: true });
    }
    await project.write("package.json", `{ "type": "module" }`);
    await symlink(binary, project.path("lanceql"));
    const command = manual.match(/^lanceql serve .*/m)?.[0];
    project.#server = spawn("sh", ["-c", `exec ${command} --listen ${project.address} ${flags}`], { ...project.#options, stdio: "ignore" });
    await eventually(() => fetch(`http://${project.address}/healthz`));
    return project;
  }

  async stop() {
    this.#server?.kill();
    await rm(this.folder, { recursive: true });
  }

  get #options() {
    const PATH = [this.folder, join(here, "node_modules/.bin"), process.env.PATH].join(delimiter);
    return { cwd: this.folder, env: { ...process.env, PATH } };
  }

  /** @param {string[]} parts */
  path(...parts) {
    return join(this.folder, ...parts);
  }

  /**
   * @param {string} file
   * @param {string} text
   */
  async write(file, text) {
    await mkdir(dirname(this.path(file)), { recursive: true });
    await writeFile(this.path(file), text.replaceAll("127.0.0.1:8080", this.address));
  }

  /**
   * Replaces the first match in a file, and returns a function that undoes it.
   * @param {string} file
   * @param {string} from
   * @param {string} to
   */
  async change(file, from, to) {
    const text = await readFile(this.path(file), "utf8");
    assert.ok(text.includes(from), `${file} has no ${from}`);
    await this.write(file, text.replace(from, to));
    return () => this.write(file, text);
  }

  /**
   * Runs a shell command, and returns what it prints. If it fails, the error has all of its output.
   * @param {string} command
   */
  async run(command) {
    const options = { ...this.#options, timeout: 120_000 };
    const { stdout } = await execute("sh", ["-c", command], options).catch((error) => assert.fail(error.message + error.stdout));
    return stdout.trim();
  }

  /**
   * Writes the files under a heading of the manual, and runs its commands. What those install must be here already.
   * @param {string} heading
   */
  async follow(heading) {
    for (const { file, language, code } of blocksUnder(heading)) {
      if (file) {
        await this.write(file, code);
        continue;
      }
      assert.equal(language, "sh", `a block under "${heading}" has no file name`);
      for (const line of code.trim().split("\n")) {
        const packages = line.match(/^npm install (?:-D )?(.*)/)?.[1].split(" ");
        if (packages) packages.forEach((name) => assert.ok(name in devDependencies, `${name} is not tested`));
        else await this.run(line.replace(/^npx /, "")); // Without npx, nothing can be downloaded.
      }
    }
  }

  /**
   * @param {string} query for the typed API
   * @returns {Promise<any>}
   */
  async ask(query) {
    const response = await fetch(`http://${this.address}/graphql/typed?${new URLSearchParams({ query })}`);
    const { data, errors } = await response.json();
    assert.equal(errors, undefined);
    return data;
  }

  /** @param {string} code Python, in which `db` is the folder of the served tables */
  async pylance(code) {
    await execute(python, ["-c", `import lance, pyarrow as pa\ndb = "testdata/demo"\n${code}`], this.#options);
  }

  /**
   * Has pylance commit a picture's new caption.
   * @param {number} id
   * @param {string} caption
   */
  edit(id, caption) {
    return this.pylance(`lance.dataset(f"{db}/pictures.lance").update({"caption": "'${caption}'"}, where="id = ${id}")`);
  }
}

/**
 * The type of what a URL serves.
 * @param {string} url
 */
export async function typeAt(url) {
  const response = await fetch(url, { method: "HEAD" });
  assert.equal(response.status, 200);
  return response.headers.get("content-type") ?? "";
}
