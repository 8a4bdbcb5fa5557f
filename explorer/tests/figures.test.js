import assert from "node:assert/strict";
import { cells, eventually, expectColumn, expectText, pageTest, pylance, serve, submit, written } from "./harness.js";

const folder = written("figures");
const base = await serve(folder);
const wide = { base, viewport: { width: 1900, height: 800 } };

const chart = (page, column) => page.getByRole("group", { name: `Chart of ${column}` });

async function barsIn(locator) {
  await locator.first().waitFor();
  return locator.evaluateAll((bars) => bars.map((bar) => bar.ariaLabel));
}

/** The condition that a bar's label states, and its count. */
function claimOf(column, label) {
  const [, from, under, to, count] = /^(\S+)(?: to (under )?(\S+))?: (\d+) /.exec(label);
  const literal = (text) => (column === "day" ? `date '${text}'` : text);
  const upTo = `${column} ${under ? "<" : "<="} ${literal(to ?? from)}`;
  return [`${column} >= ${literal(from)} AND ${upTo}`, Number(count)];
}

pageTest("pylance counts in each bar what its label says", wide, async ({ page, visit }) => {
  const columns = ["price", "latitude", "year", "rating", "day"];
  const claims = [];
  await visit({ table: "shop" });
  await submit(page, "Condition", "label < 2");
  await expectText(page.locator(".range"), /matching/);
  for (const column of columns) {
    const labels = await barsIn(chart(page, column).locator(".mini-bar"));
    claims.push(...labels.map((label) => claimOf(column, label)).map(([where, count]) => [`label < 2 AND ${where}`, count]));
  }
  await visit({ table: "shop", view: "schema" });
  for (const [i, column] of columns.entries()) {
    await page.getByRole("button", { name: `Histogram of ${column}` }).click();
    const labels = await barsIn(page.locator(".chart").nth(i).locator(".bar"));
    claims.push(...labels.map((label) => claimOf(column, label)));
    if (column === "year") assert.deepEqual(new Set(labels.map((label) => label.slice(4))), new Set([": 10 values"]));
  }
  const counts = pylance(folder, "shop", `result = [table.count_rows(where) for where, _ in ${JSON.stringify(claims)}]`);
  assert.ok(claims.length > 100);
  assert.deepEqual(
    claims.map(([where], i) => [where, counts[i]]),
    claims,
  );

  await expectText(page.locator(".statistics").nth(0), /Minimum\s+1001\.34\s+Maximum\s+1999\.85\s+Mean\s+≈?1500\.59/);
  await expectText(page.locator(".statistics").nth(1), /Minimum\s+37\.7712\s+Maximum\s+37\.7749/);
  await expectText(page.locator(".statistics").nth(2), /Minimum\s+1990\s+Maximum\s+2023\s+Mean\s+2006\.5\s/);
});

pageTest("a click on a bar filters to its rows, and its chip takes that back", wide, async ({ page, visit }) => {
  await visit({ table: "shop" });
  const chips = page.locator(".chip-text");
  for (const [column, name, chip] of [
    ["seen", /^dog:/, "seen has dog"],
    ["price", /^1100 to under 1150:/, "1100 ≤ price < 1150"],
    ["label", /^cat:/, "label = cat"],
    ["note", /^10 B:/, "size of note = 10 B"],
  ]) {
    const bar = chart(page, column).getByRole("link", { name });
    const [, count] = /: (\d+) /.exec(await bar.getAttribute("aria-label"));
    await bar.click();
    await expectText(chips.last(), new RegExp(`^${chip}$`));
    await eventually(async () => assert.equal(await page.locator(".results").getAttribute("aria-busy"), null));
    await expectText(page.locator(".range"), new RegExp(` of ${count} matching row`));
  }
  for (let left = 4; left > 0; left--) {
    await eventually(async () => assert.equal(await chips.count(), left));
    await page
      .getByRole("link", { name: /^Remove / })
      .first()
      .click();
  }
  await expectText(page.locator(".range"), /of 340 rows/);
  await chart(page, "rating").getByRole("link", { name: "10% null" }).click();
  await expectText(page.locator(".range"), /of 34 matching rows/);

  await visit({ table: "shop", filter: '{"column": "year", "eq: 1 }) { x } y(z: { a": 1}' });
  await expectText(page.locator(".toolbar-problem"), /filter that cannot be read/);
});

pageTest("class labels have their names, and short binary is text or hex", wide, async ({ page, visit }) => {
  await visit({ table: "shop" });
  await expectColumn(page, "label", ["cat0", "dog1"]);
  await expectText((await cells(page, "seen")).nth(3), /\[cat, dog, heron]/);
  await expectColumn(page, "note", ["0x00ff", "plain text"]);
});

pageTest("a JSON cell keeps its digits", { base }, async ({ page, visit }) => {
  for (const [route, place] of [
    [{}, ".grid"],
    [{ row: "0" }, ".detail-fields"],
    [{ view: "query" }, ".result-tree"],
  ]) {
    await visit({ table: "events", ...route });
    await expectText(page.locator(place), /id:?\s+1234567890123456789\b/);
  }
  await page.getByRole("button", { name: "JSON" }).click();
  await expectText(page.locator(".query-output"), /"id": 1234567890123456789\n/);
});
