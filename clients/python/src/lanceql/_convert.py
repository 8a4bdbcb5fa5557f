"""Users' values as the arrays of a column, in which a blob of either encoding is large_binary.

pyarrow alone would store text as bytes, spell a string out as a list, and drop a dict's unknown keys.
"""

import numbers
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa
from pyarrow import types

from lanceql._blob_type import as_blobs, is_blob, is_blob_field

# Holds on to a payload, and makes one buffer of some that were held.
Keep = Callable[[bytes], Any]
Join = Callable[[Sequence[bytes]], Any]

_ARROW_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)
_NO_URI = "a blob must be bytes, and cannot be a URI; read the file and give its bytes"


class Mismatch(Exception):
    """Values do not fit a column. `row` is the position of the first such, unless the whole array is at fault."""

    def __init__(self, problem: str, row: int | None = None) -> None:
        super().__init__(problem)
        self.row = row


def _is_list(kind: pa.DataType) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _is_bytes(kind: pa.DataType) -> bool:
    return bool(types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind))


def _is_text(kind: pa.DataType) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind))


def plain_type(field: pa.Field) -> pa.DataType:
    """The field's type, with large_binary in the place of each Blob v2."""
    if is_blob_field(field):
        return pa.large_binary()
    if types.is_struct(field.type):
        return pa.struct([pa.field(child.name, plain_type(child), child.nullable) for child in field.type])
    return field.type


def _wrong(value: Any, path: str, wanted: str) -> Mismatch:
    return Mismatch(f"{path} needs {wanted}, and got {type(value).__name__}; convert the value, or change the type")


def checker(field: pa.Field, path: str, keep: Keep = bytes) -> Callable[[Any], Any]:
    """A function that returns a value in the form that pyarrow takes for the field, or raises Mismatch."""
    check = _checker_of_type(plain_type(field), path, keep)

    def check_or_null(value: Any) -> Any:
        if isinstance(value, pa.Scalar):
            value = value.as_py()
        if value is not None:
            return check(value)
        if not field.nullable:
            raise Mismatch(f"{path} is not nullable, and got None; give it a value")
        return None

    return check_or_null


def _checker_of_type(kind: pa.DataType, path: str, keep: Keep) -> Callable[[Any], Any]:
    if types.is_struct(kind):
        return _struct_checker(kind, path, keep)
    if _is_list(kind):
        return _list_checker(kind, path)
    if types.is_large_binary(kind):
        return lambda value: keep(_check_bytes(value, path))
    if _is_bytes(kind):
        return lambda value: _check_bytes(value, path)
    accepted: Any = (
        str if _is_text(kind) else numbers.Integral if types.is_integer(kind)
        else numbers.Real if types.is_floating(kind) else object
    )  # fmt: skip

    def check(value: Any) -> Any:
        if not isinstance(value, accepted):
            raise _wrong(value, path, str(kind))
        return value

    return check


def _check_bytes(value: Any, path: str) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview | pa.Buffer):
        return bytes(value)  # This copies a buffer that the function may reuse for the next row.
    if isinstance(value, str):
        raise Mismatch(f"{path} needs bytes, and got str; encode text, and for a URI give the file's bytes")
    if hasattr(value, "uri") and hasattr(value, "data"):  # pylance's Blob
        if value.uri is not None:
            raise Mismatch(f"{path}: {_NO_URI}")
        return bytes(value.data)
    raise _wrong(value, path, "bytes")


def _struct_checker(kind: pa.DataType, path: str, keep: Keep) -> Callable[[Any], Any]:
    children = {child.name: checker(child, f"{path}.{child.name}", keep) for child in kind}

    def check(value: Any) -> Any:
        if not isinstance(value, Mapping):
            raise _wrong(value, path, f"a dict of {', '.join(children)}")
        if unknown := value.keys() - children.keys():
            raise Mismatch(f"{path} has no field {min(map(repr, unknown))}; use only {', '.join(children)}")
        return {name: check_child(value.get(name)) for name, check_child in children.items()}

    return check


def _list_checker(kind: pa.DataType, path: str) -> Callable[[Any], Any]:
    check_item = checker(kind.value_field, f"{path}[]")
    numpy_kinds = "fiu" if types.is_floating(kind.value_type) else "iu" if types.is_integer(kind.value_type) else ""

    def check(value: Any) -> Any:
        if isinstance(value, str | bytes | Mapping | set) or not hasattr(value, "__len__"):
            raise _wrong(value, path, "a list")
        if types.is_fixed_size_list(kind) and len(value) != kind.list_size:
            raise Mismatch(f"{path} needs {kind.list_size} items, and got {len(value)}; resize the value or the type")
        if getattr(value, "ndim", 0) == 1 and getattr(value.dtype, "kind", "?") in numpy_kinds:
            return value.tolist()
        return [check_item(item) for item in value]

    return check


