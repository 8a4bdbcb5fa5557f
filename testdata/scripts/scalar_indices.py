"""Writes testdata/scalar_indices: small tables whose indices have small pages and zones.

A table with a release in its name needs that release. The others need the one in requirements.txt.
"""

import random
import shutil
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from functools import partial
from math import inf, nan
from typing import Any

import lance
import pyarrow as pa
from database import write_database
from lance.fragment import DeletionFile
from lance.indices import IndexConfig

WORDS = ["", "a", "ab", "ab\0", "abc", "abd", "Cat", "cat", "catalog", "żółć", "Kiſs", "hé llo", "x" * 300 + "yz9"]
NUMBERS = [nan, -nan, -inf, inf, -0.0, 0.0, 0.1, -1.5, 2.0, 2.5]
SMALL = {"BTREE": {"zone_size": 16}, "ZONEMAP": {"rows_per_zone": 8}}


def index(dataset: lance.LanceDataset, column: str, kind: str) -> None:
    config = IndexConfig(kind.lower(), SMALL[kind]) if kind in SMALL else kind
    dataset.create_scalar_index(column, config, name=f"{column}_{kind.lower()}")


def write_types(uri: str) -> None:
    """Each column draws from a few values, in runs so that zones differ."""
    draw = random.Random(1)

    def column(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
        runs = [draw.sample([*values, None], 2) for _ in range(16)]
        return pa.array([draw.choice(run) for run in runs for _ in range(6)], kind)

    counts = [-86_400_000, -1, 0, 1, 2, 1000, 86_400_000]
    columns = {
        "flag": column([True, False], pa.bool_()),
        "int8": column([-128, -1, 0, 2, 3, 127], pa.int8()),
        "uint64": column([0, 2, 2**63, 2**64 - 1], pa.uint64()),
        "float16": column(NUMBERS, pa.float32()).cast(pa.float16()),
        "float32": column(NUMBERS, pa.float32()),
        "decimal": column([Decimal(x) for x in ("-300", "-1.5", "0", "0.1", "2.5")], pa.decimal128(9, 2)),
        "large": column(WORDS, pa.large_string()),
        "bytes": column([b"\0\0", b"ab", b"\xff\0", b"\xff\xff"], pa.binary(2)),
        "day": column([-1, 0, 1, 2], pa.date32()),
        "instant": column(counts, pa.timestamp("ms", "Europe/Paris")),
        "inner": column([{"n": 2}, {"n": 3}, {"n": None}], pa.struct({"n": pa.int32()})),
        "numbers": column([[], [2], [2, 3], [None, 3]], pa.large_list(pa.int16())),
    }
    dataset = lance.write_dataset(pa.table(columns), uri, max_rows_per_file=48)
    for name in list(columns)[:-2] + ["inner.n"]:
        for kind in ("BTREE", "BITMAP", "ZONEMAP"):
            index(dataset, name, kind)
    index(dataset, "numbers", "LABEL_LIST")
    index(dataset, "large", "NGRAM")
    index(dataset, "int8", "BLOOMFILTER")
    dataset.cleanup_old_versions(timedelta(0))


def rows(ids: range, seed: int = 0) -> pa.Table:
    draw = random.Random(ids.start + seed)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "score": [draw.choice([*NUMBERS, None, i / 4, i / 4, i / 4, i / 4]) for i in ids],
            "label": [draw.choice([*WORDS[:8], None]) for _ in ids],
            "tags": [draw.choice([None, [], ["a"], ["a", "cat"], ["cat", None], ["ab"]]) for _ in ids],
            "zoned": [None if i % 29 == 0 else i // 10 + seed for i in ids],
            "text": [None if i % 7 == 0 else " ".join(draw.sample(WORDS[:-1], 2)) for i in ids],
        }
    )


KINDS = {"score": "BTREE", "label": "BITMAP", "tags": "LABEL_LIST", "zoned": "ZONEMAP", "text": "NGRAM"}


