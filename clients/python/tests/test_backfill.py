import multiprocessing
import os
import threading
import uuid
from concurrent.futures import ProcessPoolExecutor

import lance
import lancedb
import lanceql
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from conftest import cells, stored

ROWS = 60
RESULT = pa.struct([lanceql.blob_field("image_bytes"), pa.field("error", pa.string())])
LEGACY = {"lance-encoding:blob": "true"}


def payload(id):
    return bytes([id]) * (5 << 20 if id == 7 else id * 3000)


def numbers(client, folder, version="2.2", **options):
    rows = pa.table({"id": range(ROWS)})
    lance.write_dataset(rows, folder / "t.lance", max_rows_per_file=20, data_storage_version=version, **options)
    return client.table("t")


@lanceql.udf(data_type=RESULT)
def download(id: int) -> dict:
    return {"image_bytes": payload(id), "error": None} if id % 5 else {"image_bytes": None, "error": "gone"}


@lanceql.udf(data_type=RESULT)
def download_many(batch: pa.RecordBatch) -> pa.Array:
    rows = [download(id) for id in batch["id"].to_pylist()]
    blobs, errors = lance.blob_array([row["image_bytes"] for row in rows]), [row["error"] for row in rows]
    return pa.StructArray.from_arrays([blobs, pa.array(errors, pa.string())], names=["image_bytes", "error"])


@pytest.mark.parametrize("function", [download, download_many])
def test_a_struct_of_a_blob_and_an_error_feeds_another_column(writable, tmp_path, function):
    numbers(writable, tmp_path, enable_stable_row_ids=True)
    stored(tmp_path, "t").delete("id % 7 = 3")
    table, ids = writable.table("t"), [id for id in range(ROWS) if id % 7 != 3]

    @lanceql.udf
    def length(data) -> int | None:
        assert data is None or type(data) is bytes
        return None if data is None else len(data)

    table.add_columns({"download": function, "size": (length, ["download.image_bytes"])})
    assert table.backfill("download").computed == len(ids)
    result = table.backfill("size")
    dataset = stored(tmp_path, "t")
    assert cells(dataset, "download") == [download(id) for id in ids]
    assert cells(dataset, "size") == [len(payload(id)) if id % 5 else None for id in ids]
    assert (result.nulls, result.version, table.version) == (sum(id % 5 == 0 for id in ids), *[dataset.version] * 2)
    assert table.backfill("download") == lanceql.BackfillResult(dataset.version)


def test_several_blobs_of_a_row_stay_apart_from_those_of_a_skipped_row(writable, tmp_path):
    inner = pa.struct([lanceql.blob_field("c")])
    kind = pa.struct([lanceql.blob_field("a"), lanceql.blob_field("b"), ("in", inner), ("n", pa.int8())])
    reused = bytearray(3)

    def row(id):
        reused[:] = bytes([id]) * 3
        return {"a": payload(id), "b": reused if id > 30 else None, "in": {"c": b"c" * id}, "n": 999 * (id == 9)}

    table = numbers(writable, tmp_path)
    table.add_columns({"out": lanceql.udf(data_type=kind)(row)})
    assert [error.row for error in table.backfill("out", concurrency=1, on_error="skip").errors] == [9]
    for id, value in enumerate(cells(stored(tmp_path, "t"), "out")):
        assert value == (None if id == 9 else row(id))


@pytest.mark.parametrize("version", ["2.0", "2.1"])
def test_a_legacy_blob_is_a_lazy_file_unless_bytes_are_asked_for(writable, tmp_path, version):
    table = numbers(writable, tmp_path, version)

    @lanceql.udf(data_type=pa.large_binary(), field_metadata=LEGACY)
    def blob(id: int) -> bytes:
        return payload(id + 1)

    @lanceql.udf
    def kinds(lazy, whole: "bytes") -> str:
        return f"{type(lazy).__name__} {type(whole).__name__} {lazy.read() == whole} {len(whole)}"

    table.add_columns({"blob": blob, "kinds": (kinds, ["blob", "blob"])})
    assert table.backfill("blob", where="id % 2 = 0").computed == ROWS // 2
    assert table.backfill("blob").computed == ROWS // 2
    table.backfill("kinds")
    assert cells(stored(tmp_path, "t"), "blob") == [payload(id + 1) for id in range(ROWS)]
    assert cells(stored(tmp_path, "t"), "kinds") == [f"BlobFile bytes True {len(payload(n + 1))}" for n in range(ROWS)]


