import hashlib

import duckdb
import lance
import lanceql
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import official


def test_computed_columns_equal_pylance(fixtures):
    columns = {"w2": "size.width * 2", "id": "id", "score": "score + 1", "loud": "upper(label)", "v": "vector"}
    got = fixtures.table("items").to_arrow(columns, where="even", with_row_id=False)
    want = official("items").to_table(columns, filter="even")
    assert got.schema.types == want.schema.types
    assert got.to_pylist() == want.to_pylist()
    with pytest.raises(lanceql.Error, match="widht"):
        fixtures.table("items").to_arrow({"w2": "size.widht * 2"})
    assert fixtures.table("png_v2").to_pandas({"picture": "image"})["picture"][0].mime_type == "image/png"


def test_take_equals_pylance(serve):
    table = lanceql.connect(serve(official("deletions").uri, "--max-take-keys", "2")).table("deletions")
    offsets = [7, 0, table.row_count - 1, 7, 3]
    got = table.take(offsets, ["id"])
    assert got["id"].tolist() == official("deletions").take(offsets)["id"].to_pylist()
    assert table.take(row_ids=got["_rowid"], columns=["id"]).equals(got)
    assert list(table.take([], "id").columns) == ["id", "_rowid"]
    with pytest.raises(lanceql.Error, match="NOT_FOUND"):
        table.take([0, table.row_count])
    with pytest.raises(ValueError, match="exactly one"):
        table.take([0], row_ids=[0])


@pytest.mark.parametrize("count", [10, 120])
def test_sample(serve, count):
    table = lanceql.connect(serve(official("items").uri, "--max-page-size", "100")).table("items")
    drawn, again, other = (table.sample(count, ["id"], seed=seed, where="even")["id"] for seed in (2**40, 2**40, 1))
    assert drawn.nunique() == count
    assert (drawn % 2 == 0).all()
    assert drawn.tolist() == again.tolist() != other.tolist()
    assert sorted(table.sample(count, "id", where="id < 3")["id"]) == [0, 1, 2]


@pytest.mark.parametrize("name", ["items", "types_22"])
def test_every_type_goes_into_a_frame(fixtures, name):
    table = fixtures.table(name)
    frame = table.take(range(5), with_row_id=False)
    assert list(frame.columns) == [column.name for column in table.columns]
    assert lanceql.show(frame[:2]).html.count("<td>") == frame[:2].size


def test_a_filter_of_ten_thousand_hashes(serve, tmp_path):
    hashes = [hashlib.sha256(bytes(i)).hexdigest() for i in range(11_000)]
    lance.write_dataset(pa.table({"hash": hashes}), tmp_path / "t.lance")
    table = lanceql.connect(serve(tmp_path, "--token", "a token for the test"), token="a token for the test").table("t")
    assert table.to_arrow(filter={"column": "hash", "in": hashes[1000:]})["hash"].to_pylist() == hashes[1000:]


def test_binary_as_links(serve, tmp_path):
    theirs = {"size": 3, "url": "not a link"}
    rows = pa.table({"image": [{"bytes": b"abc", "path": "a"}], "theirs": [theirs]})
    lance.write_dataset(rows, tmp_path / "t.lance")
    frame = lanceql.connect(serve(tmp_path)).table("t").to_pandas(binary="urls")
    assert frame["image"][0]["bytes"].read() == b"abc"
    assert frame["theirs"][0] == theirs


def test_other_libraries_read_a_scanner_as_often_as_they_like(fixtures, tmp_path):
    rows = fixtures.table("items").scanner(["id", "label", "vector"], where="even")
    want = official("items").to_table(["id", "label", "vector"], filter="even")
    for _ in range(2):
        assert duckdb.sql("select count(*) from rows a join rows b using (id)").fetchall() == [(150,)]
        assert pl.DataFrame(rows)["id"].to_list() == want["id"].to_pylist()
        assert pa.table(rows).equals(want)
    whole = fixtures.table("deletions")
    assert duckdb.sql("select count(*) from whole").fetchall() == [(whole.row_count,)]
    for number, source in enumerate([rows, rows.to_reader(), rows.to_arrow()]):
        assert lance.write_dataset(source, tmp_path / str(number)).to_table().equals(want)


def test_a_stream_that_is_never_read_holds_no_export(serve):
    rows = lanceql.connect(serve(official("items").uri, "--max-concurrent-exports", "1")).table("items").scanner()
    unread = [rows.__arrow_c_stream__() for _ in range(3)]
    assert rows.to_arrow().num_rows == 100 * len(unread)


def test_to_parquet(fixtures, tmp_path):
    table, path = fixtures.table("png_v2"), tmp_path / "t.parquet"
    assert table.to_parquet(path, ["image"], compression="zstd") == table.row_count
    assert pq.read_table(path)["image"].to_pylist() == table.read_blobs("image", offsets=range(table.row_count))
    assert table.to_parquet(path, ["id"], limit=0) == 0
    assert pq.read_table(path).column_names == ["id"]


def test_a_failure_midway_reaches_every_reader_and_leaves_no_file(serve, tmp_path):
    dataset = lance.write_dataset(pa.table({"id": range(600_000)}), tmp_path / "t.lance", max_rows_per_file=100_000)
    (tmp_path / "t.lance/data" / dataset.get_fragments()[-1].data_files()[0].path).unlink()
    rows = lanceql.connect(serve(tmp_path)).table("t").scanner()
    with pytest.raises(lanceql.Error):
        rows.to_parquet(tmp_path / "t.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["t.lance"]
    with pytest.raises(duckdb.Error, match="UNAVAILABLE"):
        duckdb.sql("select sum(id) from rows").fetchall()
