"""The table that is grouped, and the engine's way to group it."""

from collections.abc import Iterator
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import acero

CLASSES = 1000
SPLITS = {"train": 0.8, "validation": 0.1, "test": 0.1}
# The share of rows that take the hash of a random row of the table.
COPIES = 0.01
WRITE_ROWS = 100_000
# The engine is fastest with batches of this many rows.
SCAN_ROWS = 1 << 18


def hashes(numbers: Any) -> pa.Array:
    """32 hexadecimal digits for each number, like an MD5. An odd factor permutes the 64-bit numbers."""
    factors = np.array([0x9E3779B97F4A7C15, 0xD1342543DE82EF95], dtype=np.uint64)
    digits = ((numbers.astype(np.uint64)[:, None] + 1) * factors).astype(">u8").tobytes().hex().encode()
    offsets = np.arange(len(numbers) + 1, dtype=np.int32) * 32
    return pa.StringArray.from_buffers(len(numbers), pa.py_buffer(offsets), pa.py_buffer(digits))


def samples(rows: int) -> Iterator[pa.RecordBatch]:
    """The classes' sizes fall as 1 / rank."""
    random = np.random.default_rng(rows)
    labels = pa.array([f"class {i}" for i in range(CLASSES)])
    weights = 1 / np.arange(1, CLASSES + 1)
    for start in range(0, rows, WRITE_ROWS):
        ids = np.arange(start, min(start + WRITE_ROWS, rows))
        count = len(ids)
        yield pa.record_batch(
            {
                "label": labels.take(random.choice(CLASSES, count, p=weights / weights.sum())),
                "split": pa.array(SPLITS).take(random.choice(len(SPLITS), count, p=list(SPLITS.values()))),
                "score": random.random(count),
                "hash": hashes(np.where(random.random(count) < COPIES, random.integers(rows, size=count), ids)),
            }
        )


def largest(groups: pa.Table, keys: list[str], first: int) -> tuple[int, pa.Table]:
    order = [("count", "descending"), *((key, "ascending") for key in keys)]
    return groups.num_rows, groups.take(pc.select_k_unstable(groups, first, order))


def class_balance(dataset: lance.LanceDataset, first: int) -> tuple[int, pa.Table]:
    """Streams the scan into the kernel of pyarrow's `group_by`, which is faster than gathering a table for it."""
    keys = ["label", "split"]
    reader = dataset.scanner(columns=[*keys, "score"], batch_size=SCAN_ROWS, scan_in_order=False).to_reader()
    functions = [([], "hash_count_all", None, "count"), ("score", "hash_mean", None, "mean")]
    plan = [
        acero.Declaration("record_batch_reader_source", acero.RecordBatchReaderSourceNodeOptions(reader)),
        acero.Declaration("aggregate", acero.AggregateNodeOptions(functions, keys)),
    ]
    return largest(acero.Declaration.from_sequence(plan).to_table(), keys, first)


def duplicates(dataset: lance.LanceDataset, first: int) -> tuple[int, pa.Table]:
    """One thread is faster where nearly every key is distinct, since the threads' groups would have to be merged."""
    rows = dataset.to_table(["hash"], batch_size=SCAN_ROWS)
    groups = rows.group_by("hash", use_threads=False).aggregate([([], "count_all")]).rename_columns(["hash", "count"])
    return largest(groups.filter(pc.field("count") > 1), ["hash"], first)


def answer(result: tuple[int, pa.Table]) -> list[Any]:
    count, groups = result
    return [count, [list(group.values()) for group in groups.to_pylist()]]
