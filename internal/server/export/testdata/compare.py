"""Holds exports to pylance's own to_table(), and prints each difference.

    compare.py CASES

CASES is a JSON file: a list of {"location", "url", "where", "order"}. Blob columns are left out.
"""

import json
import sys
import urllib.request
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
import pyarrow.compute as pc


def holds_blob(field: pa.Field) -> bool:
    if b"lance-encoding:blob" in (field.metadata or {}) or getattr(field.type, "extension_name", "") == "lance.blob.v2":
        return True
    return any(holds_blob(field.type.field(i)) for i in range(field.type.num_fields))


def values_of(column: pa.ChunkedArray) -> list[str]:
    """Text, so that NaN equals NaN. Python's own types cannot hold every date, so those go as Arrow prints them."""
    try:
        return [repr(value) for value in column.to_pylist()]
    except (OverflowError, ValueError):
        return [chunk.slice(i, 1).to_string(window=1 << 30) for chunk in column.chunks for i in range(len(chunk))]


def differences(case: dict[str, Any]) -> list[str]:
    dataset = lance.dataset(case["location"])
    names = [field.name for field in dataset.schema if not holds_blob(field)] + ["_rowid"]
    want = dataset.to_table(with_row_id=True).select(names)
    if case["where"]:
        # pylance misreads packed structs under a filter, so it only picks the rows.
        picked = dataset.to_table(columns=[], filter=case["where"], with_row_id=True)["_rowid"]
        want = want.take(pc.index_in(picked, want["_rowid"]))
    if case["order"]:
        keys = want.select([case["order"]]).append_column("place", pa.array(range(len(want)), pa.int64()))
        want = want.take(keys.sort_by([(case["order"], "descending")])["place"])
    with urllib.request.urlopen(case["url"]) as response:
        got = pa.ipc.open_stream(response).read_all()
    got.validate(full=True)
    if got.schema.names != [*dataset.schema.names, "_rowid"]:
        return [f"columns are {got.schema.names}"]
    found = []
    if (got.schema.metadata or {}) != (want.schema.metadata or {}):
        found.append(f"metadata is {got.schema.metadata}, not {want.schema.metadata}")
    for name in names:
        ours, theirs = got.schema.field(name), want.schema.field(name)
        if not ours.equals(theirs, check_metadata=True):
            found.append(f"{ours} {ours.metadata} is not {theirs} {theirs.metadata}")
        elif not got[name].equals(want[name]) and values_of(got[name]) != values_of(want[name]):
            found.append(f"values of {name} differ")
    return found


if __name__ == "__main__":
    for case in json.loads(Path(sys.argv[1]).read_text()):
        try:
            problems = differences(case)
        except (OSError, pa.ArrowException) as error:
            problems = [repr(error)]
        for problem in problems:
            print(Path(case["location"]).name, repr(case["where"]), case["order"], problem)
