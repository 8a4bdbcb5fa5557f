"""The engine: pylance in-process, on a dataset that is already open.

It speaks the protocol of bench/driver: a job a line in, a result a line out. Only the calls are
timed, and they end at Arrow data or bytes; turning those into an answer to compare is not.
"""

import functools
import hashlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import lance
import numpy as np
from tables import SCALARS

open_dataset = functools.cache(lance.dataset)


def take(dataset: lance.LanceDataset, offsets: list[int]) -> Any:
    return dataset.take(offsets, columns=SCALARS)


def blobs(dataset: lance.LanceDataset, offsets: list[int]) -> Any:
    return dataset.read_blobs("thumbnail", indices=offsets, preserve_order=True)


def nearest(dataset: lance.LanceDataset, vector: list[float]) -> Any:
    query = {"column": "vector", "q": np.array(vector, dtype=np.float32), "k": 10}
    return dataset.to_table(columns=["id", "_distance"], nearest=query)


def digests(read: list[tuple[int, bytes]]) -> list[str]:
    return [hashlib.sha256(payload).hexdigest() for _, payload in read]


# Each call, and what makes an answer of its result.
CALLS: dict[str, tuple[Callable[[lance.LanceDataset, Any], Any], Callable[[Any], Any]]] = {
    "take": (take, lambda rows: rows.to_pylist()),
    "blobs": (blobs, digests),
    "inline": (
        lambda dataset, offsets: (take(dataset, offsets), blobs(dataset, offsets)),
        lambda both: [both[0].to_pylist(), digests(both[1])],
    ),
    "count": (lambda dataset, where: dataset.count_rows(filter=where), int),
    "nearest": (nearest, lambda rows: [[r["id"], r["_distance"]] for r in rows.to_pylist()]),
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
