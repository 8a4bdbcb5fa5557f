"""An export's Arrow stream, and its way into pandas."""

import http.client
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import urllib3

from lanceql import _http
from lanceql._blob import Blob
from lanceql._errors import Error

if TYPE_CHECKING:
    import pandas as pd

_LINK = pa.struct({"size": pa.int64(), "url": pa.string()})


def someone_is_watching() -> bool:
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and ipython.get_ipython() is not None
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


class _Body:
    """A response as a file for pyarrow, which receives straight into Arrow's memory.

    urllib3's own `read` and `readinto` copy the bytes up to three more times, each into new pages.
    """

    closed = False

    def __init__(self, source: http.client.HTTPResponse) -> None:
        self._source = source

    def read(self, size: int) -> pa.Buffer:
        buffer = pa.allocate_buffer(size)
        return buffer.slice(0, self._source.readinto(memoryview(buffer).cast("B")))


def _as_file(response: urllib3.BaseHTTPResponse) -> pa.PythonFile:
    source = getattr(response, "_fp", None)
    is_plain = isinstance(source, http.client.HTTPResponse) and "Content-Encoding" not in response.headers
    return pa.PythonFile(_Body(source) if source and is_plain else response, "r")


@contextmanager
def read_export(response: urllib3.BaseHTTPResponse) -> Iterator[pa.RecordBatchReader]:
    _http.require_success(response)
    try:
        yield pa.ipc.open_stream(_as_file(response))
    except (pa.ArrowInvalid, OSError, http.client.HTTPException) as error:
        raise Error(f"the export broke off; the server's log says why ({error})") from error
    response.drain_conn()


def _with_blobs(value: Any, kind: pa.DataType, timeout: float) -> Any:
    if value is None:
        return None
    if kind == _LINK:
        return Blob(**value, timeout=timeout)
    if pa.types.is_struct(kind):
        return {field.name: _with_blobs(value[field.name], field.type, timeout) for field in kind}
    if pa.types.is_map(kind):
        return [(key, _with_blobs(item, kind.item_type, timeout)) for key, item in value]
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return [_with_blobs(item, kind.value_type, timeout) for item in value]
    return value


def holds_link(kind: pa.DataType) -> bool:
    return kind == _LINK or any(holds_link(kind.field(i).type) for i in range(kind.num_fields))


def to_frame(table: pa.Table, holders: list[str], timeout: float) -> "pd.DataFrame":
    """pyarrow's conversion, except that each link in the columns that `holders` names becomes a Blob."""
    as_objects = [name for name in table.column_names if name in holders or not _suits_pandas(table[name])]
    frame = table.drop_columns(as_objects).to_pandas(ignore_metadata=True)
    for name in as_objects:
        kind, values = table[name].type, table[name].to_pylist()
        if name in holders:
            values = [_with_blobs(value, kind, timeout) for value in values]
        frame.insert(table.column_names.index(name), name, _objects(values))
    return frame


def _suits_pandas(column: pa.ChunkedArray) -> bool:
    """pyarrow has no conversion for some nested types, such as a vector of bfloat16."""
    try:
        if column.type.num_fields:
            column.slice(0, 0).to_pandas()
    except pa.ArrowNotImplementedError:
        return False
    return True


def _objects(values: list[Any]) -> "pd.Series":
    import pandas as pd  # an optional dependency

    return pd.Series(values, dtype=object)
