"""What a worker of a backfill does with some rows: it reads their inputs, calls the UDF and uploads the values."""

import pickle
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from lanceql import _convert, _upload
from lanceql._errors import Error, UDFError
from lanceql._file import BlobFile
from lanceql._scanner import Scanner
from lanceql._udf import UDF, Input
from lanceql._version import _Version

# A slow scalar UDF has its values saved this often, in the middle of a batch.
_CHECKPOINT_SECONDS = 10.0
_JOBS_PER_WORKER = 4
_local = threading.local()


@dataclass(frozen=True)
class Job:
    """One UDF on one version of a table."""

    table: _Version
    # The server's name for the version and the column.
    backfill: str
    target: pa.Field
    udf: UDF
    inputs: Sequence[Input]
    # The inputs that arrive as lazy files.
    lazy: Sequence[bool]
    # The inputs that are, or hold, blobs or binary.
    sized: Sequence[bool]
    skip_errors: bool
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @cached_property
    def pickled(self) -> "PickledJob":
        import cloudpickle  # pickle itself cannot send a function that was defined in a notebook

        return PickledJob(self.id, cloudpickle.dumps(self))


@dataclass(frozen=True)
class PickledJob:
    id: str
    data: bytes


@dataclass
class Outcome:
    """What became of a batch. `bytes` counts its values."""

    computed: int = 0
    nulls: int = 0
    bytes: int = 0
    seconds: float = 0.0
    errors: list[UDFError] = field(default_factory=list)


def run_batch(job: Job | PickledJob, addresses: Sequence[int]) -> Outcome:
    """The entry point of a worker, which keeps each job's instance of the UDF for its later batches."""
    started: dict[str, tuple[Job, Callable[..., Any], _upload.Scratch]] = vars(_local).setdefault("started", {})
    if job.id not in started:
        if len(started) >= _JOBS_PER_WORKER:
            del started[next(iter(started))]
        own = pickle.loads(job.data) if isinstance(job, PickledJob) else job
        started[job.id] = own, own.udf.instantiate(), _upload.Scratch()
    return _Batch(*started[job.id]).run(addresses)


def _linked_bytes(value: Any) -> int:
    """The sizes of the links in a value, at any depth."""
    if isinstance(value, dict):
        is_link = value.keys() == {"size", "url"} and isinstance(value["size"], int)
        return int(value["size"]) if is_link else sum(map(_linked_bytes, value.values()))
    return sum(map(_linked_bytes, value)) if isinstance(value, list | tuple) else 0


def _rough_bytes(value: Any) -> int:
    if isinstance(value, bytes | memoryview | str):
        return len(value)
    if isinstance(value, dict):
        return sum(map(_rough_bytes, value.values()))
    if isinstance(value, list):
        return 8 * len(value) if value and isinstance(value[0], int | float) else sum(map(_rough_bytes, value))
    return 8


