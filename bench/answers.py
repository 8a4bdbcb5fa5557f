"""The forms in which the answers of a server and of the engine are compared."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image


def digest(payload: bytes) -> str:
    return hashlib.sha256(payload).hexdigest()


def column_digests(batches: Iterable[pa.RecordBatch]) -> dict[str, list[str]]:
    """Each column's values and their lengths, hashed so that it does not matter where batches end."""
    hashes: dict[str, list[Any]] = defaultdict(lambda: [hashlib.sha256(), hashlib.sha256()])
    for batch in batches:
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            values, lengths = hashes[name]
            cells = column.cast(pa.string()) if pa.types.is_integer(column.type) else column
            lengths.update(pc.binary_length(cells).cast(pa.int64()).fill_null(-1).to_numpy())
            for cell in cells.cast(pa.large_binary()).drop_null().to_pylist():
                values.update(cell)
    return {name: [part.hexdigest() for part in parts] for name, parts in hashes.items()}


def table_digests(tables: Iterable[pa.Table]) -> list[dict[str, list[str]]]:
    return [column_digests(table.to_batches()) for table in tables]


def up_to_ties(matches: list[list[Any]]) -> list[Any]:
    """The scores of [id, score] pairs, and the ids that no row beyond the last could have displaced."""
    scores = [float(score) for _, score in matches]
    return [scores, sorted(row for row, score in matches if score > scores[-1] * 1.001)]


def likeness(encoded: bytes) -> dict[str, Any]:
    """A picture's format and size, and the mean colours of its 16 by 12 parts."""
    picture = Image.open(io.BytesIO(encoded))
    means = picture.convert("RGB").resize((16, 12), Image.Resampling.BOX)
    return {"kind": [picture.format, *picture.size], "means": list(means.tobytes())}


def look_alike(a: dict[str, Any], b: dict[str, Any]) -> bool:
    """No two scalers or encoders give the same bytes."""
    return a["kind"] == b["kind"] and all(abs(x - y) <= 4 for x, y in zip(a["means"], b["means"], strict=True))
