"""The engine: pylance in-process, on a dataset that is already open."""

import ctypes
import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grouping
import lance
import numpy as np
import pyarrow.compute as pc
import worker
from answers import column_digests, digest, table_digests, up_to_ties
from inputs import PAGE_ROWS
from tables import INDEXED_SCALARS, SCALARS
from workloads import NEIGHBOURS, PROBES, REFINE

# On large cells, batches of this many rows are two or three times as fast as those of the default size.
LARGE_CELL_BATCH = 128


@functools.cache
def open_dataset(location: str) -> lance.LanceDataset:
    dataset = lance.dataset(location)
    for index in dataset.describe_indices():
        dataset.prewarm_index(index.name)
    return dataset


def take(dataset: lance.LanceDataset, offsets: list[int]) -> Any:
    return dataset.take(offsets, columns=SCALARS)


def blobs(dataset: lance.LanceDataset, offsets: list[int]) -> Any:
    return dataset.read_blobs("thumbnail", indices=offsets, preserve_order=True)


def nearest(dataset: lance.LanceDataset, vector: list[float], where: str | None = None, **settings: int) -> Any:
    query = {"column": "vector", "q": np.array(vector, dtype=np.float32), "k": NEIGHBOURS, **settings}
    return dataset.to_table(columns=["id", "_distance"], nearest=query, filter=where, prefilter=True)


def approximate(dataset: lance.LanceDataset, given: dict[str, Any]) -> Any:
    return nearest(dataset, given["input"], given["where"], nprobes=PROBES, refine_factor=REFINE)


def search(dataset: lance.LanceDataset, words: str) -> Any:
    return dataset.to_table(columns=["id", "_score"], full_text_query=words, limit=NEIGHBOURS)


def export(dataset: lance.LanceDataset, _: int) -> Any:
    """Drops each batch as it comes, which is faster than gathering a table. The answer reads them again."""
    scanner = dataset.scanner(with_row_id=True, batch_size=LARGE_CELL_BATCH)
    for _batch in scanner.to_batches():
        pass
    return scanner


@functools.cache
def keep_freed_memory() -> None:
    """Left alone, glibc returns each batch's pages to the kernel, and a take of large cells costs twice as much."""
    trim_threshold, top_pad, mmap_threshold = -1, -2, -3
    for option, size in {trim_threshold: 1 << 30, top_pad: 64 << 20, mmap_threshold: 32 << 20}.items():
        ctypes.CDLL(None).mallopt(option, size)


def epoch(dataset: lance.LanceDataset, given: dict[str, Any]) -> Any:
    """Takes two batches at a time, as the client does, and drops each. The answer reads them again."""
    keep_freed_memory()
    with ThreadPoolExecutor(2) as pool:
        for _rows in pool.map(lambda offsets: dataset.take(offsets).num_rows, given["batches"]):
            pass
    return map(dataset.take, given["batches"])


def count_large(dataset: lance.LanceDataset, where: str) -> Any:
    return dataset.scanner(columns=[], with_row_id=True, filter=where, batch_size=LARGE_CELL_BATCH).count_rows()


def picture_page(dataset: lance.LanceDataset, start: int) -> Any:
    rows = dataset.take(range(start, start + PAGE_ROWS), columns=["id", "caption", "image"])
    return rows, pc.binary_length(rows["image"])


def picture_page_answer(result: Any) -> Any:
    rows, sizes = result
    values = rows.drop_columns("image").to_pylist()
    images = rows["image"].drop_null()
    return [list(zip(values, sizes.to_pylist(), strict=True)), [digest(images[i].as_py()) for i in (0, -1)]]


def matches(rows: Any) -> list[list[Any]]:
    return [list(row.values()) for row in rows.to_pylist()]


def digests(read: list[tuple[int, bytes]]) -> list[str]:
    return [digest(payload) for _, payload in read]


CALLS: worker.Calls = {
    "take": (take, lambda rows: rows.to_pylist()),
    "blobs": (blobs, digests),
    "inline": (
        lambda dataset, offsets: (take(dataset, offsets), blobs(dataset, offsets)),
        lambda both: [both[0].to_pylist(), digests(both[1])],
    ),
    "count": (lambda dataset, where: dataset.count_rows(filter=where), int),
    "count-large": (count_large, int),
    "nearest": (nearest, matches),
    "approximate": (approximate, matches),
    "search": (search, lambda rows: up_to_ties(matches(rows))),
    "find": (lambda dataset, where: dataset.to_table(INDEXED_SCALARS, where), lambda rows: rows.to_pylist()),
    "export": (export, lambda scanner: column_digests(scanner.to_batches())),
    "groups": (grouping.class_balance, grouping.answer),
    "duplicates": (grouping.duplicates, grouping.answer),
    "epoch": (epoch, table_digests),
    "picture-page": (picture_page, picture_page_answer),
}


if __name__ == "__main__":
    worker.serve(open_dataset, CALLS)
