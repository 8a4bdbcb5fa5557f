"""One version of a table: its rows as Arrow or pandas, its blobs, and searches of it."""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from operator import index
from typing import TYPE_CHECKING, Any, Literal, Protocol, SupportsIndex

import pyarrow as pa
from tqdm import tqdm

from lanceql import _arrow
from lanceql._blob import Blob
from lanceql._errors import Error
from lanceql._http import PARALLEL_REQUESTS

if TYPE_CHECKING:
    import pandas as pd

Filter = Mapping[str, Any]
Keys = Iterable[SupportsIndex | str]
Order = str | Sequence[str | tuple[str, Literal["ascending", "descending"]]]
BlobForm = Literal["urls", "bytes"]
Metric = Literal["l2", "cosine", "dot", "hamming", "auto"]

# The GraphQL type of every variable that this module sends, by name.
_VARIABLES = {
    **dict.fromkeys(("name", "column", "text", "tag", "branch", "where", "after"), "String"),
    **dict.fromkeys(("version", "limit"), "Long"),
    **dict.fromkeys(("rowIds", "addresses"), "[UInt64!]"),
    "offsets": "[Long!]",
    "asOf": "DateTime",
    "columns": "[String!]",
    "filter": "Filter",
    "orderBy": "[Order!]",
    "blobs": "BlobExport",
    **dict.fromkeys(("first", "expires", "probes", "refine"), "Int"),
    **dict.fromkeys(("approximate", "prefix", "useIndex"), "Boolean"),
    "vector": "[Float!]",
    "likeRowId": "UInt64",
    "metric": "Metric",
}
_INLINE_BYTES = 64 << 10
_KEYS_PER_READ = 500  # at _INLINE_BYTES each, half of what a server inlines in one response
_IDS_PER_EXPORT = 250  # an export's URL carries its condition, in at most 8 KiB


class _Connection(Protocol):
    """What a table needs of its `Client`."""

    timeout: float

    def query(self, query: str, variables: Mapping[str, Any] | None = None) -> dict[str, Any]: ...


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


def _names(columns: Sequence[str] | None) -> list[str] | None:
    return None if columns is None else [columns] if isinstance(columns, str) else list(columns)


def _order(order_by: Order | None) -> list[dict[str, Any]] | None:
    keys = [order_by] if isinstance(order_by, str) else order_by or []
    pairs = [(key, "ascending") if isinstance(key, str) else key for key in keys]
    if any(direction not in ("ascending", "descending") for _, direction in pairs):
        raise ValueError('order_by takes names, or pairs of a name and "ascending" or "descending"')
    return [{"column": column, "descending": direction == "descending"} for column, direction in pairs] or None


def _given(**arguments: Any) -> dict[str, Any]:
    """Leaves out the arguments that are None, which an older server may not know."""
    return {name: value for name, value in arguments.items() if value is not None}


def _integer(key: Any) -> int:
    """Refuses a float, which may have rounded a row id."""
    return int(key) if isinstance(key, str) else index(key.as_py() if isinstance(key, pa.Scalar) else key)


