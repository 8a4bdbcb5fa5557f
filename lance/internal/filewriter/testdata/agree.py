"""Holds pylance to tables that LanceQL wrote. Beside each table, TABLE.arrows has its rows, with ids from 0.

agree.py read TABLE...      validates each, and compares every cell and blob by a scan, a window and a take
agree.py change TABLE...    then appends the rows again under new ids, updates, indexes, compacts and cleans up

An older release misreads some types whoever wrote them. So "read" goes column by column, and excuses one only
if the release cannot write those rows itself and read them back.
"""

import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import lance
import pyarrow as pa
import pyarrow.compute as pc

RELEASE = tuple(int(part) for part in lance.__version__.split(".")[:2])
# The first release that is held to each format.
FIRST_RELEASE = {"2.0": (0, 38), "2.1": (0, 38), "2.2": (4, 0)}


def is_blob(field: pa.Field) -> bool:
    metadata = field.metadata or {}
    extension = getattr(field.type, "extension_name", None) or metadata.get(b"ARROW:extension:name", b"").decode()
    return extension == "lance.blob.v2" or b"lance-encoding:blob" in metadata


def has_blob(field: pa.Field) -> bool:
    return is_blob(field) or (pa.types.is_struct(field.type) and any(has_blob(child) for child in field.type))


def compare_column(
    field: pa.Field, want: pa.Array, got: pa.Array, path: str
) -> Iterator[tuple[str, list[bytes | None]]]:
    """Compares all but the bytes of blobs, and yields those for each blob field."""
    if is_blob(field):
        want = want.storage if isinstance(want, pa.ExtensionArray) else want
        payloads = (want.flatten()[0] if pa.types.is_struct(want.type) else want).to_pylist()
        # A descriptor of format 2.0 is never null: a null is the position 1 with the size 0.
        sizes = [None if d is None or d == {"position": 1, "size": 0} else d["size"] for d in got.to_pylist()]
        assert sizes == [None if payload is None else len(payload) for payload in payloads], f"the sizes of {path}"
        yield path, payloads
    elif has_blob(field):
        assert got.is_valid().equals(want.is_valid()), f"the nulls of {path}"
        for child, wanted, read in zip(field.type, want.flatten(), got.flatten(), strict=True):
            yield from compare_column(child, wanted, read, f"{path}.{child.name}")
    else:
        assert got.equals(want), f"{path}: {field.type}\n{want.diff(got)[:500]}"


def compare_rows(rows: pa.Table, got: pa.Table) -> list[tuple[str, list[bytes | None]]]:
    want = rows.take([row_id % len(rows) for row_id in got["id"].to_pylist()])
    return [
        blobs
        for field in list(rows.schema)[1:]
        for blobs in compare_column(
            field, want[field.name].combine_chunks(), got[field.name].combine_chunks(), field.name
        )
    ]


def compare(location: str, rows: pa.Table, copies: int) -> None:
    dataset = lance.dataset(location)
    dataset.validate()
    got = dataset.to_table(rows.column_names)
    ids = got["id"].to_pylist()
    assert sorted(ids) == list(range(copies * len(rows)))
    for path, payloads in compare_rows(rows, got):
        present = [i for i, payload in enumerate(payloads) if payload]
        if present and ("." not in path or RELEASE >= (10, 0)):
            read = [blob.read() for blob in dataset.take_blobs(path, indices=present)]
            assert read == [payloads[i] for i in present], f"the bytes of {path}"
    offsets = list(range(len(ids) - 1, -1, -1 - len(ids) // 37))
    taken = dataset.take(offsets, rows.column_names)
    assert taken["id"].to_pylist() == [ids[offset] for offset in offsets]
    compare_rows(rows, taken)
    window = dataset.to_table(rows.column_names, offset=len(ids) // 3, limit=50, batch_size=7)
    assert window["id"].to_pylist() == ids[len(ids) // 3 :][:50]
    compare_rows(rows, window)


def change(location: str, rows: pa.Table) -> None:
    again = rows.set_column(0, rows.schema.field(0), pc.add(rows["id"], len(rows)))
    dataset = lance.write_dataset(again, location, mode="append")
    dataset.add_columns({"updated": "false"})
    dataset.update({"updated": "true"}, where="id % 5 = 1")
    dataset.create_scalar_index("id", "BTREE")
    assert dataset.optimize.compact_files().fragments_removed > 0
    assert dataset.cleanup_old_versions(timedelta(0), delete_unverified=True).old_versions > 0
    compare(location, rows, 2)
    found = lance.dataset(location).to_table(filter="id IN (0, 1)").sort_by("id")
    assert found["updated"].to_pylist() == [False, True]
    compare_rows(rows, found)


def fails_by_itself(location: str, rows: pa.Table, file_format: str) -> bool:
    ours = lance.dataset(location)
    stable = ours.to_table(["id"], with_row_id=True)["_rowid"][-1].as_py() == len(rows) - 1
    fragment_rows = ours.get_fragments()[0].count_rows()
    with tempfile.TemporaryDirectory() as folder, suppress(BaseException):  # A panic in Lance is no Exception.
        lance.write_dataset(
            rows,
            folder,
            data_storage_version=file_format,
            enable_stable_row_ids=stable,
            max_rows_per_file=fragment_rows,
        )
        compare(folder, rows, 1)
        return False
    return True


def main() -> None:
    mode, *locations = sys.argv[1:]
    with suppress(KeyError):  # Releases differ in the storage of this type, so blobs stay plain structs.
        pa.unregister_extension_type("lance.blob.v2")
    counts = {"agree": 0, "excused": 0, "differ": 0}
    for location in locations:
        file_format = Path(location).name[:3]
        if FIRST_RELEASE[file_format] > RELEASE:
            continue
        rows = pa.ipc.open_stream(f"{location}.arrows").read_all()
        for part in [rows] if mode == "change" else [rows.select(["id", name]) for name in rows.column_names[1:]]:
            try:
                compare(location, part, 1)
                if mode == "change":
                    change(location, part)
                counts["agree"] += 1
            except BaseException:
                if mode == "read" and fails_by_itself(location, part, file_format):
                    counts["excused"] += 1
                else:
                    print(
                        "DIFFERS:", Path(location).name, part.schema.field(1), traceback.format_exc(), file=sys.stderr
                    )
                    counts["differ"] += 1
    print(f"pylance {lance.__version__}, {'tables' if mode == 'change' else 'columns'}: {counts}")
    sys.exit(counts["differ"] > 0 or counts["agree"] == 0)


if __name__ == "__main__":
    main()
