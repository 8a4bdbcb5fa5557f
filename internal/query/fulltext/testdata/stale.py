"""Writes a text index that has three rows under both their old and their new words. It needs pylance 4.0.2."""

import shutil
from pathlib import Path

import lance
import pyarrow as pa

path = Path(__file__).with_name("stale.lance")
shutil.rmtree(path, ignore_errors=True)
ids = range(10)
dataset = lance.write_dataset(
    pa.table({"id": ids, "body": ["dogs running"] * 10, "untouched": ids}), path, max_rows_per_file=5
)
dataset.create_scalar_index("body", "INVERTED")
dataset.merge_insert("id").when_matched_update_all().execute(pa.table({"id": [2, 3, 4], "body": ["cats"] * 3}))
lance.dataset(path).optimize.optimize_indices(num_indices_to_merge=9)
shutil.rmtree(path / "_transactions")
