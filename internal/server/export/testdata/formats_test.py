"""Writes a table of awkward values, and reads its exports back with Python's own readers.

Usage: formats_test.py DATABASE POST_URL
"""

import base64
import csv
import datetime
import io
import json
import sys
import urllib.request

import lance
import pyarrow as pa

database, url = sys.argv[1:]
csv.field_size_limit(1 << 30)


def export(table, **arguments):
    body = json.dumps({"table": table, "rowId": False, **arguments}).encode()
    return urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": "application/json"})).read()


def records(table, **arguments):
    return list(csv.reader(io.StringIO(export(table, format="CSV", **arguments).decode(), newline=""), strict=True))


def objects(table, **arguments):
    return [json.loads(line) for line in export(table, format="JSONL", **arguments).splitlines()]


def write(name, table):
    lance.write_dataset(table, f"{database}/{name}.lance", data_storage_version="2.2", max_rows_per_file=4)


texts = pa.table(
    {
        "=name": ["=1+1", 'a "b",\r\nc', "", None, "-5", '@"x",' * 30_000],
        "n": [-5, 0, None, 1, 2, -(2**53) + 1],
        "x": [-1e-9, -0.5, None, 1.0, 2.5, -3.0],
        "day": [datetime.date(2024, 2, 29)] * 6,
        "words": [["=a", '"'], [], None, [None], [f'"{i}' for i in range(500)], ["é\n" * 2000]],
    }
)
write("texts", texts)
rows = [row | {"day": "2024-02-29"} for row in texts.to_pylist()]
assert objects("texts") == rows
header, *lines = records("texts")
assert header == ["'=name", "n", "x", "day", "words"]
assert [line[0] for line in lines] == ["'=1+1", 'a "b",\r\nc', "", "", "-5", "'" + '@"x",' * 30_000]
for line, row in zip(lines, rows, strict=True):
    assert [json.loads(line[i] or "null") for i in (1, 2, 4)] == [row["n"], row["x"], row["words"]]
assert export("texts", format="CSV", columns=["=name", "day"], offsets=[2, 3]).split()[1:] == [
    b'"",2024-02-29',
    b",2024-02-29",
]
assert len(records("texts", columns=["n"])[3]) == 1  # a null alone on its line is still a row

computed = {"twice": "n % 100 * 2", "x": "x > 0", "said": "upper(`=name`)", "list": "words", "one": "1"}
# pylance's md5 is a string view, which is exported as plain text.
computed |= {"sum": "CAST(md5(`=name`) AS string)", "backwards": "array_reverse(words)", "steps": "range(n % 3)"}
asked = [{"name": name, "expression": expression} for name, expression in computed.items()]
expected = lance.dataset(f"{database}/texts.lance").to_table(computed)
for chosen, kept in (({}, range(6)), ({"where": "n >= 0"}, [1, 3, 4]), ({"offsets": [5, 0]}, [5, 0])):
    got = pa.ipc.open_stream(export("texts", columns=[], computed=asked, **chosen)).read_all()
    assert got.schema.types == expected.schema.types, (got.schema, expected.schema)
    assert (
        got.to_pylist()
        == objects("texts", columns=[], computed=asked, **chosen)
        == expected.take(list(kept)).to_pylist()
    )
assert records("texts", computed=asked[:2], rowId=True)[0] == ["'=name", "n", "x", "day", "words", "twice", "_rowid"]
assert records("texts", computed=asked[:2], columns=["twice", "day"])[:2] == [
    ["twice", "day", "x"],
    ["-10", "2024-02-29", "false"],
]

# The base64 of the second value starts with a plus sign.
values = [b"small", b"\xf8plus", b"", None, bytes(range(256)) * 5000, b"last"]
media = pa.table(
    {
        "plain": pa.array(values, pa.binary()),
        "blob": lance.blob_array(values),
        "picture": [{"bytes": value, "path": "a.png"} for value in values],
        "frames": pa.array([values[:i] if i else None for i in range(6)], pa.list_(pa.large_binary())),
        "named": pa.array([[(b"key", value)] for value in values], pa.map_(pa.binary(), pa.binary())),
        "coded": pa.array([b"a", b"b", None] * 2).dictionary_encode(),
        "hash": pa.array([b"1234"] * 6, pa.binary(4)),
    }
)
write("media", media)
stored = media.set_column(1, "blob", pa.array(values)).to_pylist()


def fetched(value):
    """The value with the bytes of each link in its place."""
    if isinstance(value, dict) and value.keys() == {"size", "url"}:
        content = urllib.request.urlopen(value["url"]).read()
        assert len(content) == value["size"]
        return content
    if isinstance(value, dict):
        return {key: fetched(item) for key, item in value.items()}
    return type(value)(map(fetched, value)) if isinstance(value, list | tuple) else value


def as_json(value):
    if isinstance(value, tuple):
        value = dict(zip(("key", "value"), value, strict=True))
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


order = [4, 3, 0, 2, 4, 1]
taken = pa.ipc.open_stream(export("media", blobs="BYTES", offsets=order)).read_all()
taken.validate(full=True)
assert taken.schema == pa.ipc.open_stream(export("media", blobs="BYTES")).schema
assert taken.to_pylist() == [stored[i] for i in order]
assert objects("media", blobs="BYTES", offsets=order) == as_json([stored[i] for i in order])

linked = pa.ipc.open_stream(export("media", binary="URLS")).read_all()
linked.validate(full=True)
assert linked["picture"].type["bytes"].type == linked["plain"].type == linked["blob"].type != pa.binary()
assert linked["hash"].type == pa.binary(4)
assert fetched(linked.to_pylist()) == stored
for blobs in ("URLS", "BYTES"):
    for binary in ("URLS", "BYTES"):
        assert as_json(fetched(objects("media", blobs=blobs, binary=binary))) == as_json(stored)
assert as_json(fetched(objects("media", columns=["picture.bytes"], binary="URLS"))) == [
    {"picture.bytes": as_json(value)} for value in values
]

renamed = objects("media", columns=[], computed=[{"name": "image", "expression": "blob"}])
assert fetched(renamed) == [{"image": value} for value in values]

columns = ["plain", "blob"]
for line, value in zip(records("media", columns=columns, binary="URLS")[1:], values, strict=True):
    assert [urllib.request.urlopen(link).read() if link else None for link in line] == [value, value]
for line, value in zip(records("media", columns=columns, blobs="BYTES")[1:], values, strict=True):
    assert line == [("'" if value == b"\xf8plus" else "") + as_json(value or b"")] * 2
