"""Writes steps.lance: enough rows for many windows of a scan, each worked out from its id."""

import shutil
from pathlib import Path

import lance
import pyarrow as pa

ids = range(40_000)
table = pa.table(
    {
        "id": pa.array(ids, pa.int32()),
        "step": pa.array([i * 7919 % 101 for i in ids], pa.int8()),
        "name": [None if i % 13 == 0 else "long " * 4 + str(i % 37) for i in ids],
    }
)
path = Path(__file__).with_name("steps.lance")
shutil.rmtree(path, ignore_errors=True)
lance.write_dataset(table, path, max_rows_per_file=17_000).delete("id % 1000 = 5")