def test_it_fills_only_null_rows_and_those_added_since(writable, tmp_path):
    table = numbers(writable, tmp_path)
    table.add_columns({"a bc": lanceql.udf(data_type=lanceql.BlobType())(lambda id: payload(id))})
    table.backfill("a bc", filter={"column": "id", "lt": 30})
    writable.table("t").add({"id": [100]})
    with pytest.raises(ValueError, match="udf="):
        writable.table("t").backfill("a bc")
    with pytest.raises(lanceql.Error, match="holds large_binary, and download returns struct"):
        table.backfill("a bc", udf=download)
    assert table.backfill("a bc", udf=lanceql.udf(data_type=lanceql.BlobType())(lambda: b"later")).computed == 31
    assert cells(stored(tmp_path, "t"), "a bc") == [payload(id) for id in range(30)] + [b"later"] * 31


@pytest.mark.parametrize("processes", [False, True])
def test_a_class_is_built_once_in_each_worker(writable, tmp_path, processes):
    @lanceql.udf(data_type=pa.struct({"worker": pa.string(), "instance": pa.string(), "v": pa.list_(pa.float32(), 2)}))
    class Model:
        def __init__(self, scale):
            self.scale, self.instance = scale, uuid.uuid4().hex

        def __call__(self, id):
            worker = f"{os.getpid()} {threading.get_ident()}"
            return {"worker": worker, "instance": self.instance, "v": np.array([id, id * self.scale], np.float64)}

    table = numbers(writable, tmp_path)
    table.add_columns({"out": Model(3)})
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        table.backfill("out", batch_size=5, concurrency=2, executor=pool if processes else None)
    rows = cells(stored(tmp_path, "t"), "out")
    assert [row["v"] for row in rows] == [[id, 3 * id] for id in range(ROWS)]
    assert len({row["instance"] for row in rows}) == len({row["worker"] for row in rows}) <= 2
    assert all(row["worker"].startswith(f"{os.getpid()} ") != processes for row in rows)


@lanceql.udf
def inverse(id: int) -> int:
    return 1000 // (id % 25)


@lanceql.udf(data_type=pa.int64())
def inverses(id: pa.Array) -> pa.Array:
    return pc.divide(1000, pa.array([n % 25 for n in id.to_pylist()]))


