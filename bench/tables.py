"""The benchmark's tables, seeded and written by the official writer."""

import itertools
import math
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import grouping
import lance
import numpy as np
import pyarrow as pa
import synthetic

SCALARS = ["id", "label", "caption", "score"]
LABELS = ["cat", "dog", "bird", "fish", "horse", "boat", "tree", "house", "car", "cloud"]
WORDS = ["red", "small", "old", "bright", "near", "the", "river", "garden", "at", "night", "snow"]
DIMENSION = 128
THUMBNAIL_BYTES = 8 << 10
FRAGMENTS = 10
BATCH_ROWS = 2000

INDEXED_SCALARS = ["id", "key", "label", "text"]
INDEXED_LABELS = [f"label-{i:03}" for i in range(200)]
ARTICLE_WORDS = 690  # about 5 KB
PICTURE_BYTES = (4_000, 200_000)
TRAINING_PICTURE_BYTES = 100_000

# Each table's rows, as a multiple of its size's.
ROWS = {
    "photos": 1,
    "photos_10x": 10,
    "indexed": 10,
    "articles": 1,
    "articles_few": 0.05,
    "articles_few_10x": 0.05,
    "pictures": 0.5,
    "pictures_few": 0.01,
    "pictures_few_10x": 0.01,
    "training": 0.1,
    "samples": 100,
}


@dataclass(frozen=True)
class Size:
    """How much data a run uses."""

    rows: int
    segments: int
    segment_bytes: int
    partitions: int

    def rows_of(self, table: str) -> int:
        return self.segments if table in ("segments", "camera") else round(self.rows * ROWS[table])

    @property
    def clusters(self) -> int:
        """How many clusters the indexed table's vectors form."""
        return self.partitions


# Even the tiny segments are above the 4 MiB at which a blob gets the side file that nginx serves.
SIZES = {
    "full": Size(100_000, 16, 16 << 20, 512),
    "small": Size(10_000, 4, 16 << 20, 128),
    "tiny": Size(500, 2, 5 << 20, 8),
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


def camera(rows: int) -> Iterator[pa.RecordBatch]:
    random = np.random.default_rng(0)
    schema = pa.schema([pa.field("id", pa.int64()), lance.blob_field("image")])
    for i in range(rows):
        yield pa.record_batch([pa.array([i]), lance.blob_array([synthetic.photograph(random)])], schema=schema)


def key_of(row: int) -> str:
    """The indexed table's keys are unique, and in no order: an odd factor permutes the 64-bit numbers."""
    return f"{(row + 1) * 0x9E3779B97F4A7C15 % 2**64:016x}"


def batches_of(rows: int) -> Iterator[range]:
    return (range(start, min(start + BATCH_ROWS, rows)) for start in range(0, rows, BATCH_ROWS))


def indexed(rows: int, clusters: int) -> Iterator[pa.RecordBatch]:
    random = np.random.default_rng(rows)
    labels = pa.array(INDEXED_LABELS)
    for ids in batches_of(rows):
        components = synthetic.embeddings(random, len(ids), clusters).ravel()
        yield pa.record_batch(
            {
                "id": pa.array(ids),
                "key": pa.array([key_of(i) for i in ids]),
                "label": labels.take(random.integers(len(labels), size=len(ids))),
                "text": synthetic.prose(random, len(ids), 24),
                "vector": pa.FixedSizeListArray.from_arrays(components, synthetic.EMBEDDING_DIMENSION),
            }
        )


def create_indices(dataset: lance.LanceDataset, size: Size) -> None:
    dataset.create_scalar_index("key", "BTREE")
    dataset.create_scalar_index("label", "BITMAP")
    dataset.create_scalar_index("text", "INVERTED")
    # Training on a quarter of the usual sample, in fewer steps, saves minutes.
    steps = min(15, size.partitions // 4)
    dataset.create_index(
        "vector", "IVF_PQ", num_partitions=size.partitions, num_sub_vectors=32, sample_rate=64, max_iters=steps
    )


def articles(rows: int, scale: int) -> Iterator[pa.RecordBatch]:
    random = np.random.default_rng(rows)
    for ids in batches_of(rows):
        yield pa.record_batch(
            {
                "id": pa.array(ids),
                "title": synthetic.prose(random, len(ids), 6),
                "text": synthetic.prose(random, len(ids), ARTICLE_WORDS * scale),
            }
        )


def pictures(rows: int, scale: int) -> Iterator[pa.RecordBatch]:
    """Random bytes after a JPEG's signature. Sizes are log-normal around 16 KB, and one row in 50 has none."""
    random = np.random.default_rng(rows)
    signature = b"\xff\xd8\xff\xe0"
    for ids in batches_of(rows):
        sizes = np.random.default_rng(ids.start).lognormal(math.log(16_000), 0.8, len(ids)).clip(*PICTURE_BYTES)
        images = [
            None if i % 50 == 25 else signature + random.bytes(int(size) * scale - len(signature))
            for i, size in zip(ids, sizes, strict=True)
        ]
        yield pa.record_batch(
            {
                "id": pa.array(ids),
                "caption": synthetic.prose(random, len(ids), 10),
                "image": pa.array(images, pa.binary()),
            }
        )


def training(rows: int) -> Iterator[pa.RecordBatch]:
    """The pictures are ordinary binary, since of a blob column the engine's `take` gives only descriptors."""
    random = np.random.default_rng(rows)
    for ids in batches_of(rows):
        sizes = random.integers(TRAINING_PICTURE_BYTES // 2, TRAINING_PICTURE_BYTES * 3 // 2, len(ids))
        yield pa.record_batch(
            {
                "id": pa.array(ids),
                "label": pa.array(random.integers(1000, size=len(ids))),
                "image": pa.array([random.bytes(int(size)) for size in sizes], pa.binary()),
            }
        )


def contents(table: str, size: Size) -> Iterator[pa.RecordBatch]:
    rows, scale = size.rows_of(table), 10 if table.endswith("_10x") else 1
    match table.partition("_")[0]:
        case "photos":
            return photos(rows)
        case "segments":
            return segments(size)
        case "camera":
            return camera(rows)
        case "indexed":
            return indexed(rows, size.clusters)
        case "training":
            return training(rows)
        case "samples":
            return grouping.samples(rows)
        case "articles":
            return articles(rows, scale)
        case _:
            return pictures(rows, scale)


def ensure(database: Path, table: str, size: Size, log: Callable[[str], None]) -> None:
    """Write a table, unless an earlier run left it whole."""
    location = database / f"{table}.lance"
    if location.exists():
        return
    log(f"writing {table}")
    partial = database / f".{table}.partial"
    shutil.rmtree(partial, ignore_errors=True)
    batches = contents(table, size)
    first = next(batches)
    rows = size.rows_of(table)
    dataset = lance.write_dataset(
        itertools.chain([first], batches),
        partial,
        first.schema,
        max_rows_per_file=rows if table == "segments" else math.ceil(rows / FRAGMENTS),
        data_storage_version="2.2",
    )
    if table == "indexed":
        create_indices(dataset, size)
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
