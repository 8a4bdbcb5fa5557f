"""Some rows of a table, which are read from an export whenever they are asked for."""

import copy
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import urllib3
from tqdm import tqdm

from lanceql import _arrow, _http
from lanceql._errors import Error
from lanceql._saving import write_parquet
from lanceql._values import to_json
from lanceql._version import _Version

if TYPE_CHECKING:
    import pandas as pd

_KEYS = ("offsets", "rowIds")
# The arguments that exportUrl has on every server, and the most of them that a URL takes through any proxy.
_URL_ARGUMENTS = {"columns", "where", "filter", "orderBy", "first", "blobs"}
_URL_BYTES = 4 << 10


class Scanner:
    """Rows that have not been read yet. `Table.scanner` makes one.

    Each use reads them afresh, so DuckDB and polars can take it as often as they like. Iterating gives record batches.
    """

    def __init__(self, table: _Version, arguments: Mapping[str, Any]) -> None:
        # A write moves a table to another version, and must not move what was made from it.
        self._table, self._arguments = copy.copy(table), dict(arguments)
        self._schema: pa.Schema | None = None
        _register_with_lance()

    def __repr__(self) -> str:
        return f"Scanner({self._table!r})"

    @property
    def schema(self) -> pa.Schema:
        """The first use costs a request, which reads no rows."""
        if self._schema is None:
            no_rows: dict[str, Any] = {kind: [] for kind in _KEYS if kind in self._arguments} or {"first": 0}
            for _ in self._read(self._arguments | no_rows):
                pass
        return self._schema

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        kind = next((kind for kind in _KEYS if self._arguments.get(kind)), None)
        if kind is None:
            yield from self._read(self._arguments)
            return
        keys, step = self._arguments[kind], self._table._server["maxTakeKeys"]
        for start in range(0, len(keys), step):
            yield from self._read(self._arguments | {kind: keys[start : start + step]})

    def _read(self, arguments: dict[str, Any]) -> Iterator[pa.RecordBatch]:
        with self._request(arguments) as response, _arrow.read_export(response) as reader:
            self._schema = reader.schema
            yield from reader

    def _request(self, arguments: dict[str, Any]) -> AbstractContextManager[urllib3.BaseHTTPResponse]:
        """Uses a URL where one will do, since a server or a proxy may be older than the route for posting."""
        table = self._table
        if arguments.keys() - _URL_ARGUMENTS or len(json.dumps(to_json(arguments))) > _URL_BYTES:
            at = {"table": table.name, "branch": table.branch, "version": table.version}
            return table._client._post("/graphql/export", at | arguments)
        variables = {"limit" if name == "first" else name: value for name, value in arguments.items()}
        passed = ", ".join(f"{name}: ${variable}" for name, variable in zip(arguments, variables, strict=True))
        return _http.request(table._ask(f"exportUrl({passed})", **variables), {}, table._client.timeout)

    def to_reader(self) -> pa.RecordBatchReader:
        """A reader for one pass, which asks for no rows until it is read."""
        return pa.RecordBatchReader.from_batches(self.schema, iter(self))

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def to_arrow(self, *, progress: bool | None = None) -> pa.Table:
        """By default the progress bar shows in a terminal or a notebook."""
        return pa.Table.from_batches(list(self._with_progress(progress)), self.schema)

    def to_pandas(self, *, progress: bool | None = None) -> "pd.DataFrame":
        """A data frame in which each link to a blob is a Blob."""
        return self._frame(self.to_arrow(progress=progress))

    def to_parquet(self, path: str | os.PathLike[str], *, progress: bool | None = None, **options: Any) -> int:
        """Streams the rows to a file, which appears only when it is complete, and returns how many there were.

        `options` are those of `pyarrow.parquet.ParquetWriter`.
        """
        return write_parquet(path, self.schema, self._with_progress(progress), **options)

    def _with_progress(self, progress: bool | None) -> Iterator[pa.RecordBatch]:
        if not (_arrow.someone_is_watching() if progress is None else progress):
            yield from self
            return
        with tqdm(desc=self._table.name, total=self._expected_rows(), unit=" rows") as bar:
            for batch in self:
                bar.update(batch.num_rows)
                yield batch
            bar.total = bar.n

    def _expected_rows(self) -> int | None:
        arguments = self._arguments
        for kind in arguments.keys() & _KEYS:
            return len(arguments[kind])
        if "first" in arguments:  # a count would scan what the limit is there to spare
            return min(int(arguments["first"]), self._table.row_count)
        try:
            return self._table.count_rows(arguments.get("where"), filter=arguments.get("filter"))
        except Error as error:
            if error.code != "TIMEOUT":  # an export may take longer than a query
                raise
            return None

    def _frame(self, rows: pa.Table) -> "pd.DataFrame":
        """A struct of a size and a URL is a link only where the table has bytes: elsewhere it is somebody's data."""
        linked = self._arguments.get("binary") == "URLS"
        binary = [column.name for column in self._table.columns if linked and "binary" in column.type]
        sources = {column["name"]: column["expression"] for column in self._arguments.get("computed", ())}
        holders = []
        for field in rows.schema:
            paths = self._table._blob_paths + (binary if _arrow.holds_link(field.type) else [])
            if any(_overlap(sources.get(field.name, field.name), path) for path in paths):
                holders.append(field.name)
        return _arrow.to_frame(rows, holders, self._table._client.timeout)


def _overlap(*paths: str) -> bool:
    """Whether one column is the other, or lies within it."""
    outer, inner = sorted((path.replace("`", "") + "." for path in paths), key=len)
    return inner.startswith(outer)


def _register_with_lance() -> None:
    """pylance does not take the Arrow stream protocol, but picks a source's adapter from a registry of types.

    That registry is not public. Without it, `lance.write_dataset` still takes `to_reader()`.
    """
    adapt: Any = getattr(sys.modules.get("lance.types"), "_coerce_source", None)
    if Scanner not in getattr(adapt, "registry", (Scanner,)):
        adapt.register(Scanner, lambda scanner, schema=None: adapt(_reader_of(scanner, schema), schema))


def _reader_of(scanner: Scanner, schema: pa.Schema | None) -> pa.RecordBatchReader:
    return scanner.to_reader() if schema is None else scanner.to_reader().cast(schema)
