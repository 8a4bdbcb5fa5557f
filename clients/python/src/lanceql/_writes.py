"""A table's writes: rows, columns and backfills."""

import copy
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Literal

import pyarrow as pa
from tqdm import tqdm

from lanceql import _arrow, _convert, _sources, _upload
from lanceql._backfill import BackfillResult, Pass
from lanceql._errors import Error
from lanceql._ray import RayExecutor
from lanceql._rows import _Rows
from lanceql._scanner import _overlap
from lanceql._udf import UDF
from lanceql._version import Filter, _Connection, _Version, names
from lanceql._worker import Job

# A UDF, or a UDF and the columns that it reads.
Definition = UDF | tuple[UDF, Sequence[str]]

_MOST_PASSES = 5


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _split(definition: Definition) -> tuple[UDF, Sequence[str] | None]:
    function, columns = definition if isinstance(definition, tuple) else (definition, None)
    if not isinstance(function, UDF):
        raise TypeError(f"{function!r} is not a UDF; decorate it with @lanceql.udf")
    return function, columns


class _Writes(_Rows):
    def __init__(self, client: _Connection, at: Mapping[str, Any]) -> None:
        super().__init__(client, at)
        self._definitions: dict[str, Definition] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the UDFs out, which pickle could not send to a data loader's workers."""
        return vars(self) | {"_definitions": {}}

    def _move_to(self, version: int) -> None:
        _Version.__init__(self, self._client, {"name": self.name, "version": version})

    def _require_main(self) -> None:
        if self.branch is not None:
            raise Error(f"writes go to a table's main line, and this is its branch {self.branch!r}", "UNSUPPORTED")

    def add(self, data: Any) -> None:
        """Appends rows, as one version. `data` is as for `Client.create_table`, and may leave out nullable columns."""
        self._require_main()
        schema, batches = _sources.for_table(data, self.scanner(blobs="bytes").schema)
        commit = self._client._mutate("appendRows", _upload.stream(schema, batches), table=self.name)
        self._move_to(commit["version"])

    def add_columns(self, columns: Mapping[str, Definition | pa.DataType]) -> None:
        """Adds columns of nulls, as one version, for `backfill` to fill. No UDF is called, or sent to the server."""
        self._require_main()
        fields, definitions = [], {}
        for name, definition in columns.items():
            if isinstance(definition, pa.DataType):
                fields.append(pa.field(name, definition))
                continue
            function, inputs = _split(definition)
            bound = function.bind(inputs, [column.name for column in self.columns] + [field.name for field in fields])
            new = {path for field in fields for path in _paths(field)}
            if stored := [self._path(item.path) for item in bound if item.path not in new]:
                _ = self.scanner(stored).schema  # a column that is not there fails here, with the closest names
            fields.append(function.field(name))
            definitions[name] = function, [item.path for item in bound] if function.takes == "batch" else inputs
        commit = self._client._mutate("addColumns", _upload.stream(pa.schema(fields), []), table=self.name)
        self._definitions |= definitions  # type: ignore[arg-type]
        self._move_to(commit["version"])

    def drop_columns(self, columns: Iterable[str]) -> None:
        """Commits a version without these top-level columns. Earlier versions keep them."""
        self._require_main()
        dropped = names(columns) or []
        commit = self._client._mutate("dropColumns", table=self.name, columns=dropped)
        self._definitions = {name: kept for name, kept in self._definitions.items() if name not in dropped}
        self._move_to(commit["version"])

    def backfill(
        self,
        column: str,
        *,
        udf: Definition | None = None,
        where: str | None = None,
        filter: Filter | None = None,
        concurrency: int = 8,
        batch_size: int | None = None,
        on_error: Literal["fail", "skip"] = "fail",
        executor: Executor | Literal["ray"] | None = None,
        progress: bool | None = None,
    ) -> BackfillResult:
        """Computes the column for the latest version's rows in which it is null, and commits each fragment.

        Finished batches are saved on the server, so calling it again, from any process, goes on from there. `udf` is
        needed unless this object added the column. `concurrency` batches run at once, by default on threads.
        """
        self._require_main()
        if on_error not in ("fail", "skip"):
            raise ValueError('on_error is "fail" or "skip"')
        if concurrency < 1 or (batch_size is not None and batch_size < 1):
            raise ValueError("concurrency and batch_size must be at least 1")
        if not (executor in (None, "ray") or isinstance(executor, Executor)):
            raise ValueError('executor is a concurrent.futures.Executor, or "ray"')
        if (definition := udf or self._definitions.get(column)) is None:
            raise ValueError(f"a table keeps no code, so give the function again: backfill({column!r}, udf=...)")
        function, inputs = _split(definition)
        result = BackfillResult()
        finished: set[int] = set()
        with ExitStack() as stack:
            if not isinstance(executor, Executor):
                executor = stack.enter_context(RayExecutor() if executor else ThreadPoolExecutor(concurrency))
            shown = _arrow.someone_is_watching() if progress is None else progress
            bar = stack.enter_context(tqdm(desc=column, unit=" rows", disable=not shown))
            for _ in range(_MOST_PASSES):
                job = self._start(column, function, inputs, on_error == "skip")
                result.version = self.version
                current = Pass(job, result, bar, concurrency, batch_size or function.batch_size)
                current.run(self._null_rows(column, where, filter), finished, executor)
                finished |= current.finished
                if current.conflict is None:
                    break
            else:
                raise current.conflict  # type: ignore[misc]
        self._definitions[column] = definition
        self._move_to(result.version)
        return result

    def _path(self, name_or_path: str) -> str:
        is_name = any(column.name == name_or_path for column in self.columns)
        return _quoted(name_or_path) if is_name and "." in name_or_path else name_or_path

    def _start(self, column: str, function: UDF, columns: Sequence[str] | None, skip_errors: bool) -> Job:
        started = self._client._mutate("startBackfill", table=self.name, column=column)
        self._move_to(started["version"])
        (target,) = self.scanner([_quoted(column)], blobs="bytes").schema
        if not _convert.fits(function.field(column), target):
            message = f"column {column!r} holds {target.type}, and {function.name} returns {function.data_type}"
            raise Error(f"{message}; change its data_type, or drop the column and add it again", "BAD_INPUT")
        inputs = function.bind(columns, [other.name for other in self.columns if other.name != column])
        lazy, sized = [], []
        for item in inputs:
            described = self._ask("column(path: $column) { kind type blobEncoding }", column=self._path(item.path))
            is_bytes = described["kind"] in ("BLOB", "BINARY")
            if item.asked == "file" and not is_bytes:
                raise Error(f"{function.name} asks for {item.path!r} as a BlobFile, and it holds no bytes", "BAD_INPUT")
            is_lazy = item.asked == "file" or (item.asked is None and described["blobEncoding"] == "LEGACY")
            lazy.append(is_lazy)
            sized.append("binary" in described["type"] or any(_overlap(item.path, path) for path in self._blob_paths))
        return Job(copy.copy(self), started["id"], target, function, inputs, lazy, sized, skip_errors)

    def _null_rows(self, column: str, where: str | None, filter: Filter | None) -> "array[int]":
        is_null: Filter = {"column": _quoted(column), "isNull": True}
        addresses = array("Q")
        for batch in self.scanner(["_rowaddr"], where=where, filter={"and": [is_null, filter]} if filter else is_null):
            addresses.frombytes(memoryview(batch[0].buffers()[1])[: batch.num_rows * addresses.itemsize])
        return addresses


def _paths(field: pa.Field) -> Iterator[str]:
    yield field.name
    if pa.types.is_struct(field.type):
        yield from (f"{field.name}.{path}" for child in field.type for path in _paths(child))
