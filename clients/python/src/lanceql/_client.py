"""The connection to a server, and GraphQL queries."""

import json
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import pyarrow as pa
import urllib3

from lanceql import _http, _mutations, _sources, _upload
from lanceql._errors import from_graphql
from lanceql._table import Table
from lanceql._values import to_json


@dataclass(frozen=True)
class Response:
    """A GraphQL response: the fields that resolved, the errors of those that did not, and what it cost."""

    data: dict[str, Any] | None
    errors: list[dict[str, Any]]
    cost: dict[str, int]


class Client:
    """One LanceQL server. It is safe to share among threads and forked workers, and needs no closing."""

    def __init__(self, url: str, *, token: str | None = None, timeout: float = _http.DEFAULT_TIMEOUT) -> None:
        url = url if "://" in url else f"http://{url}"
        _http.require_http(url)
        self.url = url.rstrip("/").removesuffix("/graphql")
        self.timeout = timeout
        self._headers = {"Content-Type": "application/json", "Accept": "application/json", "Accept-Encoding": "gzip"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def execute(self, query: str, variables: Mapping[str, Any] | None = None) -> Response:
        """Runs a query and returns its errors beside its data."""
        repeatable = re.search(r"\bmutation\b", query) is None
        body = json.dumps({"query": query, "variables": to_json(variables or {})}).encode()
        with _http.request(f"{self.url}/graphql", self._headers, self.timeout, body, repeatable) as response:
            answer = _http.graphql_body(response)
        return Response(answer.get("data"), answer.get("errors") or [], answer.get("extensions", {}).get("cost", {}))

    def query(self, query: str, variables: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Runs a query and returns its data, or raises Error if any part of it failed."""
        response = self.execute(query, variables)
        if response.errors:
            raise from_graphql(response.errors)
        return response.data or {}

    def _post(self, route: str, body: Mapping[str, Any]) -> AbstractContextManager[urllib3.BaseHTTPResponse]:
        """A request for a stream, which is not worth compressing."""
        headers = self._headers | {"Accept": "*/*", "Accept-Encoding": "identity"}
        return _http.request(self.url + route, headers, self.timeout, json.dumps(to_json(body)).encode())

    def _mutate(self, mutation: str, stream: Iterable[Any] | None = None, /, **arguments: Any) -> Any:
        """The value of one mutation. With a stream of Arrow data for a body, its text goes in the URL."""
        url, headers, query = f"{self.url}/graphql", self._headers, _mutations.document(mutation, arguments)
        if stream is None:
            stream = json.dumps({"query": query, "variables": arguments}).encode()
        else:
            url += "/upload?" + urlencode({"query": query, "variables": json.dumps(arguments)})
            headers = headers | {"Content-Type": "application/vnd.apache.arrow.stream"}
            if isinstance(stream, list):  # Without a length, urllib3 copies each piece into a chunk.
                headers["Content-Length"] = str(sum(map(len, stream)))
        timeout = max(self.timeout, _mutations.LEAST_TIMEOUT)
        repeatable, pauses = mutation in _mutations.REPEATABLE, list(_mutations.PAUSES_WHEN_BUSY)
        while True:
            with _http.request(url, headers, timeout, stream, repeatable) as response:
                answer = _http.graphql_body(response)
            if not answer.get("errors"):
                return answer["data"][mutation]
            error = from_graphql(answer["errors"])
            if not (repeatable and pauses and error.code == "UNAVAILABLE"):
                raise error
            time.sleep(pauses.pop(0))

    def create_table(
        self,
        name: str,
        data: Any = None,
        *,
        schema: pa.Schema | None = None,
        data_storage_version: str = "2.2",
        enable_stable_row_ids: bool = False,
    ) -> Table:
        """Creates a table, and never replaces one. The server needs --allow-writes.

        `data` is Arrow data, a data frame, a list of dicts, a dict of columns, or an iterable of record batches,
        which is streamed. With `schema` it is converted to that, so a blob may be given as bytes.
        """
        stream = _upload.stream(*_sources.for_new_table(data, schema))
        options = {"formatVersion": data_storage_version, "stableRowIds": enable_stable_row_ids}
        commit = self._mutate("createTable", stream, name=name, **options)
        return self.table(commit["table"], version=commit["version"])

    def table_names(self) -> list[str]:
        return [table["name"] for table in self.query("{ tables { name } }")["tables"]]

    def table(
        self,
        name: str,
        *,
        version: int | None = None,
        tag: str | None = None,
        as_of: datetime | None = None,
        branch: str | None = None,
    ) -> Table:
        """One version of a table: the latest, unless an argument picks another. A naive `as_of` is local time."""
        at = {"name": name, "version": version, "tag": tag, "asOf": as_of and as_of.astimezone(), "branch": branch}
        return Table(self, at)


def connect(url: str | None = None, *, token: str | None = None, timeout: float = _http.DEFAULT_TIMEOUT) -> Client:
    """A client for the server at `url`. It makes no request until it is used.

    Without a URL it takes LANCEQL_URL (by default http://127.0.0.1:8080) and LANCEQL_TOKEN from the environment.
    `timeout` is how many seconds the server may stay silent.
    """
    if url is None:
        url = os.environ.get("LANCEQL_URL") or "http://127.0.0.1:8080"
        token = token or os.environ.get("LANCEQL_TOKEN")
    return Client(url, token=token, timeout=timeout)
