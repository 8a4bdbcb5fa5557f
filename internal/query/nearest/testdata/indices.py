"""Writes tables with vector indices, and records how many of the true neighbours pylance finds through each.

    indices.py FOLDER small|old|full

Except for history, a table has a version for each of its indices, so that they share its rows. The committed folders
are indexed/15 (small, from pylance 15), and indexed/0.38 and indexed/4 (old, from those releases).
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa

Case = tuple[str, str, dict[str, Any]]  # the kind, the metric and further options

SETTINGS = [(2, 1), (3, 3)]  # probes and refine
METRICS = ["l2", "cosine", "dot"]
PQ8, PQ4 = {"num_sub_vectors": 4}, {"num_sub_vectors": 12, "num_bits": 4}
ONE_GRAPH = {"num_partitions": 1, "m": 4, "ef_construction": 40}

# Each table has a name, a component type, a number of rows, a dimension and its indices.
Tables = list[tuple[str, str, int, int, list[Case]]]

SMALL: Tables = [
    (
        "floats",
        "float16",
        600,
        24,
        [
            ("IVF_PQ", "l2", PQ8),
            ("IVF_PQ", "dot", PQ4),
            ("IVF_PQ", "cosine", {**PQ4, "skip_transpose": True}),
            ("IVF_FLAT", "cosine", {}),
            ("IVF_SQ", "dot", {}),
            ("IVF_RQ", "cosine", {"num_bits": 1}),
            ("IVF_RQ", "l2", {}),
            ("IVF_PQ", "dot", {**PQ4, "index_file_version": "legacy"}),
        ],
    ),
    ("graph", "float16", 500, 8, [("IVF_HNSW_SQ", "l2", ONE_GRAPH)]),
    ("bits", "uint8", 400, 9, [("IVF_FLAT", "hamming", {})]),
    ("multi", "float16", 900, 8, [("IVF_SQ", "cosine", {})]),
]
OLD: Tables = [("floats", "float32", 300, 24, [("IVF_PQ", "l2", PQ4), ("IVF_RQ", "l2", {}), ("IVF_RQ", "dot", {})])]
QUANTIZERS = [("FLAT", {}), ("SQ", {}), ("PQ", PQ8), ("PQ", PQ4), ("RQ", {"num_bits": 1}), ("RQ", {})]
FULL: Tables = [
    ("floats", "float32", 1500, 24, [(f"IVF_{q}", m, options) for q, options in QUANTIZERS for m in METRICS]),
    ("wide", "float32", 600, 136, [("IVF_RQ", METRICS[bits % 3], {"num_bits": bits}) for bits in range(1, 10)]),
    ("doubles", "float64", 600, 32, [(f"IVF_{q}", "l2", options) for q, options in QUANTIZERS if options != PQ4]),
    (
        "graph",
        "float32",
        6000,
        24,
        [(f"IVF_HNSW_{q}", m, options | ONE_GRAPH) for (q, options), m in zip(QUANTIZERS, METRICS * 2, strict=True)],
    ),
    ("bits", "uint8", 6000, 16, [("IVF_FLAT", "hamming", {}), ("IVF_HNSW_FLAT", "hamming", ONE_GRAPH)]),
    ("multi", "float32", 3000, 24, [("IVF_PQ", "cosine", PQ8), ("IVF_FLAT", "cosine", {})]),
]


def vectors(random: np.random.Generator, count: int, dimension: int, component: str) -> np.ndarray:
    """Overlapping clusters, away from the origin."""
    size = dimension * 8 if component == "uint8" else dimension
    centres = np.random.default_rng(size).normal(0.3, 1, (12, size))
    points = centres[random.integers(len(centres), size=count)] + random.normal(0, 0.8, (count, size))
    return np.packbits(points > 0, axis=1) if component == "uint8" else points.astype(component)


def nearest(dataset: lance.LanceDataset, query: np.ndarray, metric: str, **options: Any) -> list[int]:
    search = {"column": "vector", "q": query, "k": 10, "metric": metric, **options}
    ids: list[int] = dataset.to_table(columns=["id", "_distance"], nearest=search)["id"].to_pylist()
    return ids


def write(folder: Path, name: str, component: str, count: int, dimension: int, cases: list[Case]) -> dict[str, Any]:
    random = np.random.default_rng(count)
    column = pa.FixedSizeListArray.from_arrays(vectors(random, count, dimension, component).ravel(), dimension)
    queries = vectors(random, 12, dimension, component)
    if name == "multi":
        column = pa.ListArray.from_arrays(np.arange(0, count + 1, 3, dtype="int32"), column)
        queries = vectors(random, 24, dimension, component).reshape(12, 2, dimension)
    if component != "uint8":
        queries = np.round(queries.astype("float32") * 16) / 16
    table = pa.table({"id": np.arange(len(column), dtype="int32"), "vector": column})
    dataset = lance.write_dataset(table, folder / f"{name}.lance", max_rows_per_file=len(column) // 2)
    indices = []
    for kind, metric, options in cases:
        centroids = {"num_partitions": 6, "max_iters": 5} | options
        if centroids["num_partitions"] > 1 and component != "uint8":  # Given these, the writer keeps them all.
            given = vectors(random, 6, dimension, "float32")
            given /= np.linalg.norm(given, axis=1, keepdims=True) if metric == "cosine" else 1
            centroids["ivf_centroids"] = pa.FixedSizeListArray.from_arrays(given.astype(component).ravel(), dimension)
        dataset.create_index("vector", kind, metric=metric, replace=True, **centroids)
        found = [
            {
                "probes": p,
                "refine": r,
                "ids": [nearest(dataset, q, metric, nprobes=p, refine_factor=r) for q in queries],
            }
            for p, r in SETTINGS
            if "index_file_version" not in options
        ]
        label = " ".join([kind, metric, *(f"{key}={value}" for key, value in options.items())])
        indices.append(
            {"label": label, "version": dataset.version, "kind": kind, "metric": metric.upper(), "found": found}
        )
    return {"table": name, "queries": queries.reshape(len(queries), -1).tolist(), "indices": indices}


def write_history(location: Path) -> None:
    """An index in two segments, then deleted, updated and appended rows. Every tenth vector is null."""
    points = vectors(np.random.default_rng(0), 900, 8, "float16")
    nulls = pa.array(np.arange(900) % 10 == 9)
    table = pa.table(
        {
            "id": np.arange(900, dtype="int32"),
            "vector": pa.FixedSizeListArray.from_arrays(points.ravel(), 8, mask=nulls),
        }
    )
    dataset = lance.write_dataset(table[:500], location, max_rows_per_file=250)
    dataset.create_index("vector", "IVF_FLAT", name="near", num_partitions=8)
    dataset.insert(table[500:800])
    dataset.optimize.optimize_indices(num_indices_to_merge=0)
    dataset.delete("id % 7 = 0")
    moved = table[100:140].set_column(1, "vector", table["vector"][600:640])
    dataset.merge_insert("id").when_matched_update_all().execute(moved)
    dataset.insert(table[800:])


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    shutil.rmtree(folder, ignore_errors=True)
    answers = [write(folder, *table) for table in {"small": SMALL, "old": OLD, "full": FULL}[sys.argv[2]]]
    if sys.argv[2] == "small":
        write_history(folder / "history.lance")
    for transactions in folder.glob("*/_transactions"):
        shutil.rmtree(transactions)
    (folder / "answers.json").write_text(json.dumps(answers, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
