import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { database, deleteRows, eventually, expectColumn, expectText, pageTest, pylance, serve, subscription } from "./harness.js";

const folder = database("tables/history");
const base = await serve(folder, "--allow-writes");

/** A copy of a table, for a test that changes it. */
function copyAs(name) {
  fs.cpSync(path.join(folder, "history.lance"), path.join(folder, `${name}.lance`), { recursive: true });
  return name;
}

const tab = (page, name) => page.locator(".tabs").getByRole("link", { name });
const editorOf = (page) => page.getByLabel("GraphQL query");
const expectRowCount = (page, count) => expectText(page.locator(".result-tree"), new RegExp(`rowCount\\s+${count}\\b`));

pageTest("Versions says what each commit changed, and leads to those rows", { base }, async ({ page, visit }) => {
  const table = copyAs("changed");
  pylance(folder, table, `table.update({"name": "'renamed'"}, "id = 4")`);
  await visit({ table, view: "versions" });
  const lines = page.locator(".history-changes");
  await eventually(async () =>
    assert.deepEqual(await lines.allTextContents(), [
      "1 row updated (before)",
      "added column double",
      "1 row removed",
      "3 rows added",
      "3 rows addedadded columns id, name",
    ]),
  );
  for (const [link, column, expected] of [
    ["1 row updated", "name", ["renamed"]],
    ["before", "id", [4]],
    ["1 row removed", "id", [1]],
    ["3 rows added", "id", [3, 4, 5]],
  ]) {
    await lines.getByRole("link", { name: link }).first().click();
    await expectColumn(page, column, expected);
    await expectText(page.locator(".range"), new RegExp(`of ${expected.length} row`));
    await page.goBack();
  }
  await page.getByRole("navigation", { name: "Tags" }).getByRole("link", { name: "tried" }).click();
  await expectColumn(page, "id", [0, 1, 2, 3, 4, 5, 100, 101]);
});

pageTest("a link to a tag or a version that is not there is an error", { base }, async ({ page, visit }) => {
  for (const [route, message] of [
    [{ tag: "nope" }, /NOT_FOUND[^]*nope/],
    [{ version: "v2" }, /BAD_INPUT[^]*"v2"/],
    [{ version: "99" }, /NOT_FOUND[^]*99/],
  ]) {
    await visit({ table: "history", ...route });
    await expectText(page.getByRole("alert"), message);
  }
});

pageTest(
  "a link to the version on screen outlasts a commit",
  { base, permissions: ["clipboard-read", "clipboard-write"] },
  async ({ page, visit }) => {
    const table = copyAs("shared");
    await visit({ table, where: "id < 3" });
    await page.getByRole("button", { name: "Link to this version" }).click();
    await page.getByRole("button", { name: "Copied" }).waitFor();
    const link = await page.evaluate(() => navigator.clipboard.readText());
    deleteRows(folder, table, "id = 0");
    await page.goto(link);
    await expectText(page.locator(".notices"), /browsing version 4\. The latest is version 5/);
    await expectColumn(page, "id", [0, 2]);
  },
);

pageTest("the good versions are offered when the newest manifest is corrupt", { base }, async ({ page, visit }) => {
  const versions = path.join(folder, `${copyAs("corrupt")}.lance`, "_versions");
  fs.truncateSync(path.join(versions, fs.readdirSync(versions).sort()[0]), 10);
  await visit({ table: "corrupt" });
  await page.getByRole("link", { name: "See its versions" }).click();
  await expectText(page.locator(".history li").first(), /Version 4\s+cannot be read/);
  await page.getByRole("link", { name: /^Version 2/ }).click();
  await expectColumn(page, "id", [0, 1, 2, 3]);
  await tab(page, "Versions").click();
  await page.getByRole("link", { name: "1 row removed" }).waitFor();
});

pageTest("the Query view reads the version in the header, in both APIs", { base }, async ({ page, visit }) => {
  await visit({ table: "history", version: "1", view: "query" });
  await expectRowCount(page, 3);
  await page.getByRole("link", { name: "Typed" }).click();
  await eventually(async () => assert.match(await editorOf(page).inputValue(), /history\(version: 1\)/));
  await expectText(page.locator(".result-tree"), /^history\s+rowCount\s+3\b/);

  const table = copyAs("queried");
  const subscribed = subscription(page);
  await visit({ table });
  await expectColumn(page, "id", [0, 2]);
  await subscribed;
  await tab(page, "Query").click();
  await expectText(page.locator(".result-tree"), /rowId\s+0\b/);
  const older = page.url();
  deleteRows(folder, table, "id = 0");
  await page.getByRole("button", { name: "Show the latest" }).click();
  await expectText(page.locator(".about"), /version 5/);
  await expectText(page.locator(".result-tree"), /^(?![^]*rowId\s+0\b)[^]*rowId\s+2\b/);
  await page.goto(older);
  await expectText(page.locator(".query-output"), /This query reads version 4, and the other views show version 5/);
});

pageTest("typed text outlasts a visit to another view", { base }, async ({ page, visit }) => {
  await visit({ table: "history", view: "query" });
  await expectRowCount(page, 5);
  await editorOf(page).fill("{ half typed");
  for (const comeBack of [() => tab(page, "Query").click(), () => page.goBack()]) {
    await tab(page, "Schema").click();
    await page.locator(".schema-table").waitFor();
    await comeBack();
    await page.getByText("This has not been run").waitFor();
    assert.equal(await editorOf(page).inputValue(), "{ half typed");
  }
});

pageTest("a mutation in a link runs only when Run is pressed", { base }, async ({ page, visit }) => {
  const table = copyAs("written");
  await visit({ view: "query", query: `mutation { dropColumns(table: "${table}", columns: ["name"]) { version } }` });
  await page.getByText("This has not been run").waitFor();
  assert.equal(pylance(folder, table, "result = table.version"), 4);
  await page.getByRole("button", { name: "Run" }).click();
  await expectText(page.locator(".result-tree"), /version\s+5/);
});
