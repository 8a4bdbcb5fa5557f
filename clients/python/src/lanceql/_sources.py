"""The rows that users give to `create_table` and `add`, as a schema and batches."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from lanceql import _convert
from lanceql._errors import Error

# Python's values stay as they are until their column's type is known.
_Columns = Mapping[str, Any]
Rows = tuple[pa.Schema, Iterable[pa.RecordBatch]]


def _chunks(data: Any) -> tuple[pa.Schema | None, Iterator[_Columns]]:
    """The schema, if the data has one, and its columns a chunk at a time."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        columns = {str(name): data[name] for name in data.columns}
        return None, iter([{name: _from_series(series) for name, series in columns.items()}])
    if isinstance(data, Mapping):
        return None, iter([data])
    if isinstance(data, Sequence) and data and all(isinstance(row, Mapping) for row in data):
        return None, iter([{name: [row.get(name) for row in data] for name in dict.fromkeys(chain(*data))}])
    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if hasattr(data, "to_reader"):
        data = data.to_reader()
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pa.RecordBatchReader):
        data = pa.RecordBatchReader.from_stream(data)
    if isinstance(data, pa.RecordBatchReader):
        return data.schema, map(_columns_of, data)
    batches = iter(data if isinstance(data, Iterable) else [data])
    if (first := next(batches, None)) is None:
        return None, iter([])
    return getattr(first, "schema", None), map(_columns_of, chain([first], batches))


def _from_series(series: Any) -> Any:
    if series.dtype != object:
        return pa.array(series)
    return [None if missing else value for value, missing in zip(series, series.isna(), strict=True)]


def _columns_of(batch: Any) -> _Columns:
    if not isinstance(batch, pa.RecordBatch):
        raise TypeError(
            "rows are Arrow data, a data frame, a list of dicts, a dict of columns or an iterable of RecordBatch, "
            f"and not of {type(batch).__name__}"
        )
    if len(set(batch.schema.names)) < batch.num_columns:
        raise Error(f"the columns {batch.schema.names} repeat a name; rename one", "BAD_INPUT")
    return dict(zip(batch.schema.names, batch.columns, strict=True))


def _converted(chunks: Iterable[_Columns], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Gives each blob as large_binary."""
    done = 0
    for chunk in chunks:
        if unknown := chunk.keys() - set(schema.names):
            message = f"the table has no column {min(unknown)!r}; add the column first, or leave it out of the rows"
            raise Error(message, "BAD_INPUT")
        arrays, rows = [], max(map(len, chunk.values()), default=0)
        for field in schema:
            values = chunk[field.name] if field.name in chunk else pa.nulls(rows)
            try:
                if len(values) != rows:
                    raise _convert.Mismatch(f"it has {len(values)} values, and another has {rows}; give each as many")
                is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
                arrays.append((_convert.from_array if is_arrow else _convert.from_values)(values, field))
            except _convert.Mismatch as mismatch:
                row = "" if mismatch.row is None else f", row {done + mismatch.row}"
                raise Error(f"column {field.name!r}{row}: {mismatch}", "BAD_INPUT") from None
        yield pa.record_batch(arrays, schema=_plain(schema))
        done += rows


def _plain(schema: pa.Schema) -> pa.Schema:
    return pa.schema([pa.field(field.name, _convert.plain_type(field), field.nullable) for field in schema])


def for_table(data: Any, schema: pa.Schema) -> Rows:
    """The rows in a table's types. Columns that they leave out are left out of the stream."""
    _, chunks = _chunks(data)
    first = next(chunks, None)
    if first is None:
        return _plain(schema), []
    given = pa.schema([field for field in schema if field.name in first])
    return _plain(given), _converted(chain([first], chunks), given)


def for_new_table(data: Any, schema: pa.Schema | None) -> Rows:
    """The rows in the types of `schema`, or else in their own."""
    own, chunks = (None, iter([])) if data is None else _chunks(data)
    if schema is None and (schema := own) is None:
        columns = next(chunks, None)
        if columns is None:
            raise ValueError("create_table needs rows, or a schema")
        inferred = pa.table({name: _inferred(name, values) for name, values in columns.items()})
        schema, chunks = inferred.schema, map(_columns_of, inferred.to_batches())
    batches = _converted(chunks, schema)
    return schema, (pa.record_batch(list(map(_convert.as_declared, b.columns, schema)), schema=schema) for b in batches)


def _inferred(name: str, values: Any) -> Any:
    try:
        return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    except (pa.ArrowException, OverflowError) as error:
        raise Error(f"column {name!r} has no one type ({error}); give a schema", "BAD_INPUT") from None
