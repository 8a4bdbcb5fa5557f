"""Writes testdata/unsupported: tables that pylance writes, and that must be refused by name."""

import os

import lance
import pyarrow as pa
from database import write_database


def write_format_23(uri: str) -> None:
    lance.write_dataset(pa.table({"id": [0, 1]}), uri, data_storage_version="2.3")


def write_overlay(uri: str) -> None:
    """A reader that overlooked the overlay would give 1 where the table holds 5."""
    os.environ["LANCE_ENABLE_UNSTABLE_DATA_OVERLAY_FILES"] = "1"
    dataset = lance.write_dataset(pa.table({"id": [0, 1]}), uri)
    with dataset.get_fragments()[0].write_overlay(["id"]) as writer:
        writer.write_batch(pa.table({"_rowaddr": pa.array([1], pa.uint64()), "id": [5]}))
        group = writer.finish()
    assert group is not None
    lance.LanceDataset.commit(dataset, lance.LanceOperation.DataOverlay([group]), read_version=1)


if __name__ == "__main__":
    write_database("unsupported", {"format_23": write_format_23, "overlay": write_overlay})
