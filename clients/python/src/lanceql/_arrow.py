"""An export's Arrow stream, and its way into pandas."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa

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
def open_export(url: str, timeout: float) -> Iterator[pa.RecordBatchReader]:
    with _http.request(url, {}, timeout) as response:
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
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return [_with_blobs(item, kind.value_type, timeout) for item in value]
    return value


def to_frame(table: pa.Table, blob_paths: list[str], timeout: float) -> "pd.DataFrame":
    """pyarrow's conversion, except that each link to a blob becomes a Blob."""
    holders = [
        name
        for name in table.column_names
        if any(f"{path}.".startswith((f"{name}.", f"`{name}`.")) for path in blob_paths)
    ]
    frame = table.drop_columns(holders).to_pandas(ignore_metadata=True)
    for name in holders:
        kind = table[name].type
        values = [_with_blobs(value, kind, timeout) for value in table[name].to_pylist()]
        frame.insert(table.column_names.index(name), name, _objects(values))
    return frame


def _objects(values: list[Any]) -> "pd.Series":
    import pandas as pd  # an optional dependency

    return pd.Series(values, dtype=object)
