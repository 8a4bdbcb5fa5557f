"""Writes a table of vectors, and what pylance's exact search answers on it.

    reference.py FOLDER [ROWS DIMENSION QUERIES FORMAT]

With only the folder, it writes the small copy that is committed beside this script.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from lance.arrow import bfloat16_array

FLOAT_METRICS = ["l2", "cosine", "dot"]
# pylance cannot search bfloat16 or int8 columns, nor uint8 by these metrics. Each has a float32 twin.
SEARCHES = {
    "f32": ("f32", FLOAT_METRICS),
    "f16": ("f16", FLOAT_METRICS),
    "f64": ("f64", FLOAT_METRICS),
    "bf16": ("bf16_twin", FLOAT_METRICS),
    "i8": ("integer_twin", FLOAT_METRICS),
    "u8": ("integer_twin", FLOAT_METRICS),
    "bits": ("bits", ["hamming"]),
    "multi": ("multi", FLOAT_METRICS),
    "multi_bits": ("multi_bits", ["hamming"]),
}
CONDITIONS = [None, "id % 3 = 0", "id % 100 = 7 OR id = 1"]


def make_table(random: np.random.Generator, rows: int, dimension: int) -> pa.Table:
    """Row 3 of each single-vector column is null. In f32, row 4 has NaN, 5 is zero and 6 repeats 7."""

    def vectors(values: Any) -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(values, dimension, mask=pa.array(np.arange(rows) == 3))

    def multivectors(values: Any, starts: Any) -> pa.Array:
        members = pa.FixedSizeListArray.from_arrays(pa.array(values), dimension)
        return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), members)

    size = rows * dimension
    f32 = random.normal(size=(rows, dimension)).astype(np.float32)
    f32[4, 1], f32[5], f32[6] = np.nan, 0, f32[7]
    coarse = (random.normal(size=size).astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)
    integers = random.integers(0, 128, size)
    starts = np.concatenate([[0], np.cumsum(random.integers(0, 4, rows))])
    member_size = int(starts[-1]) * dimension
    return pa.table(
        {
            "id": np.arange(rows),
            "f32": vectors(pa.array(f32.ravel())),
            "f16": vectors(pa.array(random.normal(size=size).astype(np.float16))),
            "f64": vectors(pa.array(random.normal(size=size))),
            "bf16": vectors(bfloat16_array(coarse.tolist())),
            "bf16_twin": vectors(pa.array(coarse)),
            "i8": vectors(pa.array(integers, pa.int8())),
            "u8": vectors(pa.array(integers, pa.uint8())),
            "integer_twin": vectors(pa.array(integers.astype(np.float32))),
            "bits": vectors(pa.array(random.integers(0, 256, size), pa.uint8())),
            "multi": multivectors(random.normal(size=member_size).astype(np.float32), starts),
            "multi_bits": multivectors(random.integers(0, 256, member_size).astype(np.uint8), starts),
        }
    )


def main(folder: Path, rows: int, dimension: int, queries: int, file_format: Any) -> None:
    random = np.random.default_rng(rows)
    location = folder / "vectors.lance"
    shutil.rmtree(location, ignore_errors=True)
    dataset = lance.write_dataset(
        make_table(random, rows, dimension), location, data_storage_version=file_format, max_rows_per_file=rows // 2
    )
    dataset.delete("id % 11 = 10")
    cases: list[dict[str, Any]] = []
    for column, (searched, metrics) in SEARCHES.items():
        for metric in metrics:
            for number in range(queries):
                shape = (1 + number % 3, dimension) if column.startswith("multi") else (dimension,)
                query = random.integers(0, 256, shape) if metric == "hamming" else random.normal(size=shape).round(3)
                where = CONDITIONS[number % len(CONDITIONS)]
                nearest = {"column": searched, "q": query, "k": 40, "metric": metric, "use_index": False}
                found = dataset.to_table(
                    columns=["_distance"], nearest=nearest, filter=where, prefilter=True, with_row_id=True
                )
                cases.append(
                    {
                        "column": column,
                        "metric": metric.upper(),
                        "vector": query.ravel().tolist(),
                        "where": where,
                        "rowIds": found["_rowid"].to_pylist(),
                        "distances": [float(f"{d:.8g}") for d in found["_distance"].to_pylist()],
                    }
                )
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    (folder / "answers.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    sizes = sys.argv[2:] or ["40", "11", "2", "2.2"]
    main(Path(sys.argv[1]), int(sizes[0]), int(sizes[1]), int(sizes[2]), sizes[3])
