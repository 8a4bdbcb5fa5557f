"""GraphQL requests, and how their replies become answers that can be compared."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
from answers import column_digests, digest
from inputs import PAGE_ROWS
from processes import Server
from tables import SCALARS

VALUES = f"values(columns: {json.dumps(SCALARS)})"
MATCHES = '{ nodes { score row { values(columns: ["id"]) } } }'


@dataclass(frozen=True)
class Query:
    """A GraphQL request. Its variables are $table, $input and any that follow in `input_type`."""

    input_type: str
    selection: str
    # Brings the reply's `table` to the form in which all contestants' answers are compared.
    answer: Callable[[Server, Any], Any]

    def request(self, table: str, given: Any) -> tuple[str, dict[str, Any]]:
        """The path, and the body to post there."""
        text = f"query($table: String!, $input: {self.input_type}) {{ table(name: $table) {{ {self.selection} }} }}"
        variables = {"table": table} | (given if isinstance(given, dict) else {"input": given})
        return "/graphql", {"query": text, "variables": variables}


class TypedQuery(Query):
    """A request to the typed API, where the table is a field and not a variable."""

    def request(self, table: str, given: Any) -> tuple[str, dict[str, Any]]:
        text = f"query($input: {self.input_type}) {{ table: {table} {{ {self.selection} }} }}"
        return "/graphql/typed", {"query": text, "variables": {"input": given}}


def path_of(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="").geturl()


def inline_answer(_: Server, table: Any) -> Any:
    rows = table["take"]
    payloads = [base64.b64decode(row["blob"]["base64"]) for row in rows]
    return [[row["values"] for row in rows], [digest(payload) for payload in payloads]]


def page_answer(server: Server, table: Any) -> Any:
    """The servers' URLs differ, so what the first and last of them serve is compared."""
    rows = table["rows"]["nodes"]
    urls = [row["blob"]["url"] for row in rows if row["blob"]]
    served = [digest(server.fetch(path_of(urls[i]), {})) for i in (0, -1)]
    return [[[row["values"], row["blob"] and row["blob"]["size"]] for row in rows], served]


def typed_page_answer(server: Server, table: Any) -> Any:
    rows = [{"values": {c: row[c] for c in SCALARS}, "blob": row["thumbnail"]} for row in table["rows"]["nodes"]]
    return page_answer(server, {"rows": {"nodes": rows}})


def export_answer(server: Server, table: Any) -> Any:
    with server.open(path_of(table["exportUrl"]), {}) as response:
        return column_digests(pa.ipc.open_stream(response))


def matches(_: Server, table: Any) -> Any:
    (connection,) = table.values()
    return [[match["row"]["values"]["id"], float(match["score"])] for match in connection["nodes"]]


def groups_answer(_: Server, table: Any) -> Any:
    found = table["aggregate"]
    return [found["groupCount"], [[*group.pop("key"), *group.values()] for group in found["groups"]]]


ONE_ROW = Query("[Long!]!", f"take(offsets: $input) {{ {VALUES} }}", lambda _, table: table["take"])
SEGMENT_URLS = Query(
    "[Long!]!",
    'take(offsets: $input) { blob(column: "video") { ... on Media { url } } }',
    lambda _, table: [path_of(row["blob"]["url"]) for row in table["take"]],
)
PAGE = Query(
    "Long",
    f"rows(first: {PAGE_ROWS}, offset: $input) {{ nodes {{ {VALUES} "
    'blob(column: "thumbnail") { ... on Media { size url } } } }',
    page_answer,
)
COUNT = Query("String", "rows(where: $input) { totalCount }", lambda _, table: table["rows"]["totalCount"])
