"""Writes tables in format 2.0 that have a vector index, each named <index type>-<metric>.

    indexed.py FOLDER ROWS DIMENSION NAME...

Like embeddings, the vectors are clustered, and vary in far fewer directions than they have components.
After indexing, every 50th row is deleted and 100 rows are appended.
"""

import math
import sys
from typing import Any

import lance
import numpy as np
import pyarrow as pa

APPENDED = 100


def write(location: str, rows: int, dimension: int, index_type: str, metric: str) -> None:
    random = np.random.default_rng(0)
    total = rows + APPENDED
    centres = random.normal(size=(50, 12)) * 2
    latent = centres[random.integers(0, len(centres), total)] + random.normal(size=(total, 12))
    vectors = latent @ random.normal(size=(12, dimension)) + random.normal(size=(total, dimension)) / 4
    values = np.packbits(np.tile(vectors, 8) > 0) if metric == "hamming" else vectors.astype(np.float32).ravel()
    table = pa.table({"id": np.arange(total), "vector": pa.FixedSizeListArray.from_arrays(values, dimension)})
    dataset = lance.write_dataset(table[:rows], location, data_storage_version="2.0", max_rows_per_file=rows // 4)
    options: dict[str, Any] = {"num_sub_vectors": dimension // 8} if index_type.endswith("PQ") else {}
    dataset.create_index("vector", index_type, metric=metric, num_partitions=math.isqrt(rows) // 2, **options)
    dataset.delete("id % 50 = 49")
    lance.write_dataset(table[rows:], location, mode="append")


if __name__ == "__main__":
    for name in sys.argv[4:]:
        write(f"{sys.argv[1]}/{name}.lance", int(sys.argv[2]), int(sys.argv[3]), *name.split("-"))