def write_history(uri: str, stable: bool = False, deferred: bool = False) -> None:
    """Every version is kept, and is a case."""
    remapping = {"defer_index_remap": True} if deferred else {}
    dataset = lance.write_dataset(rows(range(240)), uri, max_rows_per_file=80, enable_stable_row_ids=stable)
    dataset.delete("id IN (3, 4, 5, 80)")
    for column, kind in KINDS.items():
        index(dataset, column, kind)
    dataset.delete("id % 9 = 1 OR id BETWEEN 70 AND 79")
    dataset = lance.write_dataset(rows(range(240, 270)), uri, mode="append")
    dataset.update({"score": "2.25", "label": "'cat'", "zoned": "3"}, "id % 31 = 2")
    dataset.optimize.compact_files(target_rows_per_fragment=120, **remapping)
    # A merge of only some columns rewrites them in place.
    dataset.merge_insert("id").when_matched_update_all().execute(rows(range(200, 230), 5).drop_columns(["text"]))
    dataset.optimize.optimize_indices()
    dataset.delete("id % 17 = 0")
    dataset.optimize.compact_files(target_rows_per_fragment=1000, **remapping)


def write_last_version(uri: str, stable: bool) -> None:
    """Old releases keep the entries of rewritten rows in their indices."""
    write_history(uri, stable)
    lance.dataset(uri).cleanup_old_versions(timedelta(0))


def write_shifted(uri: str) -> None:
    """The compaction moves entries to earlier pages, and leaves as many pages as there were."""
    dataset = lance.write_dataset(rows(range(96)), uri, max_rows_per_file=48)
    index(dataset, "score", "BTREE")
    dataset.delete("id % 20 = 3")
    dataset.optimize.compact_files()
    dataset.cleanup_old_versions(timedelta(0))


def write_emptied(uri: str) -> None:
    """The second compaction ignores the first one's moves, so the index claims a fragment and has none of its rows."""
    dataset = lance.write_dataset(rows(range(96)), uri, max_rows_per_file=48)
    index(dataset, "score", "BTREE")
    dataset.optimize.compact_files(defer_index_remap=True)
    dataset.delete("id % 3 = 0")
    dataset.optimize.compact_files()
    dataset.cleanup_old_versions(timedelta(0))


def write_segments(uri: str) -> None:
    """Two segments of each name leave the third fragment out. A branch and a clone then borrow them."""
    dataset = lance.write_dataset(rows(range(150)), uri, max_rows_per_file=50)
    for column in ("score", "label"):
        name = f"{column}_{KINDS[column].lower()}"
        segments = [dataset.create_index_uncommitted(column, KINDS[column], name, fragment_ids=[i]) for i in (0, 1)]
        dataset.commit_existing_index_segments(name, column, segments)
    dataset.create_branch("side").delete("id % 5 = 0")


def write_clone(uri: str) -> None:
    lance.dataset("segments.lance").shallow_clone(uri, 3).delete("id % 4 = 0")


def write_named_deletions(uri: str) -> None:
    """The deletion file of ids 1 and 2 has a name of its own, which takes reader flag 21."""
    dataset = lance.write_dataset(rows(range(20)), uri)
    index(dataset, "score", "BTREE")
    dataset.delete("id IN (1, 2)")
    fragment = dataset.get_fragments()[0].metadata
    old, path = fragment.deletion_file, "_deletions/named.arrow"
    assert old is not None
    shutil.copy(f"{uri}/{old.path(0)}", f"{uri}/{path}")
    fragment.deletion_file = DeletionFile(old.read_version, old.id, old.file_type, old.num_deleted_rows, path=path)
    operation = lance.LanceOperation.Delete([fragment], [], "id IN (1, 2)")
    lance.LanceDataset.commit(dataset, operation, read_version=dataset.version).cleanup_old_versions(timedelta(0))


if __name__ == "__main__":
    write_database(
        "scalar_indices",
        {
            "types": write_types,
            "history": write_history,
            "history_stable": partial(write_history, stable=True),
            "history_deferred": partial(write_history, deferred=True),
            "segments": write_segments,
            "clone": write_clone,
            "named_deletions": write_named_deletions,
            "emptied_by_10.0.0": write_emptied,
            "shifted_by_0.38.3": write_shifted,
            "stale_by_0.38.3": partial(write_last_version, stable=False),
            "stale_by_4.0.2": partial(write_last_version, stable=True),
            "stale_by_10.0.0": partial(write_last_version, stable=True),
        },
    )
