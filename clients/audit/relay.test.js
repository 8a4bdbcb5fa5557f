// Follows the Relay section of docs/frontends.md.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Project } from "./harness.js";
import { relayPlugin, typeCheck, visit } from "./page.js";

const project = await Project.start();
after(() => project.stop());

test("the example compiles", async () => {
  await project.follow("Relay");
  await typeCheck(project);
});

test("the page scrolls both ways, opens a detail and shows an edit in both", () => visit(project, [relayPlugin]));

test("a misspelt column does not compile", async () => {
  await project.change("src/main.tsx", "{ id caption image", "{ id captoin image");
  await assert.rejects(project.run("relay-compiler"), /`Picture` has no field `captoin`/);
});