def from_checked(values: Sequence[Any], field: pa.Field, join: Join = b"".join) -> pa.Array:
    """An array of values that have passed `checker`. What is left to go wrong is a range or a unit."""
    kind = plain_type(field)
    try:
        return _build(values, kind, join)
    except _ARROW_ERRORS as error:
        row, cause = _first_failure(len(values), lambda row: pa.array([values[row]], kind)) or (None, error)
        raise Mismatch(f"{field.name} needs {kind}: {cause}; convert the value, or change the type", row) from None


def _build(values: Sequence[Any], kind: pa.DataType, join: Join) -> pa.Array:
    """Copies blobs once. pyarrow would grow their buffer by doubling, and each thread's pool would keep every size."""
    if types.is_large_binary(kind):
        payloads = [value or b"" for value in values]
        validity = pa.array([value is not None for value in values], pa.bool_()).buffers()[1]
        offsets = pa.array(accumulate(map(len, payloads), initial=0), pa.int64()).buffers()[1]
        return pa.Array.from_buffers(kind, len(values), [validity, offsets, pa.py_buffer(join(payloads))])
    if types.is_struct(kind) and any(types.is_large_binary(child.type) for child in kind):
        children = [_build([value and value[child.name] for value in values], child.type, join) for child in kind]
        mask = pa.array([value is None for value in values], pa.bool_())
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=mask)
    return _whole(pa.array(values, kind))


def from_values(values: Sequence[Any], field: pa.Field) -> pa.Array:
    check, checked = checker(field, field.name), []
    for row, value in enumerate(values):
        try:
            checked.append(check(value))
        except Mismatch as mismatch:
            raise Mismatch(str(mismatch), row) from None
    return from_checked(checked, field)


def _whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _first_failure(rows: int, attempt: Callable[[int], object]) -> tuple[int, Exception] | None:
    for row in range(rows):
        try:
            attempt(row)
        except _ARROW_ERRORS as error:
            return row, error
    return None


def _family(kind: pa.DataType) -> str:
    """Types of one family may be cast to each other, where no value is lost."""
    if _is_list(kind):
        return f"list of {_family(kind.value_type)}"
    if types.is_dictionary(kind):
        return _family(kind.value_type)
    if types.is_struct(kind):
        return str([(child.name, _family(child.type)) for child in kind])
    if types.is_integer(kind) or types.is_floating(kind):
        return "number"
    name = str(kind).removeprefix("large_").removeprefix("fixed_size_").removesuffix("_view")
    return name.partition("[")[0].partition("(")[0]


def from_array(array: pa.Array | pa.ChunkedArray, field: pa.Field, path: str | None = None) -> pa.Array:
    array, kind, path = _whole(array), plain_type(field), path or field.name
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if is_blob(array.type):
        array = array.storage
    if types.is_struct(array.type):
        children = dict(zip((child.name for child in array.type), array.flatten(), strict=True))
        if _is_bytes(kind) and {"data", "uri"} <= children.keys():
            if children["uri"].null_count < len(array):
                raise Mismatch(f"{path}: {_NO_URI}", children["uri"].is_valid().to_pylist().index(True))
            array = children["data"]
        elif types.is_struct(kind) and children.keys() == {child.name for child in kind}:
            arrays = [from_array(children[child.name], child, f"{path}.{child.name}") for child in kind]
            return pa.StructArray.from_arrays(arrays, fields=list(kind), mask=array.is_null())
    if array.type == kind:
        return array
    if _family(array.type) not in (_family(kind), "list of null" if _is_list(kind) else None):
        raise Mismatch(f"{path} needs {kind}, and got an array of {array.type}; cast it, or change the type")
    try:
        return array.cast(kind)
    except _ARROW_ERRORS as error:
        row, cause = _first_failure(len(array), lambda row: array.take([row]).cast(kind)) or (None, error)
        raise Mismatch(f"{path} needs {kind}: {cause}; convert the value, or change the type", row) from None


def as_declared(array: pa.Array, field: pa.Field) -> pa.Array:
    """Turns an array of `plain_type(field)` into one of the field's own type."""
    if is_blob_field(field):
        return as_blobs(array, field.type)
    if not types.is_struct(field.type):
        return array
    children = [as_declared(array.field(i), child) for i, child in enumerate(field.type)]
    return pa.StructArray.from_arrays(children, fields=list(field.type), mask=array.is_null())


def fits(declared: pa.Field, stored: pa.Field) -> bool:
    """Whether a function that was declared with one field can fill a column of the other."""
    return _family(plain_type(declared)) == _family(plain_type(stored))
