"""Python values to and from the JSON forms that docs/api.md gives them."""

import base64
import json
import math
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from operator import index
from typing import Any

import pyarrow as pa

_LARGEST_EXACT_INTEGER = 2**53 - 1


def to_json(value: Any) -> Any:
    if hasattr(value, "as_py"):  # a pyarrow scalar
        value = value.as_py()
    elif hasattr(value, "tolist"):  # numpy, pandas and pyarrow arrays, and numpy scalars
        value = str(value) if type(value).__name__ == "datetime64" else value.tolist()
    match value:
        case Mapping():
            return {key: to_json(item) for key, item in value.items()}
        case list() | tuple() | set() | range():
            return [to_json(item) for item in value]
        case int() if abs(value) > _LARGEST_EXACT_INTEGER:
            return str(value)
        case float() if not math.isfinite(value):
            return json.dumps(value)  # NaN, Infinity or -Infinity
        case Decimal():
            return format(value, "f")
        case date() | time():
            return value.isoformat()
        case bytes():
            return base64.b64encode(value).decode()
    return value


def from_json(value: Any, kind: pa.DataType) -> Any:
    """A value of a column of that type, or an element of one. What Python has no type for stays as it came."""
    while hasattr(kind, "value_type") or hasattr(kind, "storage_type"):  # a list, a dictionary or an extension
        kind = kind.storage_type if hasattr(kind, "storage_type") else kind.value_type
    try:
        if value is not None and pa.types.is_duration(kind):
            return pa.scalar(int(value), kind).as_py()
        if not isinstance(value, str):
            return value
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return pa.scalar(value).cast(kind).as_py()
        return next((parse(value) for matches, parse in _PARSERS if matches(kind)), value)
    except (ValueError, OverflowError):
        return value


def _is_binary(kind: pa.DataType) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind))


_PARSERS: list[tuple[Any, Any]] = [
    (pa.types.is_integer, int),
    (pa.types.is_floating, float),
    (pa.types.is_decimal, Decimal),
    (pa.types.is_time, time.fromisoformat),
    (_is_binary, lambda text: base64.b64decode(text, validate=True)),
]


def integer(key: Any) -> int:
    """Refuses a float, which may have rounded a row id."""
    return int(key) if isinstance(key, str) else index(key.as_py() if isinstance(key, pa.Scalar) else key)
