"""The benchmark's tables, seeded and written by the official writer."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

SCALARS = ["id", "label", "caption", "score"]
LABELS = ["cat", "dog", "bird", "fish", "horse", "boat", "tree", "house", "car", "cloud"]
WORDS = ["red", "small", "old", "bright", "near", "the", "river", "garden", "at", "night", "snow"]
DIMENSION = 128
THUMBNAIL_BYTES = 8 << 10
FRAGMENTS = 10
BATCH_ROWS = 2000


@dataclass(frozen=True)
class Size:
    """How much data a run uses."""

    rows: int
    segments: int
    segment_bytes: int

    def rows_of(self, table: str) -> int:
        return self.rows * (10 if table == "photos_10x" else 1)


# Even the tiny segments are above the 4 MiB at which a blob gets the side file that nginx serves.
SIZES = {
    "full": Size(100_000, 16, 16 << 20),
    "small": Size(10_000, 4, 16 << 20),
    "tiny": Size(500, 2, 5 << 20),
}

PHOTOS = pa.schema(
    [
        pa.field("id", pa.int64()),
        pa.field("label", pa.string()),
        pa.field("caption", pa.string()),
        pa.field("score", pa.float64()),
        pa.field("vector", pa.list_(pa.float32(), DIMENSION)),
        lance.blob_field("thumbnail"),
    ]
)
SEGMENTS = pa.schema([pa.field("id", pa.int64()), lance.blob_field("video")])


def photos(rows: int) -> Iterator[pa.RecordBatch]:
    random = np.random.default_rng(rows)
    for start in range(0, rows, BATCH_ROWS):
        count = min(BATCH_ROWS, rows - start)
        words = random.choice(WORDS, (count, 6)).tolist()
        noise = random.bytes(count * THUMBNAIL_BYTES)
        components = random.standard_normal(count * DIMENSION, dtype=np.float32)
        thumbnails = [noise[i : i + THUMBNAIL_BYTES] for i in range(0, len(noise), THUMBNAIL_BYTES)]
        yield pa.record_batch(
            [
                pa.array(range(start, start + count)),
                pa.array(random.choice(LABELS, count).tolist()),
                pa.array([f"{' '.join(row)} #{start + i}" for i, row in enumerate(words)]),
                pa.array(random.random(count)),
                pa.FixedSizeListArray.from_arrays(pa.array(components), DIMENSION),
                lance.blob_array(thumbnails),
            ],
            schema=PHOTOS,
        )


def segments(size: Size) -> Iterator[pa.RecordBatch]:
    random = np.random.default_rng(0)
    for i in range(size.segments):
        video = lance.blob_array([random.bytes(size.segment_bytes)])
        yield pa.record_batch([pa.array([i]), video], schema=SEGMENTS)


def ensure(database: Path, table: str, size: Size, log: Callable[[str], None]) -> None:
    """Write a table, unless an earlier run left it whole."""
    location = database / f"{table}.lance"
    if location.exists():
        return
    log(f"writing {table}")
    partial = database / f".{table}.partial"
    shutil.rmtree(partial, ignore_errors=True)
    if table == "segments":
        lance.write_dataset(segments(size), partial, SEGMENTS, data_storage_version="2.2")
    else:
        rows = size.rows_of(table)
        lance.write_dataset(
            photos(rows),
            partial,
            PHOTOS,
            max_rows_per_file=rows // FRAGMENTS,
            data_storage_version="2.2",
        )
    partial.rename(location)


def side_files(database: Path) -> list[str]:
    """Each segment's side file, relative to the database."""
    dataset = lance.dataset(database / "segments.lance")
    paths = []
    for fragment in dataset.get_fragments():
        folder = fragment.data_files()[0].path.removesuffix(".lance")
        for descriptor in fragment.to_table(columns=["video"])["video"].to_pylist():
            name = f"{descriptor['blob_id']:032b}"[::-1]
            paths.append(f"segments.lance/data/{folder}/{name}.blob")
    return paths