@pytest.mark.parametrize("function", [inverse, inverses])
def test_skipped_rows_stay_null_and_are_reported(writable, tmp_path, function, capsys):
    table = numbers(writable, tmp_path)
    table.add_columns({"out": function})
    result = table.backfill("out", on_error="skip", progress=True)
    assert (result.computed, result.skipped, sorted(error.row for error in result.errors)) == (57, 3, [0, 25, 50])
    assert "Traceback" in result.errors[0].traceback
    assert cells(stored(tmp_path, "t"), "out") == [1000 // (id % 25) if id % 25 else None for id in range(ROWS)]
    assert "60/60" in capsys.readouterr().err


def test_a_failure_keeps_the_rows_before_it(writable, tmp_path):
    table = numbers(writable, tmp_path)
    table.add_columns({"out": inverse})
    with pytest.raises(lanceql.UDFError, match="column 'out', row 25: inverse raised ZeroDivisionError") as caught:
        table.backfill("out", where="id > 0", concurrency=1)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    result = table.backfill("out", udf=lanceql.udf(data_type=pa.int64())(lambda: -1))
    assert (result.resumed, result.computed) == (5, 36)
    assert cells(stored(tmp_path, "t"), "out") == [-1, *(1000 // id for id in range(1, 25)), *[-1] * 35]


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        (lanceql.BlobType(), "https://example.com/a.jpg", "needs bytes, and got str; .* URI"),
        (lanceql.BlobType(), lance.Blob.from_uri("file:///a.jpg"), "cannot be a URI"),
        (RESULT, {"image": b""}, "has no field 'image'; use only image_bytes, error"),
        (RESULT, {"error": b"x"}, "out.error needs string, and got bytes; convert"),
        (pa.list_(pa.string()), "word", "needs a list, and got str"),
        (pa.list_(pa.float32(), 3), [1.0], "needs 3 items, and got 1"),
        (pa.uint8(), 256, "needs uint8"),
    ],
)
def test_a_wrong_value_names_its_column_and_row(writable, tmp_path, kind, value, message):
    table = numbers(writable, tmp_path)

    def many(batch: pa.RecordBatch):
        return [value if id == 23 else None for id in batch["id"].to_pylist()]

    table.add_columns({"out": kind})
    for function in many, lambda id: value if id == 23 else None:
        with pytest.raises(lanceql.UDFError, match=f"BAD_INPUT: column 'out', row 23: .*{message}"):
            table.backfill("out", udf=lanceql.udf(data_type=kind)(function))


def test_a_batch_of_the_wrong_length_is_never_skipped(writable, tmp_path):
    @lanceql.udf(data_type=pa.int64(), batch_size=10)
    def short(batch: pa.RecordBatch):
        return batch["id"][1:]

    table = numbers(writable, tmp_path)
    table.add_columns({"out": short})
    with pytest.raises(lanceql.UDFError, match="'out', the 10 rows from row 0: short returned 9 values; return one"):
        table.backfill("out", on_error="skip", concurrency=1)


@pytest.mark.parametrize("change", ["compact", "delete", "append", "overwrite"])
def test_no_value_lands_on_another_row_when_pylance_commits_meanwhile(writable, tmp_path, change):
    table, pending = numbers(writable, tmp_path), [change]

    @lanceql.udf
    def square(id: int) -> int:
        if id == 30 and pending:
            dataset = stored(tmp_path, "t")
            if pending.pop() in ("compact", "delete"):
                dataset.delete("id % 4 = 1")
            else:
                lance.write_dataset(pa.table({"id": [70], "out": [4900]}), dataset.uri, mode=change)
            if change == "compact":
                dataset.optimize.compact_files()
        return id * id

    table.add_columns({"out": square})
    if change == "overwrite":
        with pytest.raises(lanceql.Error, match="GONE"):
            table.backfill("out", concurrency=1)
    else:
        table.backfill("out", concurrency=1)
    rows = stored(tmp_path, "t").to_table().to_pydict()
    assert rows["out"] == [id * id for id in rows["id"]]
    assert len(rows["id"]) == {"compact": 45, "delete": 45, "append": 61, "overwrite": 1}[change]


def test_an_index_on_the_column_gives_no_stale_answer(writable, tmp_path):
    rows = pa.table({"id": range(3000), "half": [id // 2 if id % 1000 else None for id in range(3000)]})
    lance.write_dataset(rows, tmp_path / "t.lance", max_rows_per_file=1000).create_scalar_index("half", "BTREE")
    writable.table("t").backfill("half", udf=lanceql.udf(data_type=pa.int64())(lambda id: id // 2), where="id < 2000")
    ours, theirs = writable.table("t"), lancedb.connect(tmp_path).open_table("t")
    for where, ids in ("half = 500", [1000, 1001]), ("half IS NULL", [2000]), ("half = 1000", [2001]):
        assert ours.to_arrow(["id"], where=where)["id"].to_pylist() == ids
        assert sorted(theirs.search().where(where).to_arrow()["id"].to_pylist()) == ids
