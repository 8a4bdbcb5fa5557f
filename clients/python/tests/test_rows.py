import shutil
from datetime import date, datetime, timezone
from decimal import Decimal

import lance
import lanceql
import numpy as np
import pyarrow as pa
import pytest
from conftest import TESTDATA, official


@pytest.mark.parametrize(
    "name", ["items", "deletions", "deletions_stable", "empty", "types_20", "types_21", "types_22"]
)
def test_to_arrow_equals_pylance(fixtures, name):
    want, got = official(name).to_table(with_row_id=True), fixtures.table(name).to_arrow()
    assert sorted(got.column_names) == sorted(want.column_names)
    for column in want.column_names:
        assert got[column].type == want[column].type
        if pa.types.is_floating(want[column].type):  # NaN is not equal to itself
            np.testing.assert_array_equal(got[column].to_numpy(), want[column].to_numpy())
        elif pa.types.is_dictionary(want[column].type):
            assert got[column].to_pylist() == want[column].to_pylist()
        else:
            assert got[column].equals(want[column]), column


def test_conditions_order_and_limit(fixtures):
    items = fixtures.table("items")
    chosen = {"where": "score > 10", "filter": {"column": "label", "eq": "cat"}}
    want = official("items").to_table(filter="score > 10 AND label = 'cat'")
    order = [("score", "descending"), ("id", "ascending")]
    got = items.to_pandas(["id", "size.width"], order_by=order, limit=7, **chosen)
    assert got["id"].tolist() == want.sort_by(order)["id"].to_pylist()[:7]
    assert (got["size.width"] == got["id"] + 100).all()
    assert items.count_rows(**chosen) == want.num_rows
    assert sum(batch.num_rows for batch in items.to_batches("id", **chosen)) == want.num_rows
    assert items.to_arrow(limit=0).num_rows == 0


@pytest.mark.parametrize(
    ("column", "operand", "row"),
    [
        ("uint64", 2**64 - 1, 3),
        ("int64", np.int64(-(2**63)), 2),
        ("float64", float("-inf"), 2),
        ("decimal128", Decimal("12.5"), 0),
        ("date32", date(2024, 2, 29), 0),
        ("timestamp_ns", np.datetime64("2024-02-29T12:00", "ns"), 0),
        ("timestamp_zoned", datetime(2024, 2, 29, 12, tzinfo=timezone.utc), 0),
        ("binary", b"\xff", 2),
        ("string", pa.scalar('a "quote"\n\\'), 2),
    ],
)
def test_python_values_in_a_filter(fixtures, column, operand, row):
    rows = fixtures.table("types_22").to_arrow(["id"], filter={"column": column, "eq": operand})
    assert rows["id"].to_pylist() == [row]


def test_bad_condition(fixtures):
    with pytest.raises(lanceql.Error) as raised:
        fixtures.table("items").to_arrow(where="score >")
    assert raised.value.code == "BAD_INPUT"


def test_progress_bar(fixtures, capsys):
    fixtures.table("items").to_arrow(where="even")
    assert capsys.readouterr().err == ""
    fixtures.table("items").to_arrow(where="even", progress=True)
    bar = capsys.readouterr().err
    assert "0/150" in bar
    assert "150/150" in bar


def test_blobs_in_a_frame(fixtures):
    table = fixtures.table("blobs_nested")
    frame = table.to_pandas()
    assert list(frame.columns) == table.to_arrow().column_names
    assert [blob and blob.size for blob in frame["gallery"][0]] == [208, None, 0]
    assert frame["gallery"].tolist()[1:3] == [None, []]
    assert frame["download"][2] == {"image_bytes": None, "error": "HTTP 404"}
    assert frame["frames"][3][0]["image"].mime_type == "image/png"
    want = official("blobs_nested").scanner(blob_handling="all_binary").to_table()["gallery"].to_pylist()
    assert table.to_pandas("gallery", blobs="bytes")["gallery"].tolist() == want
    assert table.to_pandas("download.image_bytes")["download.image_bytes"][3].size == 2000


def test_a_table_keeps_its_version(serve, tmp_path):
    lance.write_dataset(pa.table({"id": [1]}), tmp_path / "t.lance")
    table = lanceql.connect(serve(tmp_path)).table("t")
    lance.write_dataset(pa.table({"id": [2]}), tmp_path / "t.lance", mode="overwrite")
    assert table.to_arrow()["id"].to_pylist() == [1]


def test_an_export_that_fails_midway_raises(serve, tmp_path):
    dataset = lance.write_dataset(pa.table({"id": range(600_000)}), tmp_path / "t.lance", max_rows_per_file=100_000)
    (tmp_path / "t.lance/data" / dataset.get_fragments()[-1].data_files()[0].path).unlink()
    batches = lanceql.connect(serve(tmp_path)).table("t").to_batches()
    assert next(batches).num_rows > 0
    with pytest.raises(lanceql.Error):
        list(batches)


def test_nearest_equals_pylance_across_pages(serve, tmp_path):
    shutil.copytree(TESTDATA / "tables/items.lance", tmp_path / "items.lance")
    items = lanceql.connect(serve(tmp_path, "--max-page-size", "100")).table("items")
    vector = np.linspace(-1, 1, 8, dtype=np.float32)
    want = official("items").to_table(nearest={"column": "vector", "q": vector, "k": 280, "metric": "cosine"})
    got = items.nearest("vector", vector, metric="cosine", columns=["id"], limit=280)
    assert got["id"].tolist() == want["id"].to_pylist()
    np.testing.assert_allclose(got["_distance"], want["_distance"], atol=1e-5)


def test_searches_return_media(fixtures):
    videos = fixtures.table("videos")
    assert videos.nearest("vector", like_row_id=0, limit=2)["id"].tolist() == [1, 2]
    found = videos.search("fox", text_columns=["title"])
    assert sorted(found["id"]) == [0, 2]
    assert found["video"][0].mime_type == "video/mp4"
    nothing = videos.search("zebra")
    assert (len(nothing), list(nothing.columns)) == (0, list(found.columns))


def test_searches_use_indices_and_hybrid_merges_them(fixtures):
    table = fixtures.table("indexed")
    vector = list(table.to_arrow(["vector"], limit=1)["vector"][0].as_py())
    exact = table.nearest("vector", vector, columns=["id"], limit=3)
    rough = table.nearest("vector", vector, metric="auto", approximate=True, probes=99, refine=2, limit=3)
    assert rough["id"].tolist() == exact["id"].tolist()

    assert len(table.search("rows", limit=100)) == table.row_count  # the index stems
    assert table.search("rows", use_index=False).empty
    assert len(table.search("ro", prefix=True, use_index=False, limit=100)) == table.row_count

    merged = table.hybrid("0", "vector", vector, columns=["id"], limit=3)
    assert merged["id"][0] == 0
    assert merged["_relevance_score"].tolist() == pytest.approx([2 / 61, 1 / 62, 1 / 63])
