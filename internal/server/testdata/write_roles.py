"""Writes a random database with random roles, and for each role a database of only what it may see.

`FOLDER SEED ROLES` writes FOLDER/whole and FOLDER/roleN, each with a lanceql.yaml beside its tables, and prints the
claims of each role's user. `FOLDER commit` adds a version to every table of photos, and changes no row.
"""

import io
import json
import operator
import random
import sys
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
from PIL import Image

Row = dict[str, Any]
OWNERS = ["ann", "bob", "o'x OR 1=1", ""]
WORDS = ["red", "green", "sea", "hill", "tree", "sky"]
META = pa.struct([("width", pa.int32()), ("place", pa.string())])
SCHEMAS = {
    "photos": pa.schema(
        [
            ("id", pa.int64()),
            ("owner", pa.string()),
            ("public", pa.bool_()),
            ("n", pa.int32()),
            ("caption", pa.string()),
            ("tags", pa.list_(pa.string())),
            ("meta", META),
            ("vector", pa.list_(pa.float32(), 2)),
            ("frames", pa.list_(pa.binary())),
            lance.blob_field("image"),
        ]
    ),
    "notes": pa.schema([("id", pa.int64()), ("owner", pa.string()), ("n", pa.int32()), ("photo_id", pa.int64())]),
    "photons": pa.schema([("id", pa.int64())]),
}
INDICES = {"owner": "BITMAP", "n": "BTREE", "id": "BTREE", "caption": "INVERTED", "tags": "LABEL_LIST"}


def png(side: int) -> bytes:
    data = io.BytesIO()
    Image.new("L", (side, 3), side).save(data, "PNG")
    return data.getvalue()


def draw_row(draw: random.Random, number: int) -> Row:
    row = {
        "owner": draw.choice(OWNERS),
        "public": draw.random() < 0.3,
        "n": draw.randrange(30),
        "caption": " ".join(draw.choices(WORDS, k=3)),
        "tags": draw.sample(WORDS, draw.randrange(3)),
        "meta": {"width": draw.randrange(5), "place": draw.choice(WORDS)},
        "vector": [draw.random(), draw.random()],
        "frames": [png(number + 2)] * draw.randrange(3),
        "image": png(number + 1),
        "photo_id": draw.randrange(40),
    }
    return {"id": number} | {name: value if draw.random() < 0.9 else None for name, value in row.items()}


def draw_filter(draw: random.Random, depth: int) -> Row:
    if depth > 0 and (kind := draw.choice(["and", "or", "or", "not", None])):
        terms = [draw_filter(draw, depth - 1) for _ in range(2)]
        return {kind: terms[0] if kind == "not" else terms}
    leaves: list[Row] = [
        {"column": "owner", "eq": {"claim": "sub"}},
        {"column": "owner", "ne": {"claim": "sub"}},
        {"column": "owner", "in": {"claim": "app.friends"}},
        {"column": "owner", "eq": {"claim": "absent"}},
        {"column": "owner", "isNull": True},
        {"column": "n", "lt": {"claim": "level"}},
        {"column": "n", "lt": {"claim": "app.friends"}},
        {"column": "n", "ge": draw.randrange(20)},
    ]
    return draw.choice(leaves)


def truth(rule: Row, row: Row, claims: Row) -> bool | None:
    """SQL's three values, with a claim that is missing or of the wrong type as unknown."""
    (name, operand), *_ = (entry for entry in rule.items() if entry[0] != "column")
    if name == "not":
        return {True: False, False: True, None: None}[truth(operand, row, claims)]
    if name in ("and", "or"):
        values, deciding = [truth(term, row, claims) for term in operand], name == "or"
        return deciding if deciding in values else None if None in values else not deciding
    value = row[rule["column"]]
    if name == "isNull":
        return value is None
    if isinstance(operand, dict):
        operand = claims["app"]["friends"] if operand["claim"] == "app.friends" else claims.get(operand["claim"])
    if value is None or operand is None or isinstance(operand, list) != (name == "in"):
        return None
    return value in operand if name == "in" else bool(getattr(operator, name)(value, operand))


def as_table(rows: list[Row], schema: pa.Schema) -> pa.Table:
    cells = [(field, [row[field.name] for row in rows]) for field in schema]
    arrays = [lance.blob_array(c) if f.name == "image" else pa.array(c, f.type) for f, c in cells]
    return pa.table(arrays, schema=schema)


def write(path: Path, rows: list[Row], schema: pa.Schema, indexed: list[str], *, stable: bool) -> lance.LanceDataset:
    """The last quarter of the rows is in no index."""
    cut = len(rows) - len(rows) // 4
    options: Row = {"data_storage_version": "2.2", "max_rows_per_file": 16, "enable_stable_row_ids": stable}
    table = lance.write_dataset(as_table(rows[:cut], schema), path, **options)
    for column in indexed:
        if column in schema.names:
            kind: Any = INDICES[column]
            table.create_scalar_index(column, kind)
    return lance.write_dataset(as_table(rows[cut:], schema), path, mode="append", **options) if rows[cut:] else table


def narrowed(schema: pa.Schema, columns: list[str]) -> pa.Schema:
    part = pa.field("meta", pa.struct([META.field("width")]))
    return pa.schema(
        f if f.name in columns else part for f in schema if f.name in columns or f"{f.name}.width" in columns
    )


def typed_settings(*, related: bool) -> Row:
    notes = {"notes": {"table": "notes", "match": {"id": "photo_id"}, "many": True}}
    return {"photos": {"key": "id", "relations": notes if related else {}}}


def main(folder: Path, seed: int, role_count: int) -> None:
    draw = random.Random(seed)
    stable, indexed = seed % 2 == 0, draw.sample(sorted(INDICES), 3)
    live = {}
    for name, schema in SCHEMAS.items():
        rows = [draw_row(draw, number) for number in range(70)]
        write(folder / f"whole/{name}.lance", rows, schema, indexed, stable=stable).delete("id % 9 = 4")
        live[name] = [row for row in rows if row["id"] % 9 != 4]
    roles, users = {}, []
    for number in range(role_count):
        claims = {"sub": draw.choice(OWNERS), "level": draw.randrange(30), "app": {"friends": draw.sample(OWNERS, 2)}}
        grants: Row = {}
        for name in ("photos", "notes"):
            columns = [c for c in SCHEMAS[name].names if c == "id" or draw.random() < 0.8]
            columns = ["meta.width" if c == "meta" and draw.random() < 0.5 else c for c in columns]
            rule = draw_filter(draw, number % 3)
            grants[name] = {"columns": columns, "filter": rule}
            rows = [row for row in live[name] if truth(rule, row, claims)]
            write(folder / f"role{number}/{name}.lance", rows, narrowed(SCHEMAS[name], columns), indexed, stable=stable)
        own = {"tables": typed_settings(related="photo_id" in grants["notes"]["columns"])}
        (folder / f"role{number}/lanceql.yaml").write_text(json.dumps(own))
        roles[f"role{number}"] = grants
        users.append(claims | {"role": f"role{number}"})
    (folder / "whole/lanceql.yaml").write_text(json.dumps({"tables": typed_settings(related=True), "roles": roles}))
    print(json.dumps(users))


if __name__ == "__main__":
    if sys.argv[2] == "commit":
        for photos in Path(sys.argv[1]).glob("*/photos.lance"):
            lance.dataset(photos).update_config({"touched": "yes"})
    else:
        main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
