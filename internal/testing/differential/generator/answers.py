"""Records what pylance reads from the case in the current folder, and which features of the format it holds."""

import re
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import lance
import pyarrow as pa
from case import SOURCE, TABLE, Case, attempt
from lance.file import LanceFileReader

# pylance shows a page's encoding as Rust's debug text, in which a variant is "Name(" and a layer "RepdefName".
ENCODING_NAME = re.compile(r"\b(?!Some)([A-Z]\w+)\(|\b(Repdef\w+|CompressionAlgorithm\w+)|scheme: \"(\w+)\"")


def read(dataset: Any, case: Case) -> pa.Table:
    """Every column that pylance can read, with blobs as their bytes, and each row's id and address."""

    def scan(columns: list[str], **options: bool) -> pa.Table:
        table = dataset.scanner(columns=columns, blob_handling="all_binary", scan_in_order=True, **options).to_table()
        table.validate(full=True)
        return table

    files = (file for fragment in dataset.get_fragments() for file in fragment.metadata.files)
    if case.format == "0.1" and any(file.fields[0] < 0 for file in files):
        raise ValueError("pylance misreads a format 0.1 file whose first field was replaced")
    table = scan([name for name in dataset.schema.names if name == "id"], with_row_id=True, with_row_address=True)
    if table.num_rows != dataset.count_rows():
        raise ValueError("pylance's scan and count disagree")
    for fragment in dataset.get_fragments():
        case.features += ["fragment without files"] * (not fragment.metadata.files)
        if (recorded := fragment.metadata.physical_rows) != fragment.physical_rows:
            case.features.append("wrong row count" if recorded else "missing row count")
    for name in dataset.schema.names:
        misread = is_misread(dataset.lance_schema.field(name), case)
        if name != "id" and not misread and not is_refused(dataset.schema.field(name), case.format):
            with attempt(case.refused, f"reading {dataset.schema.field(name).type}"):
                column = scan([name])
                table = table.append_column(column.field(0), restore_nulls(dataset, name, column.column(0), case))
    return table


def is_refused(field: pa.Field, version: str, *, in_list: bool = False) -> bool:
    """The legacy blobs that the reader does not read: see the deliberate differences in docs/testing.md."""
    if b"lance-encoding:blob" in (field.metadata or {}):
        return in_list and version != "2.0" and field.type != pa.binary()
    children = (field.type.field(i) for i in range(field.type.num_fields))
    return any(is_refused(child, version, in_list=in_list or not pa.types.is_struct(field.type)) for child in children)


def is_misread(field: Any, case: Case, *, nested: bool = False) -> bool:
    """What old writers stored, and pylance can read wrongly: see the deliberate differences in docs/testing.md."""
    if f"{case.format} encoding FullZipLayout Constant" in case.features and pa.types.is_fixed_size_list(
        field.to_arrow().type
    ):
        return True
    extension = field.metadata.get("ARROW:extension:name")
    if extension == "arrow.json":
        return case.writers != [lance.__version__]
    if extension == "lance.blob.v2":
        return nested and case.has_two_layer_blobs()
    return any(is_misread(child, case, nested=True) for child in field.children())


def restore_nulls(dataset: Any, name: str, values: pa.ChunkedArray, case: Case) -> pa.ChunkedArray:
    """Undoes two misreadings of null blobs: see the deliberate differences in docs/testing.md."""
    field = dataset.schema.field(name)
    if getattr(field.type, "extension_name", "") == "lance.blob.v2" and case.has_two_layer_blobs():
        return pa.chunked_array([[value or None for value in values.to_pylist()]], values.type)  # none is empty
    if b"lance-encoding:blob" not in (field.metadata or {}) or field.type != pa.large_binary():
        return values
    null = {"position": 1 << 16, "size": 0}  # definition level 1, in the position's high bits
    pairs = zip(dataset.to_table([name], scan_in_order=True).column(0).to_pylist(), values.to_pylist(), strict=True)
    return pa.chunked_array([[None if descriptor == null else value for descriptor, value in pairs]], values.type)


def views(case: Case, rng: Random) -> Iterator[tuple[dict[str, Any], Any]]:
    """Ways to name a version of the table, each with what pylance opens for it."""
    latest = lance.dataset(TABLE)
    yield {}, latest
    with attempt(case.refused, "opening other versions"):
        for branch in latest.branches.list():
            yield {"branch": branch}, latest.checkout_version((branch, None))
        for tag in list(latest.tags.list())[:1]:
            yield {"tag": tag}, latest.checkout_version(tag)
        versions = latest.versions()
        if len(versions) > 1 and rng.random() < 0.5:
            position = rng.randrange(len(versions) - 1)
            number = versions[position]["version"]
            made, replaced = (version["timestamp"] for version in versions[position : position + 2])
            between = (made + (replaced - made) / 2).astimezone().isoformat()
            yield rng.choice([{"version": number}, {"asOf": between}]), latest.checkout_version(number)


def type_features(field: pa.Field, parent: str) -> Iterator[str]:
    kind = getattr(field.type, "extension_name", None) or re.split(r"[<\[(]", str(field.type))[0]
    if b"lance-encoding:blob" in (field.metadata or {}):
        kind = "legacy blob"
    yield f"type {kind}"
    if parent and ("blob" in kind or "json" in kind or field.type.num_fields):
        yield f"type {kind} in {parent}"
    for child in range(field.type.num_fields):
        yield from type_features(field.type.field(child), kind)


def file_features() -> Iterator[str]:
    for path in Path().rglob("*"):
        if "_deletions" in path.parts and path.is_file():
            yield f"deletions {path.suffix}"
        elif path.suffix == ".blob":
            yield "managed blobs" if "_blobs" in path.parts else "side files"
        elif path.suffix == ".lance" and path.is_file() and "_indices" not in path.parts:
            with attempt([], "format 0.1 has no such metadata"):
                metadata = LanceFileReader(str(path)).metadata()
                for column in metadata.columns:
                    yield from ["several pages"] * (len(column.pages) > 1)
                    for page in column.pages:
                        layout, *parts = ("".join(match) for match in ENCODING_NAME.findall(page.encoding))
                        yield from (f"encoding {layout} {part}" for part in parts or [""])


def answer(case: Case) -> None:
    rng = Random(case.seed)
    case.features += [f"{case.format} {feature}" for feature in file_features()]
    features: set[str] = set()
    for number, (at, dataset) in enumerate(views(case, rng)):
        with attempt(case.refused, f"reading {at}"):
            table, name = read(dataset, case), f"answer{number}.arrows"
            with pa.ipc.new_stream(name, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
                writer.write_table(table)
            expected = {"version": dataset.version, "columns": dataset.schema.names, "answer": name}
            case.snapshots.append({"at": at, "stableRowIds": dataset.has_stable_row_ids, **expected})
            for field in dataset.schema:
                features.update(type_features(field, "") if field.name in table.column_names else [])
            case.features += [f"at {key}" for key in at]
            if "'kind': 3" in str(dataset.head(50).to_pylist() if Path("external").exists() else ""):
                case.features.append("external blobs")
    stable = "stable " if case.snapshots and case.snapshots[0]["stableRowIds"] else ""
    case.features += [f"{case.format} {feature}" for feature in features] + [stable + step for step in case.steps]
    # pylance loses a moved table's branches, so the move comes after it has answered.
    if not Path(SOURCE).exists() and rng.random() < 0.3:
        case.table = Path(TABLE).rename("moved here.lance").name
        case.features.append("moved with a branch" if "branch" in case.steps else "moved")
    case.features = sorted(set(case.features))
