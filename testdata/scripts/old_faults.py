"""Writes testdata/old_faults: tables that show a fault of one release, and that the random generator rarely draws.

Name a table, and run this with the release in its name.
"""

from functools import partial

import lance
import pyarrow as pa
from database import write_database

# A chunk counts its levels in 16 bits, which a run of this many null or empty lists overflows. The writer uses chunks
# only if there are enough values for the levels, so the columns open with long lists.
RUN, LONG = 70_000, list(range(2048))


def write_wrapped_bit_packing(uri: str) -> None:
    lists = pa.array([LONG] * 8 + [None] * RUN + [LONG], pa.list_(pa.int16()))
    lance.write_dataset(pa.table({"lists": lists}), uri, data_storage_version="2.1")


def write_wrapped_runs(uri: str) -> None:
    nested = pa.array([[LONG] * 8, [[2]] + [[]] * RUN, [[7], []]], pa.list_(pa.list_(pa.int16())))
    lance.write_dataset(pa.table({"nested": nested}), uri, data_storage_version="2.2")


def write_wide_indices(uri: str) -> None:
    """Two dictionaries meet in one page, whose indices outgrow the column's int8."""
    indices = pa.array(range(100), pa.int8())
    chunks = [pa.DictionaryArray.from_arrays(indices, [f"{name}{i}" for i in range(100)]) for name in "ab"]
    lance.write_dataset(pa.table({"word": pa.chunked_array(chunks)}), uri, data_storage_version="2.1")


def write_strings_as_lists(uri: str) -> None:
    """The first files of format 2.0 hold a string as a list of bytes."""
    lance.write_dataset(pa.table({"text": ["one", None, "", "żółć"], "after": range(4)}), uri, use_legacy_format=False)


def compact_by_copying(uri: str, rows: pa.Table, version: str) -> lance.LanceDataset:
    dataset = lance.write_dataset(rows, uri, data_storage_version=version, max_rows_per_file=2, max_rows_per_group=2)
    dataset.optimize.compact_files(compaction_mode="force_binary_copy")
    return dataset


def write_packed_struct_dropped(uri: str, version: str) -> None:
    """The compaction lists columns for a packed struct's fields, and so the wrong ones for a to d."""
    packed = pa.field("packed", pa.struct({"x": pa.int32(), "y": pa.int32()}), metadata={"packed": "true"})
    schema = pa.schema([packed, *((name, pa.int32()) for name in "abcd")])
    rows = pa.table([[{"x": 1, "y": 2}] * 4, *(range(first, first + 4) for first in (10, 20, 30, 40))], schema=schema)
    compact_by_copying(uri, rows, version).drop_columns(["packed"])


def write_lost_levels(uri: str) -> None:
    """The compaction leaves out what told a null struct from a struct of nulls."""
    structs = pa.array([None, {"x": None}] * 2, pa.struct({"x": pa.int32()}))
    compact_by_copying(uri, pa.table({"id": range(4), "struct": structs}), "2.1")


def write_repeated_fragment_id(uri: str) -> None:
    lance.write_dataset(pa.table({"id": [0, 1]}), uri, max_rows_per_file=1, max_rows_per_group=1)
    fragment = lance.fragment.LanceFragment.create(uri, pa.table({"id": [2]}), fragment_id=1)
    lance.LanceDataset.commit(uri, lance.LanceOperation.Append([fragment]), read_version=1)


if __name__ == "__main__":
    write_database(
        "old_faults",
        {
            "wrapped_bit_packing_by_6.0.1": write_wrapped_bit_packing,
            "wrapped_runs_by_6.0.1": write_wrapped_runs,
            "wide_indices_by_10.0.0": write_wide_indices,
            "strings_as_lists_by_0.13.0": write_strings_as_lists,
            "packed_struct_dropped_by_3.0.2": partial(write_packed_struct_dropped, version="2.0"),
            "packed_struct_dropped_by_4.0.2": partial(write_packed_struct_dropped, version="2.1"),
            "lost_levels_by_3.0.2": write_lost_levels,
            "repeated_fragment_id_by_4.0.2": write_repeated_fragment_id,
        },
    )
