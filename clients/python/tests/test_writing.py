import pickle

import lance
import lanceql
import pandas as pd
import pyarrow as pa
import pytest
from conftest import cells, stored

PAYLOADS = [b"small", None, b"", bytes(range(256)) * 400, b"\7" * (5 << 20)]
NESTED = pa.struct([lanceql.blob_field("image_bytes"), pa.field("error", pa.string())])


@pytest.mark.parametrize("library", [lanceql, lance])
def test_a_new_table_holds_blobs_of_either_library(writable, tmp_path, library):
    table = writable.create_table("a/b", pa.table({"id": range(5), "image": library.blob_array(PAYLOADS)}))
    table.add([{"id": 5, "image": b"more"}, {"id": 6}])
    assert (table.name, table.version, table.row_count, writable.table_names()) == ("a/b", 2, 7, ["a/b"])
    assert cells(stored(tmp_path, "a/b"), "image") == [*PAYLOADS, b"more", None]
    assert stored(tmp_path, "a/b").schema.field("image").type.extension_name == "lance.blob.v2"


def test_rows_come_in_many_forms(writable, tmp_path):
    schema = pa.schema({"id": pa.int32(), "vector": pa.list_(pa.float32(), 2), "download": NESTED})
    row = {"id": 1, "vector": [1.0, 2.0], "download": {"image_bytes": b"x", "error": None}}
    table = writable.create_table("t", [row], schema=schema)
    before = table.scanner()
    arrow = pa.Table.from_pylist([row])
    for data in (
        pd.DataFrame([row]),
        arrow.to_pydict(),
        arrow,
        arrow.to_batches()[0],
        iter(arrow.to_batches()),
        before,
    ):
        table.add(table.scanner(limit=1, blobs="bytes") if data is before else data)
    assert stored(tmp_path, "t").scanner(blob_handling="all_binary").to_table().to_pylist() == [row] * 7
    assert before.to_arrow().num_rows == 1
    assert writable.create_table("empty", schema=schema).row_count == 0
    assert writable.create_table("frame", pd.DataFrame({"a": ["x", None]})).to_arrow()["a"].to_pylist() == ["x", None]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": 1}, {"id": "2"}], "column 'id', row 1: id needs int8, and got str"),
        ([{"id": 1}, {"id": 1.5}], "row 1: id needs int8, and got float"),
        ([{"id": 1}, {"id": 300}], "row 1: id needs int8"),
        (pa.table({"id": [1, 300]}), "row 1: id needs int8"),
        (pa.table({"id": ["1"]}), "an array of string"),
        ([{"image": "s3://bucket/a.jpg"}], "row 0: image needs bytes, and got str"),
        (pa.table({"image": lance.blob_array([b"a", "file:///a.jpg"])}), "row 1: image: .* cannot be a URI"),
        ([{"idd": 1}], "no column 'idd'"),
    ],
)
def test_rows_that_do_not_fit_add_nothing(writable, tmp_path, rows, message):
    table = writable.create_table("t", schema=pa.schema([pa.field("id", pa.int8()), lanceql.blob_field("image")]))
    with pytest.raises(lanceql.Error, match=f"BAD_INPUT: .*{message}"):
        table.add(rows)
    assert stored(tmp_path, "t").version == 1


def test_a_source_that_fails_midway_adds_nothing(writable, tmp_path):
    table = writable.create_table("t", {"id": [1]})

    def batches():
        yield pa.record_batch({"id": range(100_000)})
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        table.add(batches())
    table.add({"id": [2]})
    assert cells(stored(tmp_path, "t"), "id") == [1, 2]


def test_a_refusal_reaches_a_client_that_is_still_sending(serve, tmp_path):
    rows = pa.table({"image": lanceql.blob_array([bytes(1 << 20)] * 64)})
    with pytest.raises(lanceql.Error, match="FORBIDDEN: .*--allow-writes"):
        lanceql.connect(serve(tmp_path)).create_table("t", rows)
    assert list(tmp_path.iterdir()) == []


def test_blob_v2_needs_format_2_2(writable):
    table = writable.create_table("t", {"id": [1]}, data_storage_version="2.1")
    with pytest.raises(lanceql.Error, match="thumbnail.*2.2"):
        table.add_columns({"thumbnail": lanceql.BlobType()})


def test_columns_are_added_and_dropped(writable, tmp_path):
    table = writable.create_table("t", {"id": [1, 2]})
    double = lanceql.udf(data_type=pa.int64())(lambda id: 2 * id)
    for definition, message in [
        (lanceql.udf(data_type=pa.int64())(lambda idd: 0), "'idd' of <lambda> names no column"),
        ((double, ["id", "id"]), "give one for each"),
        ((double, ["idd"]), "idd"),
        (len, "not a UDF"),
    ]:
        with pytest.raises((ValueError, TypeError, lanceql.Error), match=message):
            table.add_columns({"double": definition})
    table.add_columns({"double": double, "note": pa.string()})
    assert stored(tmp_path, "t").to_table().to_pydict() == {"id": [1, 2], "double": [None] * 2, "note": [None] * 2}
    assert pickle.loads(pickle.dumps(table)).version == 2
    table.drop_columns(["double"])
    assert [column.name for column in table.columns] == stored(tmp_path, "t").schema.names == ["id", "note"]