class _Batch:
    def __init__(self, job: Job, function: Callable[..., Any], scratch: _upload.Scratch) -> None:
        self._job, self._function, self._scratch, self._outcome = job, function, scratch, Outcome()
        self._column = job.target.name

    def run(self, addresses: Sequence[int]) -> Outcome:
        began = time.monotonic()
        compute = self._compute_rows if self._job.udf.takes == "values" else self._compute_arrays
        for part, offsets, columns in self._inputs(addresses):
            compute(part, offsets, columns)
            columns.clear()  # The next part is read before this name is bound again.
        self._outcome.seconds = time.monotonic() - began
        return self._outcome

    def _read(self, addresses: Sequence[int], paths: Sequence[str], form: str) -> pa.Table:
        """The rows are read whole before the UDF runs, since an export that waited for it would time out."""
        arguments = {"columns": list(paths), "addresses": addresses, "blobs": form, "binary": form, "rowId": False}
        return Scanner(self._job.table, arguments).to_arrow(progress=False)

    def _inputs(self, addresses: Sequence[int]) -> Iterator[tuple[Sequence[int], list[int], list[pa.ChunkedArray]]]:
        """Reads blobs as links first, and then their bytes in parts that are small enough to hold."""
        job = self._job
        paths = [item.path for item in job.inputs]
        wanted = [sized and not lazy for sized, lazy in zip(job.sized, job.lazy, strict=True)]
        payloads = list(dict.fromkeys(path for path, want in zip(paths, wanted, strict=True) if want))
        links = self._read(addresses, [*paths, "_rowoffset"], "URLS")
        offsets = links["_rowoffset"].to_pylist()
        sizes = [sum(map(_linked_bytes, row)) for row in zip(*(links[p].to_pylist() for p in payloads), strict=True)]
        start = 0
        while start < len(addresses):
            end, total = (start + 1, sizes[start]) if payloads else (len(addresses), 0)
            while end < len(addresses) and (total := total + sizes[end]) <= _upload.BATCH_BYTES:
                end += 1
            read = self._read(addresses[start:end], payloads, "BYTES") if payloads else links
            columns = [read[p] if want else links[p][start:end] for p, want in zip(paths, wanted, strict=True)]
            del read
            yield addresses[start:end], offsets[start:end], columns
            start = end

    def _call(self, values: Sequence[Any]) -> Any:
        pairs = list(zip(self._job.inputs, values, strict=True))
        positional = [value for item, value in pairs if item.keyword is None]
        return self._function(*positional, **{item.keyword: value for item, value in pairs if item.keyword})

    def _failure(self, error: Exception, offsets: Sequence[int]) -> Error:
        """The error that names the column and the row. A server that has gone is no fault of the row's."""
        if isinstance(error, Error) and error.code == "UNAVAILABLE":
            return error
        rows = f"row {offsets[0]}" if len(offsets) == 1 else f"the {len(offsets)} rows from row {offsets[0]}"
        where = f"column {self._column!r}, {rows}"
        if isinstance(error, _convert.Mismatch):
            return UDFError(f"{where}: {error}", "BAD_INPUT", self._column, offsets[0])
        remedy = "" if self._job.skip_errors else '; mend it and run backfill again, or pass on_error="skip"'
        message = f"{where}: {self._job.udf.name} raised {type(error).__name__}: {error}{remedy}"
        return UDFError(message, "UDF_FAILED", self._column, offsets[0], "".join(traceback.format_exception(error)))

    def _skip_or_raise(self, error: Exception, offsets: Sequence[int]) -> None:
        failure = self._failure(error, offsets)
        if failure is error:
            raise failure
        if not (self._job.skip_errors and isinstance(failure, UDFError)):
            raise failure from error
        self._outcome.errors.append(failure)

    def _compute_rows(self, addresses: Sequence[int], offsets: list[int], columns: list[pa.ChunkedArray]) -> None:
        check = _convert.checker(self._job.target, self._column, self._scratch.keep)
        timeout = self._job.table._client.timeout
        cells = [column.to_pylist() for column in columns]
        columns.clear()  # The inputs are now Python's values, and need not be held twice.
        held: list[tuple[int, int, Any]] = []
        size, since = 0, time.monotonic()
        for row, (address, offset) in enumerate(zip(addresses, offsets, strict=True)):
            values = [
                BlobFile(column[row]["url"], column[row]["size"], timeout) if lazy and column[row] else column[row]
                for column, lazy in zip(cells, self._job.lazy, strict=True)
            ]
            try:
                value = check(self._call(values))
            except Exception as error:
                if not self._job.skip_errors:
                    self._save_rows(held)
                self._skip_or_raise(error, [offset])
                continue
            held.append((address, offset, value))
            size += _rough_bytes(value)
            if size >= _upload.BATCH_BYTES or time.monotonic() - since >= _CHECKPOINT_SECONDS:
                self._save_rows(held)
                size, since = 0, time.monotonic()
        self._save_rows(held)

    def _save_rows(self, held: list[tuple[int, int, Any]]) -> None:
        """Empties `held`, so that its values are not in memory twice during the upload."""
        while held:
            try:
                values = _convert.from_checked([value for _, _, value in held], self._job.target, self._scratch.join)
            except _convert.Mismatch as mismatch:
                self._skip_or_raise(mismatch, [held.pop(mismatch.row or 0)[1]])
                continue
            addresses = [address for address, _, _ in held]
            held.clear()
            self._save(addresses, values)
        self._scratch.reset()

    def _compute_arrays(self, addresses: Sequence[int], offsets: list[int], columns: list[pa.ChunkedArray]) -> None:
        arrays = [column.combine_chunks() for column in columns]
        try:
            if self._job.udf.takes == "arrays":
                result = self._call(arrays)
            else:
                result = self._function(pa.record_batch(arrays, [item.path for item in self._job.inputs]))
        except Exception as error:
            if not self._job.skip_errors or len(addresses) == 1 or self._failure(error, offsets) is error:
                self._skip_or_raise(error, offsets)
                return
        else:
            self._save(addresses, self._as_column(result, offsets))
            return
        # Halving the batch finds the rows at fault, and keeps the others.
        for half in slice(len(addresses) // 2), slice(len(addresses) // 2, None):
            self._compute_arrays(addresses[half], offsets[half], [column[half] for column in columns])

    def _as_column(self, result: Any, offsets: list[int]) -> pa.Array:
        name = self._job.udf.name
        try:
            if isinstance(result, pa.RecordBatch):
                result = result.to_struct_array()
            if isinstance(result, str | bytes | dict) or not hasattr(result, "__len__"):
                raise _convert.Mismatch(f"{name} returned {type(result).__name__}; return an array or a list")
            if len(result) != len(offsets):
                raise _convert.Mismatch(
                    f"{name} returned {len(result)} values; return one for each row, with None where there is none"
                )
            if isinstance(result, pa.Array | pa.ChunkedArray):
                return _convert.from_array(result, self._job.target)
            return _convert.from_values(list(result), self._job.target)
        except _convert.Mismatch as mismatch:
            raise self._failure(mismatch, offsets if mismatch.row is None else [offsets[mismatch.row]]) from None

    def _save(self, addresses: Sequence[int], values: pa.Array) -> None:
        batch = pa.record_batch([pa.array(addresses, pa.uint64()), values], ["_rowaddr", "value"])
        body = list(_upload.stream(batch.schema, [batch]))
        self._job.table._client._mutate("stageValues", body, backfill=self._job.backfill)
        self._outcome.computed += len(values)
        self._outcome.nulls += values.null_count
        self._outcome.bytes += values.nbytes
