"""Has LanceDB make databases with namespaces, and with dropped, deregistered and declared tables.

Usage: namespaces.py FOLDER. Prints, as JSON, the row count of each table that LanceDB lists and can open, by database.
No two tables of a database have the same count.
"""

import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lance
import lancedb
import pyarrow as pa
from lance_namespace import DeclareTableRequest, DeregisterTableRequest, TableNotFoundError

FOLDER = Path(sys.argv[1])
COUNTS = itertools.count(1)


def rows() -> pa.Table:
    return pa.table({"id": range(next(COUNTS))})


def fill(db: Any, namespace: list[str], can_deregister: bool = True) -> None:
    client = db.namespace_client()
    for name in ("kept", "dropped", "deregistered"):
        db.create_table(name, rows(), namespace_path=namespace)
    db.drop_table("dropped", namespace_path=namespace)
    if can_deregister:
        client.deregister_table(DeregisterTableRequest(id=[*namespace, "deregistered"]))
    client.declare_table(DeclareTableRequest(id=[*namespace, "declared"]))


def fill_namespaces(db: Any) -> None:
    for namespace in (["a"], ["a", "b"]):
        db.create_namespace(namespace)
        fill(db, namespace)
    db.create_table("deregistered", rows(), namespace_path=["a"])  # a second folder for one id
    db.create_namespace(["empty"])


def tables(db: Any, namespace: list[str], has_namespaces: bool) -> Iterator[tuple[str, int]]:
    for name in db.list_tables(namespace_path=namespace).tables:
        try:
            yield "/".join([*namespace, name]), db.open_table(name, namespace_path=namespace).count_rows()
        except (ValueError, TableNotFoundError):
            assert name == "declared"
    if has_namespaces:
        for child in db.list_namespaces(namespace_path=namespace).namespaces:
            yield from tables(db, [*namespace, child], True)


def connect(name: str, **options: str) -> Any:
    return lancedb.connect_namespace("dir", {"root": str(FOLDER / name), **options})


databases = {
    "plain": lancedb.connect(FOLDER / "plain"),
    "both": connect("both"),
    "manifest_only": connect("manifest_only", dir_listing_enabled="false"),
    "no_manifest": connect("no_manifest", manifest_enabled="false"),
}
for kind, database in databases.items():
    fill(database, [], can_deregister=kind != "plain")
    if kind != "no_manifest":
        fill_namespaces(database)

both = databases["both"]
both.create_table("20240101_events", rows())
both.create_table("before", rows(), namespace_path=["a"])
both.rename_table("before", "after", cur_namespace_path=["a"], new_namespace_path=["a"])

listed = {kind: dict(tables(database, [], kind != "no_manifest")) for kind, database in databases.items()}

# LanceDB lists such a name, and its own open_table refuses it.
both.namespace_client().declare_table(DeclareTableRequest(id=["a", "5$ or 9%"]))
odd = lance.write_dataset(rows(), next((FOLDER / "both").glob("*_a$5*")))
assert "5$ or 9%" in both.list_tables(namespace_path=["a"]).tables
listed["both"]["a/5$ or 9%"] = odd.count_rows()

print(json.dumps(listed))
