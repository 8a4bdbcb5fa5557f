"""Runs the statements that a test sends, one JSON line of [location, statements] at a time."""

import contextlib
import io
import json
import sys
import traceback

import lance
import pyarrow as pa

location = ""
options: dict[str, str] = {}


def table() -> lance.LanceDataset:
    return lance.dataset(location, storage_options=options)


def rows(first: int, count: int) -> pa.Table:
    return pa.table({"id": range(first, first + count), "note": [0] * count})


def verify() -> None:
    """Prints the version, the number of rows with a value, and the ids, as the Go side finds them."""
    dataset = table()
    dataset.validate()
    found = dataset.to_table(with_row_id=True, with_row_address=True).to_pylist()
    assert len({row["_rowid"] for row in found}) == len(found), "two rows have one row id"
    filled = [row for row in found if (row.get("derived") or {}).get("twice") is not None]
    blobs = dataset.take_blobs("derived.blob", addresses=[row["_rowaddr"] for row in filled]) if filled else []
    for row, blob in zip(filled, blobs, strict=True):
        assert row["derived"]["twice"] == 2 * row["id"], row
        assert blob is not None and blob.read() == b"%07d" % row["id"] * (1 if row["id"] % 5 else 10_000), row
    print(dataset.version, len(filled), f"[{' '.join(map(str, sorted(row['id'] for row in found)))}]")


for line in sys.stdin:
    location, statements = json.loads(line)
    printed, failure = io.StringIO(), ""
    with contextlib.redirect_stdout(printed):
        try:
            exec(statements, globals())
        except Exception:
            failure = traceback.format_exc()
    print(json.dumps({"printed": printed.getvalue(), "error": failure}), flush=True)
