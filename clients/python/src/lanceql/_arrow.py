"""An export's Arrow stream, and its way into pandas."""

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


@contextmanager
def read_export(response: urllib3.BaseHTTPResponse) -> Iterator[pa.RecordBatchReader]:
    _http.require_success(response)
    try:
        yield pa.ipc.open_stream(pa.PythonFile(response, "r"))
    except (pa.ArrowInvalid, OSError) as error:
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
    frame = _to_pandas(table.drop_columns(holders))
    for name in holders:
        kind = table[name].type
        values = [_with_blobs(value, kind, timeout) for value in table[name].to_pylist()]
        frame.insert(table.column_names.index(name), name, _objects(values))
    return frame


def _to_pandas(table: pa.Table) -> "pd.DataFrame":
    """A column that has no form in numpy, such as vectors of bfloat16 or times in nanoseconds, stays in Arrow's."""
    import pandas as pd  # an optional dependency

    try:
        return table.to_pandas(ignore_metadata=True)
    except (pa.ArrowNotImplementedError, ValueError, OverflowError):
        if table.num_columns == 1:
            return pd.DataFrame({table.column_names[0]: pd.arrays.ArrowExtensionArray(table[0])})
        return pd.concat([_to_pandas(table.select([i])) for i in range(table.num_columns)], axis="columns")


def _objects(values: list[Any]) -> "pd.Series":
    import pandas as pd

    return pd.Series(values, dtype=object)
