"""Files that appear only when they are complete."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

_ROW_GROUP_BYTES = 64 << 20


@contextmanager
def complete_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """After an error, whatever was at `path` is still there."""
    partial = Path(path).with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_parquet(
    path: str | os.PathLike[str], schema: pa.Schema, batches: Iterable[pa.RecordBatch], **options: Any
) -> int:
    import pyarrow.parquet as pq  # slow to import

    rows = 0
    with complete_file(path) as file, pq.ParquetWriter(file, schema, **options) as writer:
        for group in _row_groups(batches):
            writer.write_table(group)
            rows += group.num_rows
    return rows


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """A batch of a narrow or filtered result is far too small to be a row group."""
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        size += batch.nbytes
        if size >= _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(group)
            group, size = [], 0
    if group:
        yield pa.Table.from_batches(group)
