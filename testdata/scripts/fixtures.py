"""Writes testdata/tables, which testdata/README.md describes: fixtures.py [TABLE...]"""

import hashlib
import shutil
from datetime import timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from database import LEGACY_BLOB, Writer, vectors, write_database
from lance.arrow import bfloat16_array
from media import Pixels, image_file, mp4_file, padded_png, pdf_file, wav_file

VERSIONS = ("2.0", "2.1", "2.2")


def swatch(seed: int, width: int = 16, height: int = 16) -> Pixels:
    """Four quarters of different colours."""
    colours = np.random.default_rng(seed).integers(0, 256, (2, 2, 3), dtype=np.uint8)
    return colours.repeat(height // 2, 0).repeat(width // 2, 1)


def png(seed: int) -> bytes:
    return padded_png(swatch(seed), 208)


def clip(seed: int, frames: int) -> bytes:
    return mp4_file((np.roll(swatch(seed, 64, 48), 3 * i, 1) for i in range(frames)), 64, 48, rate=12)


def pattern(size: int, start: int = 0) -> bytes:
    """Byte i is (start + i) % 251, so that a test can tell any range from any other."""
    return bytes((start + i) % 251 for i in range(size))


def digests(values: list[bytes | None]) -> pa.Array:
    return pa.array([None if value is None else hashlib.sha256(value).hexdigest() for value in values], pa.string())


def small_blob_field(name: str) -> pa.Field:
    """A Blob v2 field that packs values above 1 KiB and gives those above 16 KiB a file each."""
    return lance.blob_field(name, inline_size_threshold=1024, dedicated_size_threshold=16384)


def blob_table(columns: dict[str, Any], name: str, values: list[Any], *, legacy: bool = False) -> pa.Table:
    table = pa.table({"id": pa.array(range(len(values)), pa.int64()), **columns})
    if legacy:
        field = pa.field(name, pa.large_binary(), metadata=LEGACY_BLOB)
        return table.append_column(field, pa.array(values, pa.large_binary()))
    return table.append_column(small_blob_field(name), lance.blob_array(values))


def write_png(uri: str, encoding: str) -> None:
    values = [png(0), None, b"", png(1)]
    table = blob_table({"sha256": digests(values)}, "image", values, legacy=encoding != "v2")
    if encoding == "binary":
        table = table.set_column(2, "image", table["image"])
    lance.write_dataset(table, uri, data_storage_version="2.1" if encoding == "legacy" else "2.2")


def write_blobs(uri: str, version: Any) -> None:
    tone = np.sin(np.arange(1000) * 0.3) / 2
    values = {
        "png": png(0),
        "null": None,
        "empty": b"",
        "video_first": clip(1, 12),
        "video_second": clip(2, 24),
        "pattern_20000": pattern(20_000),
        "text": b"hello, blob\n",
        "wav": wav_file(tone, 8000),
        "pdf": pdf_file(["BT /F1 24 Tf 72 760 Td (A blob) Tj ET"]),
        "jpeg": image_file(swatch(3, 640, 480), "JPEG"),
        "pattern_70000": pattern(70_000),
    }
    payloads = list(values.values())
    sizes = [None if value is None else len(value) for value in payloads]
    columns = {"name": list(values), "size": sizes, "sha256": digests(payloads)}
    table = blob_table(columns, "blob", payloads, legacy=version != "2.2")
    lance.write_dataset(table, uri, data_storage_version=version)


def write_many_blobs(uri: str) -> None:
    values: list[bytes | None] = [png(i) for i in range(120)]
    table = blob_table({"sha256": digests(values)}, "image", values)
    lance.write_dataset(table.append_column("raw", pa.array(values, pa.large_binary())), uri, max_rows_per_file=60)


def write_videos(uri: str) -> None:
    values: list[bytes | None] = [clip(i, 12 + 6 * i) for i in range(6)]
    columns = {
        "title": ["red fox running", "blue whale", "fox and hound", "city at night", "night train", "quiet lake"],
        "seconds": [1 + i / 2 for i in range(6)],
        "vector": vectors(np.array([[i, 1, 0, 0] for i in range(6)]), 4, pa.float32()),
        "sha256": digests(values),
    }
    lance.write_dataset(blob_table(columns, "video", values), uri)


def write_nested_blobs(uri: str) -> None:
    def listed(offsets: list[int], values: pa.Array, item: pa.Field) -> pa.Array:
        nulls = pa.array([False, True, False, False])
        return pa.ListArray.from_arrays(offsets, values, type=pa.list_(item), mask=nulls)

    download = pa.StructArray.from_arrays(
        [lance.blob_array([png(0), None, None, pattern(2000)]), pa.array([None, None, "HTTP 404", None])],
        fields=[small_blob_field("image_bytes"), pa.field("error", pa.string())],
        mask=pa.array([False, True, False, False]),
    )
    elements = lance.blob_array([png(1), None, b"", pattern(2000, 1), pattern(20_000, 2)])
    frame = pa.StructArray.from_arrays(
        [pa.array([0, 1, 2], pa.int32()), lance.blob_array([png(2), None, png(3)])],
        fields=[pa.field("at", pa.int32()), small_blob_field("image")],
    )
    table = pa.table(
        {
            "id": range(4),
            "download": download,
            "gallery": listed([0, 3, 3, 3, 5], elements, small_blob_field("item")),
            "frames": listed([0, 2, 2, 2, 3], frame, pa.field("item", frame.type)),
            "raws": pa.array([[png(4), None, b""], None, [], [b"abc"]], pa.list_(pa.binary())),
        }
    )
    lance.write_dataset(table, uri)


def write_external(uri: str) -> None:
    places = {"own": f"{uri}/media", "sibling": "external_media", "outside": "../outside"}
    values: dict[str, Any] = {}
    for start, (name, folder) in enumerate(places.items()):
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, "picture.png").write_bytes(png(0))
        Path(folder, "pattern.bin").write_bytes(pattern(1000, start))
        values[f"{name}_whole"] = f"{folder}/picture.png"
        values[f"{name}_range"] = lance.Blob.from_uri(f"{folder}/pattern.bin", 100, 50)
    values |= {"absolute_missing": "file:///lanceql-absent/picture.png", "inline": png(0), "null": None}
    lance.write_dataset(
        blob_table({"name": list(values)}, "blob", list(values.values())),
        uri,
        initial_bases=[lance.DatasetBasePath(folder, name=name) for name, folder in places.items()],
        allow_external_blob_outside_bases=True,
    )


