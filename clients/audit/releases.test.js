// Checks that the schema which the binary at $LANCEQL_BIN serves breaks no client of a release in testdata/releases.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  buildClientSchema,
  buildSchema,
  findBreakingChanges,
  getIntrospectionQuery,
  isInputObjectType,
  isInterfaceType,
  isObjectType,
} from "graphql";

const testdata = join(import.meta.dirname, "../../testdata");
const releases = readdirSync(join(testdata, "releases"), { withFileTypes: true }).filter((entry) => entry.isDirectory());
assert.ok(releases.length > 0, "testdata/releases holds no release");
assert.ok(process.env.LANCEQL_BIN, "set LANCEQL_BIN to a built lanceql");

const query = getIntrospectionQuery({ inputValueDeprecation: true });
const answer = execFileSync(process.env.LANCEQL_BIN, ["query", join(testdata, "demo"), query], { encoding: "utf8" });
const served = buildClientSchema(JSON.parse(answer).data);

/**
 * The default of every argument and input field, as JSON, or "none". findBreakingChanges looks at none of them.
 * @param {import("graphql").GraphQLSchema} schema
 */
function defaults(schema) {
  /** @type {Map<string, string>} */
  const found = new Map();
  /** @type {(place: string, input: { defaultValue?: unknown }) => unknown} */
  const add = (place, { defaultValue }) => found.set(place, JSON.stringify(defaultValue) ?? "none");
  for (const type of Object.values(schema.getTypeMap())) {
    if (isInputObjectType(type)) {
      for (const field of Object.values(type.getFields())) add(`${type.name}.${field.name}`, field);
    } else if (isObjectType(type) || isInterfaceType(type)) {
      for (const field of Object.values(type.getFields())) {
        for (const argument of field.args) add(`${type.name}.${field.name}(${argument.name}:)`, argument);
      }
    }
  }
  return found;
}

for (const { name } of releases) {
  const released = buildSchema(readFileSync(join(testdata, "releases", name, "schema.graphqls"), "utf8"));

  test(`nothing in the schema of ${name} is removed or retyped`, () => {
    assert.deepEqual(
      findBreakingChanges(released, served).map((change) => change.description),
      [],
    );
  });

  test(`every default in the schema of ${name} is kept`, () => {
    const current = defaults(served);
    const changed = [...defaults(released)].filter(([place, value]) => current.get(place) !== value);
    assert.deepEqual(
      changed.map(([place, value]) => `${place} had the default ${value}, and now has ${current.get(place)}`),
      [],
    );
  });
}
