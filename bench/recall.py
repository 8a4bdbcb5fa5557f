"""Judges approximate answers by the exact ones, which numpy works out with no index."""

import math
from pathlib import Path
from typing import Any

import lance
import numpy as np
import numpy.typing as npt
from processes import BenchmarkError
from workloads import NEIGHBOURS


def exact_distances(table: Path, queries: list[dict[str, Any]]) -> npt.NDArray[np.float32]:
    """The squared distance from each query to each row. It is infinite if the row has another label."""
    vectors = np.array([query["input"] for query in queries], dtype=np.float32)
    dataset = lance.dataset(table)
    distances = np.empty((len(queries), dataset.count_rows()), dtype=np.float32)
    for batch in dataset.to_batches(columns=["id", "label", "vector"]):
        rows = batch["vector"].flatten().to_numpy().reshape(len(batch), -1)
        block = (vectors**2).sum(1)[:, None] - 2 * vectors @ rows.T + (rows**2).sum(1)
        labels = batch["label"].dictionary_encode()
        conditions = [f"label = '{label}'" for label in labels.dictionary.to_pylist()]
        for row, query in zip(block, queries, strict=True):
            if query["where"]:
                row[~np.equal(conditions, query["where"])[labels.indices.to_numpy()]] = np.inf
        first = batch["id"][0].as_py()
        distances[:, first : first + len(batch)] = block
    return distances


def recall(name: str, answers: list[list[tuple[int, float]]], distances: npt.NDArray[np.float32]) -> float:
    """The share of the true neighbours that were found. A row with a wrong distance or label ends the run."""
    found = wanted = 0
    for answer, exact in zip(answers, distances, strict=True):
        for row, distance in answer:
            if not math.isclose(distance, exact[row], rel_tol=1e-3):
                raise BenchmarkError(f"{name} puts row {row} at a distance of {distance}, and it is at {exact[row]}")
        nearest = {row for row in np.argpartition(exact, NEIGHBOURS)[:NEIGHBOURS] if np.isfinite(exact[row])}
        found += len(nearest & {row for row, _ in answer})
        wanted += len(nearest)
    return found / wanted