def write_types(uri: str, version: Any) -> None:
    """Row 0 is ordinary, 1 is null, 2 and 3 are extremes, 4 is zero or empty."""
    noon = 1_709_208_000  # 2024-02-29T12:00:00Z
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
    columns: dict[str, Any] = {"id": range(5)}

    def add(name: str, kind: pa.DataType, ordinary: Any, low: Any, high: Any, zero: Any) -> None:
        columns[name] = pa.array([ordinary, None, low, high, zero], kind)

    add("bool", pa.bool_(), True, False, True, False)
    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"):
        add(name, pa.type_for_alias(name), 42, np.iinfo(name).min, np.iinfo(name).max, 0)
    for name in ("float16", "float32", "float64"):
        add(name, pa.type_for_alias(name), 0.1, float("-inf"), float("nan"), 0.0)
    add("decimal128", pa.decimal128(10, 2), Decimal("12.50"), Decimal("-99999999.99"), Decimal("99999999.99"), 0)
    add("decimal256", pa.decimal256(50, 3), Decimal("12.5"), -(10**46), 10**46, 0)
    for name in ("string", "large_string"):
        add(name, pa.type_for_alias(name), "cat", 'a "quote"\n\\', "żółć 猫 🐈", "")
    for name in ("binary", "large_binary"):
        add(name, pa.type_for_alias(name), b"\0\1", b"\xff", b"hello", b"")
    add("fixed_binary", pa.binary(2), b"\0\1", b"\xff\xfe", b"hi", b"\0\0")
    add("date32", pa.date32(), noon // 86400, -719162, 2932896, 0)
    add("date64", pa.date64(), (noon - 43200) * 1000, -86_400_000, 2932896 * 86_400_000, 0)
    for unit, ticks in per_second.items():
        time = pa.time32(unit) if ticks <= 1000 else pa.time64(unit)
        add(f"time_{unit}", time, 43200 * ticks + ticks // 4, 1, 86400 * ticks - 1, 0)
        add(f"timestamp_{unit}", pa.timestamp(unit), noon * ticks, -1, 4_102_444_800 * ticks, 0)
        add(f"duration_{unit}", pa.duration(unit), 1500, -1, 2**63 - 1, 0)
    add("timestamp_zoned", pa.timestamp("us", "Europe/Paris"), noon * 10**6, -1, 4_102_444_800 * 10**6, 0)
    add("dictionary", pa.dictionary(pa.int8(), pa.string()), "cat", "dog", "cat", "")
    add("list", pa.list_(pa.int32()), [1, None], [-1], [1, 2, 3], [])
    add("large_list", pa.large_list(pa.string()), ["a", None], [""], ["x", "y"], [])
    add("list_of_lists", pa.list_(pa.list_(pa.int32())), [[1], [2, 3]], [None], [[], [None]], [])
    add("vector", pa.list_(pa.float32(), 3), [0.1, 0.2, 0.3], [-1, -2, -2], [float("inf"), 1, 2], [0, 0, 0])
    add("multivector", pa.list_(pa.list_(pa.float32(), 2)), [[1, 2], [3, 4]], [[-1, -2]], [[5, 6]], [])
    size = pa.struct({"w": pa.int32(), "unit": pa.string()})
    add("struct", size, {"w": 640, "unit": "px"}, {}, {"w": 1}, {"w": 0, "unit": ""})
    if version == "2.0":  # which cannot store a null struct
        columns["struct"] = pa.array([value or {} for value in columns["struct"].to_pylist()], size)
    add("list_of_structs", pa.list_(size), [{"w": 1, "unit": "a"}, {"w": 2}], [{}], [{"w": 3}], [])
    add("json", pa.json_(), '{"a":[1]}', "null", '"text"', "{}")
    add("uuid", pa.uuid(), bytes(range(16)), b"\1" * 16, b"\xff" * 16, bytes(16))
    columns["bfloat16"] = bfloat16_array([0.5, None, -2.0, 256.0, 0.0])
    columns["null"] = pa.nulls(5)
    if version == "2.2":
        add("map", pa.map_(pa.string(), pa.int32()), [("b", 1), ("a", 2)], [("k", None)], [("", 0)], [])
    lance.write_dataset(pa.table(columns), uri, data_storage_version=version)


def numbered(start: int, stop: int) -> pa.Table:
    return pa.table({"id": range(start, stop), "name": [f"row {i}" for i in range(start, stop)]})


def write_deletions(uri: str, *, stable: bool) -> None:
    dataset = lance.write_dataset(numbered(0, 30), uri, max_rows_per_file=10, enable_stable_row_ids=stable)
    dataset.delete("id IN (0, 3, 14, 29)")
    dataset.update({"name": "'updated'"}, where="id = 5")


def write_history(uri: str) -> None:
    lance.write_dataset(numbered(0, 3), uri)
    dataset = lance.write_dataset(numbered(3, 6), uri, mode="append")
    branch = dataset.create_branch("experiment")
    lance.write_dataset(numbered(100, 102), branch, mode="append")
    dataset.delete("id = 1")
    dataset.add_columns({"double": "id * 2"})
    dataset.tags.create("first", 1)
    dataset.tags.create("v1.0", 2)
    dataset.tags.create("tried", ("experiment", 3))


def write_lifecycle(uri: str, stage: str) -> None:
    """One table at each stage of its life. The stages are written together, so that they share files."""
    if stage != "before":
        shutil.copytree("lifecycle_before.lance" if stage == "compacted" else "lifecycle_compacted.lance", uri)
    if stage == "before":
        values: list[bytes | None] = [pattern(2000, i) for i in range(6)]
        lance.write_dataset(blob_table({"sha256": digests(values)}, "blob", values), uri, max_rows_per_file=3)
    elif stage == "compacted":
        lance.dataset(uri).delete("id = 0")
        lance.dataset(uri).optimize.compact_files()
    else:
        lance.dataset(uri).cleanup_old_versions(timedelta(0), delete_unverified=True)


def write_items(uri: str) -> None:
    rng = np.random.default_rng(5)
    ids = np.arange(300)
    colours, labels = ["red", "green", "blue", "golden", "grey"], ["cat", "dog", "bird"]
    places = ["garden", "kitchen", "snow", "café", "forest", "harbour", "Straße"]
    matrix = rng.standard_normal((300, 8))
    table = pa.table(
        {
            "id": ids,
            "label": [None if i % 10 == 9 else labels[i % 3] for i in ids],
            "text": [f"A {colours[i % 5]} {labels[i % 3]} in the {places[i % 7]}" for i in ids],
            "score": pa.array(ids * 37 % 100 / 4, mask=ids % 25 == 24),
            "even": ids % 2 == 0,
            "created": pa.array((1_704_067_200 + ids * 86400) * 10**6, pa.timestamp("us", "UTC")),
            "tags": [colours[: i % 4] for i in ids],
            "size": [{"width": 100 + i, "height": 400 - i} for i in range(300)],
            "Party": ["DRI"[i % 3] for i in ids],
            "vector": vectors(matrix, 8, pa.float32()),
            "vector_f16": vectors(matrix, 8, pa.float16()),
            "vector_f64": vectors(matrix, 8, pa.float64()),
            "vector_bf16": pa.FixedSizeListArray.from_arrays(bfloat16_array(matrix.reshape(-1).tolist()), 8),
            "vector_u8": vectors(rng.integers(0, 256, (300, 8)), 8, pa.uint8()),
        }
    )
    lance.write_dataset(table.replace_schema_metadata({"purpose": "queries"}), uri, max_rows_per_file=100)


def write_indexed(uri: str) -> None:
    matrix = np.random.default_rng(6).standard_normal((64, 8))
    table = numbered(0, 64).append_column("vector", vectors(matrix, 8, pa.float32()))
    dataset = lance.write_dataset(table.slice(0, 48), uri)
    dataset.create_scalar_index("id", "BTREE")
    dataset.create_scalar_index("name", "INVERTED")
    dataset.create_index("vector", "IVF_FLAT", num_partitions=1)
    lance.write_dataset(table.slice(48), uri, mode="append")


def write_markup(uri: str) -> None:
    script = "window.injected=1"
    values = {
        "svg": '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30">'
        f'<script>{script}</script><rect width="40" height="30" fill="teal"/></svg>',
        "html": f"<!DOCTYPE html><html><body><script>{script}</script>page</body></html>",
        "xml": f'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><script>{script}</script></html>',
    }
    cells = [f'<img src=x onerror="{script}">', f"</td><script>{script}</script>", f"javascript:{script}"]
    columns = {"name": list(values), "<img src=x onerror=window['injected']=1>": cells, 'a "b" & c': cells}
    table = blob_table(columns, "blob", [value.encode() for value in values.values()])
    lance.write_dataset(table.replace_schema_metadata({"<b>key</b>": cells[0]}), uri)


def write_names(uri: str) -> None:
    table = pa.table({"Name": ["upper"], "name": ["lower"], "Only": [1], "with space": [2], "名前": [3]})
    lance.write_dataset(table.append_column("outer", pa.array([{"a.b": 4, "inner": {"leaf": 5}}])), uri)


WRITERS: dict[str, Writer] = {
    **{f"png_{encoding}": partial(write_png, encoding=encoding) for encoding in ("binary", "v2", "legacy")},
    "blobs_v2": partial(write_blobs, version="2.2"),
    "blobs_legacy_20": partial(write_blobs, version="2.0"),
    "blobs_legacy_21": partial(write_blobs, version="2.1"),
    "blobs_many": write_many_blobs,
    "blobs_nested": write_nested_blobs,
    "blobs_external": write_external,
    "videos": write_videos,
    **{f"types_{version.replace('.', '')}": partial(write_types, version=version) for version in VERSIONS},
    "deletions": partial(write_deletions, stable=False),
    "deletions_stable": partial(write_deletions, stable=True),
    "history": write_history,
    **{f"lifecycle_{stage}": partial(write_lifecycle, stage=stage) for stage in ("before", "compacted", "cleaned")},
    "items": write_items,
    "indexed": write_indexed,
    "markup": write_markup,
    "names v1.2 #猫": write_names,
    "empty": lambda uri: lance.write_dataset(numbered(0, 1).slice(0, 0), uri),
}

if __name__ == "__main__":
    write_database("tables", WRITERS)
