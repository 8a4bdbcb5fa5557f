"""What every part of a Table shares: the version that it reads, and how to ask about it."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, SupportsIndex

import urllib3

from lanceql._values import integer

Filter = Mapping[str, Any]
Keys = Iterable[SupportsIndex | str]

# The GraphQL type of every variable that a table sends, by name.
_VARIABLES = {
    **dict.fromkeys(("name", "column", "text", "tag", "branch", "where", "after"), "String"),
    **dict.fromkeys(("version", "limit", "before", "minCount"), "Long"),
    **dict.fromkeys(("rowIds", "addresses"), "[UInt64!]"),
    "offsets": "[Long!]",
    "asOf": "DateTime",
    **dict.fromkeys(("columns", "groupBy"), "[String!]"),
    "filter": "Filter",
    "orderBy": "[Order!]",
    "blobs": "BlobExport",
    **dict.fromkeys(("first", "expires", "probes", "refine", "seed", "bins"), "Int"),
    **dict.fromkeys(("approximate", "prefix", "useIndex"), "Boolean"),
    "vector": "[Float!]",
    "likeRowId": "UInt64",
    "metric": "Metric",
}


class _Connection(Protocol):
    """What a table needs of its `Client`."""

    timeout: float

    def query(self, query: str, variables: Mapping[str, Any] | None = None) -> dict[str, Any]: ...

    def _mutate(self, mutation: str, stream: Iterable[Any] | None = None, /, **arguments: Any) -> Any: ...

    def _post(self, route: str, body: Mapping[str, Any]) -> AbstractContextManager[urllib3.BaseHTTPResponse]: ...


@dataclass(frozen=True)
class Column:
    """`type` is the Arrow type as text. `kind` is SCALAR, VECTOR, BINARY, BLOB, STRUCT, LIST or MAP."""

    name: str
    type: str
    kind: str
    nullable: bool


def _document(selection: str, variables: Mapping[str, Any], at: Iterable[str], beside: str = "") -> str:
    # A value that is given may be declared non-null, and then fits arguments of both kinds.
    types = {name: _VARIABLES[name] + ("" if value is None else "!") for name, value in variables.items()}
    declared = ", ".join(f"${name}: {type_}" for name, type_ in types.items())
    return f"query({declared}) {{ table({', '.join(f'{key}: ${key}' for key in at)}) {{ {selection} }} {beside} }}"


def names(columns: Iterable[str] | None) -> list[str] | None:
    return None if columns is None else [columns] if isinstance(columns, str) else list(columns)


def given(**arguments: Any) -> dict[str, Any]:
    """Leaves out the arguments that are None, which an older server may not know."""
    return {name: value for name, value in arguments.items() if value is not None}


def one_kind_of_key(**kinds: Keys | None) -> tuple[str, list[int]]:
    """The one argument that is set, by its name in the API, and its keys."""
    chosen = given(**kinds)
    if len(chosen) != 1 or any(isinstance(keys, str) for keys in chosen.values()):
        raise ValueError(f"give a list for exactly one of {', '.join(kinds)}")
    ((kind, keys),) = chosen.items()
    return kind.replace("row_ids", "rowIds"), [integer(key) for key in keys]


class _Version:
    def __init__(self, client: _Connection, at: Mapping[str, Any]) -> None:
        selection = "name branch version rowCount columns { name type kind nullable } blobColumns { path }"
        found = client.query(_document(selection, at, at, "server { inlineMaxBytes maxPageSize maxTakeKeys }"), at)
        self._client, self._server = client, found["server"]
        self.name: str = found["table"]["name"]
        self.branch: str | None = found["table"]["branch"]
        self.version: int = found["table"]["version"]
        self.row_count: int = found["table"]["rowCount"]
        self.columns = [Column(**column) for column in found["table"]["columns"]]
        self._blob_paths = [column["path"] for column in found["table"]["blobColumns"]]

    def _ask(self, selection: str, **variables: Any) -> Any:
        """The value of the one field of this table that the selection names."""
        at = {"name": self.name, "branch": self.branch, "version": self.version}
        (value,) = self._client.query(_document(selection, at | variables, at), at | variables)["table"].values()
        return value

    def count_rows(self, where: str | None = None, *, filter: Filter | None = None) -> int:
        if where is None and filter is None:
            return self.row_count
        selection = "rows(first: 0, where: $where, filter: $filter) { totalCount }"
        return int(self._ask(selection, where=where, filter=filter)["totalCount"])
