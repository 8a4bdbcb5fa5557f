import json
import math
from datetime import datetime, timezone
from decimal import Decimal

import lance
import lanceql
import pandas as pd
import pyarrow as pa
import pytest
from conftest import official


def test_aggregate_equals_pandas(fixtures):
    got = fixtures.table("items").aggregate(
        {"label": "label", "third": "id % 3"}, mean="score", max=["id"], where="even"
    )
    rows = (
        official("items")
        .to_table(["id", "label", "score"], filter="even")
        .to_pandas()
        .assign(third=lambda frame: frame["id"] % 3)
    )
    want = rows.groupby(["label", "third"]).agg(count=("id", "size"), mean=("score", "mean"), max=("id", "max"))
    assert list(got.columns) == ["label", "third", "count", "mean(score)", "max(id)"]
    assert got["count"].is_monotonic_decreasing
    assert got.set_index(["label", "third"]).loc[want.index].to_numpy() == pytest.approx(want.to_numpy())
    assert fixtures.table("items").aggregate()["count"].tolist() == [300]
    assert fixtures.table("items").aggregate("id", min_count=2).empty


def test_keys_keep_their_types(serve, tmp_path):
    columns = {
        "big": [2**60 + 1, 2**60 + 1, None],
        "ratio": [-math.inf, -math.inf, None],
        "when": [datetime(2024, 2, 29, 12, tzinfo=timezone.utc)] * 2 + [None],
        "price": [Decimal("1.50")] * 2 + [None],
        "hash": [b"\xff"] * 2 + [None],
        "text": ["NaN", "NaN", None],
    }
    lance.write_dataset(pa.table(columns), tmp_path / "t.lance")
    groups = lanceql.connect(serve(tmp_path)).table("t").aggregate(list(columns))
    assert groups.to_dict("list") == {name: values[1:] for name, values in columns.items()} | {"count": [2, 1]}


def test_groups_are_not_cut_in_silence(serve):
    table = lanceql.connect(serve(official("items").uri, "--max-page-size", "100")).table("items")
    with pytest.warns(UserWarning, match="100 of 300"):
        table.aggregate("id")
    assert table.aggregate("id", limit=5).attrs["group_count"] == 300


def test_statistics_and_histogram(fixtures):
    table = fixtures.table("items")
    described = table.statistics(where="id < 100")
    assert list(described.index) == [column.name for column in table.columns]
    assert described.loc["id", ["count", "min", "max", "mean", "distinct_count"]].tolist() == [100, 0, 99, 49.5, 100]
    assert fixtures.table("types_22").statistics().loc["uint64", "max"] == 2**64 - 1
    assert table.histogram("id", 3)["count"].tolist() == [100, 100, 100]


def test_history(serve, tmp_path):
    names = {"info": {"features": {"label": {"_type": "ClassLabel", "names": ["cat", "dog"]}}}}
    rows = pa.table({"id": range(4), "label": [0] * 4}).replace_schema_metadata({"huggingface": json.dumps(names)})
    dataset = lance.write_dataset(rows, tmp_path / "t.lance", enable_stable_row_ids=True)
    dataset.update({"label": "1"}, "id = 2")
    dataset.delete("id < 2")
    dataset.add_columns({"twice": "id * 2"})
    client = lanceql.connect(serve(tmp_path, "--max-page-size", "3"))
    versions = client.table("t").versions()
    counts = versions[["version", "row_count", "added_row_count", "removed_row_count", "updated_row_count"]]
    assert counts.to_numpy().tolist() == [[4, 2, 0, 0, 0], [3, 2, 0, 2, 0], [2, 4, 0, 0, 1], [1, 4, 4, 0, 0]]
    assert versions["added_columns"][0] == ["twice"]
    assert isinstance(versions["created_at"][0], pd.Timestamp)

    second = client.table("t", version=2)
    assert second.versions(1, changes=False)["version"].tolist() == [2]
    assert second.written_rows(limit=3)[["id", "label"]].to_numpy().tolist() == [[2, 1]]
    assert second.replaced_rows(limit=3)[["id", "label"]].to_numpy().tolist() == [[2, 0]]
    assert second.labels("label") == ["cat", "dog"]


def test_findings_and_storage(fixtures):
    table = fixtures.table("deletions")
    asked = fixtures.query('{ table(name: "deletions") { findings { code } storage { onDisk { totalBytes } } } }')
    assert table.findings()["code"].tolist() == [finding["code"] for finding in asked["table"]["findings"]] != []
    assert table.storage()["total_bytes"] == asked["table"]["storage"]["onDisk"]["totalBytes"]
