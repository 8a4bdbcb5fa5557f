// A query as a program to paste elsewhere. Neither holds the token: both read it from the environment.

import { authorization, endpointOf } from "./api.js";

/** @typedef {{ query: string, variables?: object, api?: string }} Operation */

const needsToken = () => "Authorization" in authorization();

/** @param {string} text */
const shellQuote = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

/** @param {Operation} operation */
export function asCurl({ query, variables, api }) {
  return [
    `curl ${shellQuote(endpointOf(api).href)}`,
    "-H 'Content-Type: application/json'",
    ...(needsToken() ? ['-H "Authorization: Bearer $LANCEQL_TOKEN"'] : []),
    `--data-raw ${shellQuote(JSON.stringify({ query, variables }))}`,
  ].join(" \\\n  ");
}

/** @param {Operation} operation */
export function asPython({ query, variables, api }) {
  // A JSON string is also a Python string, and serves where a raw one cannot hold the text.
  const text = /"""|[\0\r]/.test(query) ? JSON.stringify(query) : `r"""\n${query}\n"""`;
  const body = variables
    ? `{"query": query, "variables": json.loads(${JSON.stringify(JSON.stringify(variables))})}`
    : '{"query": query}';
  const bearer = needsToken() ? ', "Authorization": "Bearer " + os.environ["LANCEQL_TOKEN"]' : "";
  return `import json
${needsToken() ? "import os\n" : ""}import urllib.request

query = ${text}

request = urllib.request.Request(
    ${JSON.stringify(endpointOf(api).href)},
    data=json.dumps(${body}).encode(),
    headers={"Content-Type": "application/json"${bearer}},
)
with urllib.request.urlopen(request) as response:
    result = json.load(response)
print(json.dumps(result, indent=2))
`;
}