class Table:
    """One version of a table, which later commits do not change. `Client.table` makes one.

    Wherever they appear, `where` is a condition in Lance's SQL, and `filter` is one as data, such as
    `{"column": "label", "eq": "cat"}`. With both, both must hold.
    """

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

    def __repr__(self) -> str:
        return f"Table({self.name!r}, version={self.version}, rows={self.row_count})"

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

    def _export_url(self, columns: Sequence[str] | None, blobs: BlobForm, **rows: Any) -> str:
        chosen_rows = "where: $where, filter: $filter, orderBy: $orderBy, first: $limit"
        selection = f"exportUrl(columns: $columns, blobs: $blobs, {chosen_rows})"
        chosen = dict.fromkeys(("where", "filter", "orderBy", "limit")) | rows
        return str(self._ask(selection, columns=_names(columns), blobs=blobs.upper(), **chosen))

    def to_batches(
        self,
        columns: Sequence[str] | None = None,
        *,
        where: str | None = None,
        filter: Filter | None = None,
        order_by: Order | None = None,
        limit: int | None = None,
        blobs: BlobForm = "urls",
    ) -> Iterator[pa.RecordBatch]:
        """The rows of `to_arrow`, a batch at a time, for results larger than memory."""
        url = self._export_url(columns, blobs, where=where, filter=filter, orderBy=_order(order_by), limit=limit)
        with _arrow.open_export(url, self._client.timeout) as reader:
            yield from reader

    def to_arrow(
        self,
        columns: Sequence[str] | None = None,
        *,
        where: str | None = None,
        filter: Filter | None = None,
        order_by: Order | None = None,
        limit: int | None = None,
        blobs: BlobForm = "urls",
        progress: bool | None = None,
    ) -> pa.Table:
        """The matching rows, with `_rowid`. Each blob is a struct of its size and URL, or its bytes.

        By default the progress bar shows in a terminal or a notebook.
        """
        url = self._export_url(columns, blobs, where=where, filter=filter, orderBy=_order(order_by), limit=limit)
        shown = _arrow.someone_is_watching() if progress is None else progress
        total = self._expected_rows(where, filter, limit) if shown else None
        with (
            _arrow.open_export(url, self._client.timeout) as reader,
            tqdm(desc=self.name, total=total, unit=" rows", disable=not shown) as bar,
        ):
            batches = []
            for batch in reader:
                batches.append(batch)
                bar.update(batch.num_rows)
            bar.total = bar.n
            return pa.Table.from_batches(batches, reader.schema)

    def _expected_rows(self, where: str | None, filter: Filter | None, limit: int | None) -> int | None:
        if limit is not None:  # a count would scan what the limit is there to spare
            return min(limit, self.row_count)
        try:
            return self.count_rows(where, filter=filter)
        except Error as error:
            if error.code != "TIMEOUT":  # an export may take longer than a query
                raise
            return None

    def to_pandas(
        self,
        columns: Sequence[str] | None = None,
        *,
        where: str | None = None,
        filter: Filter | None = None,
        order_by: Order | None = None,
        limit: int | None = None,
        blobs: BlobForm = "urls",
        progress: bool | None = None,
    ) -> "pd.DataFrame":
        """The rows of `to_arrow` as a data frame, in which each blob is a Blob, or its bytes."""
        return self._frame(
            self.to_arrow(
                columns, where=where, filter=filter, order_by=order_by, limit=limit, blobs=blobs, progress=progress
            )
        )

    def _frame(self, rows: pa.Table) -> "pd.DataFrame":
        return _arrow.to_frame(rows, self._blob_paths, self._client.timeout)

    def _take(
        self, field: str, keys: tuple[Keys | None, ...], most: int | None = None, **variables: Any
    ) -> Iterator[Any]:
        """A field of each row, or None for an absent row. `keys` holds row ids, addresses and offsets."""
        kinds = zip(("rowIds", "addresses", "offsets"), keys, strict=True)
        given = {kind: values for kind, values in kinds if values is not None}
        if len(given) != 1 or any(isinstance(values, str) for values in given.values()):
            raise ValueError("give a list for exactly one of row_ids, addresses and offsets")
        ((kind, values),) = given.items()
        numbers = [_integer(key) for key in values]
        step = min(self._server["maxTakeKeys"], most or 1 << 31)
        for start in range(0, len(numbers), step):
            chunk = {kind: numbers[start : start + step]}
            for row in self._ask(f"take({kind}: ${kind}) {{ cell: {field} }}", **chunk, **variables):
                yield row and row["cell"]

    def _blob(self, cell: Mapping[str, Any] | None) -> Blob | None:
        return None if cell is None else Blob(cell["url"], cell["size"], timeout=self._client.timeout)

    def take_blobs(
        self,
        column: str,
        *,
        row_ids: Keys | None = None,
        addresses: Keys | None = None,
        offsets: Keys | None = None,
        expires_in: int | None = None,
    ) -> list[Blob | None]:
        """One Blob for each key, in the order given. A null value, or an absent or deleted row, is None.

        `expires_in` is how many seconds the URLs must last, in place of the server's default.
        """
        field = "blob(column: $column, inlineMaxBytes: 0) { ... on Media { size url(expiresInSeconds: $expires) } }"
        cells = self._take(field, (row_ids, addresses, offsets), column=column, expires=expires_in)
        return [self._blob(cell) for cell in cells]

    def take_blob_lists(
        self,
        column: str,
        *,
        row_ids: Keys | None = None,
        addresses: Keys | None = None,
        offsets: Keys | None = None,
        expires_in: int | None = None,
    ) -> list[list[Blob | None] | None]:
        """`take_blobs` for blobs under a list: each key gives all of its row's."""
        field = "blobs(column: $column, inlineMaxBytes: 0) { ... on Media { size url(expiresInSeconds: $expires) } }"
        rows = self._take(field, (row_ids, addresses, offsets), _KEYS_PER_READ, column=column, expires=expires_in)
        return [None if row is None else [self._blob(cell) for cell in row] for row in rows]

    def read_blobs(
        self, column: str, *, row_ids: Keys | None = None, addresses: Keys | None = None, offsets: Keys | None = None
    ) -> list[bytes | None]:
        """The bytes of `take_blobs`. Small values come hundreds to a request, and large ones in parallel."""
        inline = min(_INLINE_BYTES, self._server["inlineMaxBytes"])
        members = "... on Media { size url } ... on InlineMedia { base64 } ... on LegacyBlob { base64 }"
        field = f"blob(column: $column, inlineMaxBytes: {inline}) {{ {members} }}"
        payloads: list[bytes | None] = []
        large: dict[int, Blob] = {}
        for cell in self._take(field, (row_ids, addresses, offsets), _KEYS_PER_READ, column=column):
            encoded = cell and cell.get("base64")
            if encoded is None and (blob := self._blob(cell)):
                large[len(payloads)] = blob
            payloads.append(None if encoded is None else base64.b64decode(encoded))
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            for position, payload in zip(large, pool.map(Blob.read, large.values()), strict=True):
                payloads[position] = payload
        return payloads

    def nearest(
        self,
        column: str,
        vector: Iterable[float] | None = None,
        *,
        like_row_id: SupportsIndex | str | None = None,
        metric: Metric = "l2",
        columns: Sequence[str] | None = None,
        where: str | None = None,
        filter: Filter | None = None,
        limit: int = 10,
        approximate: bool = False,
        probes: int | None = None,
        refine: int | None = None,
    ) -> "pd.DataFrame":
        """The rows nearest to a vector, or to another row's, closest first, with `_distance`.

        With `approximate`, the column's index chooses the candidates: it searches at least `probes` partitions, and
        `refine` times `limit` rows are measured exactly. The metric "auto" is that of the index.
        """
        target = {
            "vector": None if vector is None else list(vector),
            "likeRowId": None if like_row_id is None else _integer(like_row_id),
        }
        arguments = {"column": column, "metric": metric.upper(), "where": where, "filter": filter, **target}
        arguments |= _given(approximate=approximate or None, probes=probes, refine=refine)
        return self._ranked(self._matches("nearest", arguments, limit), columns, "_distance")

    def search(
        self,
        text: str,
        *,
        text_columns: Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        filter: Filter | None = None,
        limit: int = 10,
        prefix: bool = False,
        use_index: bool = True,
    ) -> "pd.DataFrame":
        """The rows whose `text_columns` (by default, all text) best match some words, with their BM25 `_score`.

        Words in double quotes are a phrase. With `prefix`, the last word may be the start of a longer one.
        """
        arguments = {"text": text, "columns": _names(text_columns), "where": where, "filter": filter}
        arguments |= _given(prefix=prefix or None, useIndex=None if use_index else False)
        return self._ranked(self._matches("search", arguments, limit), columns, "_score")

    def hybrid(
        self,
        text: str,
        column: str,
        vector: Iterable[float],
        *,
        text_columns: Sequence[str] | None = None,
        metric: Metric = "auto",
        columns: Sequence[str] | None = None,
        where: str | None = None,
        filter: Filter | None = None,
        limit: int = 10,
        approximate: bool = True,
        probes: int | None = None,
        refine: int | None = None,
    ) -> "pd.DataFrame":
        """`search` and `nearest` merged by reciprocal rank, best first, with LanceDB's `_relevance_score`."""
        words = {"text": text, "columns": _names(text_columns), "where": where, "filter": filter}
        near = {"column": column, "vector": list(vector), "metric": metric.upper(), "approximate": approximate}
        arguments = words | near | _given(probes=probes, refine=refine)
        return self._ranked(self._matches("hybrid", arguments, limit), columns, "_relevance_score")

    def _matches(self, field: str, arguments: Mapping[str, Any], limit: int) -> dict[int, float]:
        """Scores by row id, best first."""
        passed = ", ".join(f"{name}: ${name}" for name in (*arguments, "first", "after"))
        selection = f"{field}({passed}) {{ nodes {{ score row {{ rowId }} }} pageInfo {{ hasNextPage endCursor }} }}"
        scores: dict[int, float] = {}
        after = None
        while True:
            first = min(limit - len(scores), self._server["maxPageSize"])
            page = self._ask(selection, **arguments, first=first, after=after)
            scores |= {int(match["row"]["rowId"]): match["score"] for match in page["nodes"]}
            if len(scores) >= limit or not page["pageInfo"]["hasNextPage"]:
                return scores
            after = page["pageInfo"]["endCursor"]

    def _ranked(self, scores: dict[int, float], columns: Sequence[str] | None, name: str) -> "pd.DataFrame":
        """Fetches the matches by export, so that their columns keep their Arrow types."""
        ids = list(scores)
        chunks = [ids[start : start + _IDS_PER_EXPORT] for start in range(0, len(ids), _IDS_PER_EXPORT)]
        parts = [
            self.to_arrow(columns, where=f"_rowid IN ({','.join(map(str, chunk))})", limit=len(chunk), progress=False)
            for chunk in chunks
        ]
        frame = self._frame(pa.concat_tables(parts or [self.to_arrow(columns, limit=0, progress=False)]))
        places = {row_id: place for place, row_id in enumerate(frame["_rowid"].tolist())}
        ranked = frame.iloc[[places[row_id] for row_id in ids]].reset_index(drop=True)
        return ranked.assign(**{name: list(scores.values())})
