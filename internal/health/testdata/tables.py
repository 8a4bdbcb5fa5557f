"""Writes modest tables that set off each finding at its default threshold, and near misses.

Usage: tables.py DATABASE. Prints, as JSON, the data files that each table's manifest lists.
"""

import json
import sys
import uuid
from datetime import timedelta
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa

DATABASE = Path(sys.argv[1])
RANDOM = np.random.default_rng(4)


def write(name: str, table: pa.Table, **options: Any) -> lance.LanceDataset:
    return lance.write_dataset(table, DATABASE / f"{name}.lance", **options)


def numbers(rows: int) -> pa.Table:
    return pa.table({"id": np.arange(rows), "score": RANDOM.random(rows)})


def payloads(rows: int, size: int) -> list[bytes]:
    return [RANDOM.bytes(size) for _ in range(rows)]


def blobs(rows: int, size: int, metadata: dict[str, str] | None = None) -> pa.Table:
    schema = pa.schema([pa.field("id", pa.int64()), lance.blob_field("video")], metadata=metadata)
    return pa.table([np.arange(rows), lance.blob_array(payloads(rows, size))], schema=schema)


def vectors(rows: int) -> pa.Table:
    components = pa.array(RANDOM.random(rows * 16, dtype=np.float32))
    return pa.table({"vector": pa.FixedSizeListArray.from_arrays(components, 16)})


write("healthy", numbers(3000), max_rows_per_file=1500)
write("three_appends", numbers(30), max_rows_per_file=10)
write("small_files", blobs(12, 2000), max_rows_per_file=2)
write("side_files", blobs(12, 200_000), max_rows_per_file=2)
write("in_data_file", blobs(200, 30_000))

write("heavy", numbers(100).append_column("image", [payloads(100, 20_000)]))
write("light", numbers(10_000).append_column("digest", [payloads(10_000, 32)]))
pair = pa.StructArray.from_arrays([payloads(60, 10_000), payloads(60, 10_000)], ["left", "right"])
write("heavy_pair", numbers(60).append_column("eyes", pair))

write("deleted", numbers(2000)).delete("id % 2 = 0")
write("few_deleted", numbers(20_000)).delete("id < 300")

for name in ("overwritten", "cleaned"):
    write(name, numbers(100_000))
    overwritten = write(name, numbers(100_000), mode="overwrite")
overwritten.cleanup_old_versions(older_than=timedelta(0))

versioned = write("versions", numbers(10))
for number in range(100):
    versioned.update_config({"number": str(number)})

for rows in (50_000, 2000, 2000):
    write("uneven", numbers(rows), mode="append")

write("vectors", vectors(6000))
write("vectors_indexed", vectors(6000)).create_index("vector", "IVF_FLAT", num_partitions=2)
for name in ("stale", "refreshed"):
    write(name, numbers(2000)).create_scalar_index("id", "BTREE")
    appended = write(name, numbers(1500), mode="append")
appended.optimize.optimize_indices(num_indices_to_merge=0)

logged = write("logged", numbers(10))
logged.initialize_mem_wal()
shard = logged.mem_wal_writer(str(uuid.uuid4()))
shard.put(numbers(5))
shard.close()

managed = write("managed", blobs(8, 200_000, {"lance.blob.managed": "true"}), max_rows_per_file=2)
managed.delete("id = 0")

source = write("clone_source", blobs(8, 200_000), max_rows_per_file=2)
source.shallow_clone(DATABASE / "clone.lance", 1)
branch = write("branched", blobs(2, 200_000)).create_branch("team/cuts")
lance.write_dataset(blobs(3, 300_000), branch, mode="append")

listed = {
    path.stem: [file.path for fragment in lance.dataset(path).get_fragments() for file in fragment.data_files()]
    for path in DATABASE.glob("*.lance")
}
print(json.dumps(listed))
