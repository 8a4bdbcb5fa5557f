"""The engine: pylance in-process, on a dataset that is already open.

It speaks the protocol of bench/driver: a job a line in, a result a line out. Only the calls are
timed, and they end at Arrow data or bytes; turning those into an answer to compare is not.
"""

import functools
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import lance
import numpy as np
import pyarrow.compute as pc
from answers import column_digests, digest, up_to_ties
from tables import INDEXED_SCALARS, SCALARS
from workloads import NEIGHBOURS, PAGE_ROWS, PROBES, REFINE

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


# Each call, and what makes an answer of its result.
CALLS: dict[str, tuple[Callable[[lance.LanceDataset, Any], Any], Callable[[Any], Any]]] = {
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
    "picture-page": (picture_page, picture_page_answer),
}


def run(job: dict[str, Any]) -> dict[str, Any]:
    dataset = open_dataset(job["table"])
    call, answer = CALLS[job["call"]]
    if not job["seconds"]:
        return {"answer": answer(call(dataset, job["inputs"][0]))}
    latencies = []
    cpu, start = time.process_time(), time.perf_counter()
    for given in job["inputs"]:
        began = time.perf_counter()
        call(dataset, given)
        ended = time.perf_counter()
        latencies.append(ended - began)
        if ended - start > job["seconds"]:
            break
    seconds = time.perf_counter() - start
    return {"latencies": latencies, "seconds": seconds, "cpu_seconds": time.process_time() - cpu}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(run(json.loads(line))), flush=True)
