"""Lance's Blob v2 as an Arrow type."""

from collections.abc import Iterable

import pyarrow as pa

_NAME = "lance.blob.v2"
_STORAGE = pa.struct({"data": pa.large_binary(), "uri": pa.string(), "position": pa.uint64(), "size": pa.uint64()})


class BlobType(pa.ExtensionType):  # type: ignore[misc]
    """The type of a Blob v2 column, which needs format 2.2. pylance's type of this name works in its place."""

    # It is not registered with pyarrow, where it would displace pylance's class.
    def __init__(self) -> None:
        super().__init__(_STORAGE, _NAME)

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: pa.DataType, serialized: bytes) -> "BlobType":
        return cls()


def blob_field(name: str, *, nullable: bool = True) -> pa.Field:
    """A Blob v2 field, for a schema or a struct."""
    return pa.field(name, BlobType(), nullable=nullable)


def blob_array(values: Iterable[bytes | bytearray | memoryview | None]) -> pa.Array:
    """An array of BlobType."""
    payloads = list(values)
    for row, value in enumerate(payloads):
        if not isinstance(value, bytes | bytearray | memoryview | None):
            raise TypeError(f"blob_array takes bytes or None, and value {row} is {type(value).__name__}")
    return as_blobs(pa.array(payloads, pa.large_binary()), BlobType())


def as_blobs(data: pa.Array, kind: pa.DataType) -> pa.Array:
    """Wraps large_binary as `kind`, which is our type, pylance's, or the struct under either."""
    fields = list(getattr(kind, "storage_type", kind))
    children = [data if field.name == "data" else pa.nulls(len(data), field.type) for field in fields]
    storage = pa.StructArray.from_arrays(children, fields=fields, mask=data.is_null())
    return pa.ExtensionArray.from_storage(kind, storage) if is_blob(kind) else storage


def is_blob(kind: pa.DataType) -> bool:
    return getattr(kind, "extension_name", None) == _NAME


def is_blob_field(field: pa.Field) -> bool:
    """Without pylance, a blob that was read from Arrow IPC or Parquet has its extension's name as metadata."""
    return is_blob(field.type) or (field.metadata or {}).get(b"ARROW:extension:name") == _NAME.encode()
