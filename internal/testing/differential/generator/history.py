"""Writes a random table in the current folder, and takes it through a random history.

Any release of pylance can run this. What a release lacks or refuses is left out and logged.
"""

import inspect
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from random import Random
from typing import Any

import lance
import pyarrow as pa
from case import SOURCE, TABLE, Case, attempt
from schemas import ENCODING, RELEASE, Fields
from values import EXTERNAL_FOLDER, Values

# The first release whose files of each format the current one still reads.
FORMATS = {"0.1": (0, 0), "2.0": (0, 16), "2.1": (0, 38), "2.2": (4, 0)}
CONFIGS = [
    {"lance.deletions.inline_max_bytes": "4096"},
    {"lance.row_ids.range_segments": "true"},
    {"lance.row_lineage.spill": "true", "lance.row_lineage.inline_max_bytes": "8"},
    {"lance.zone_write_seeds.version": "1"},
]
# What the writer takes from its environment, once in each process.
ENVIRONMENT = {
    "LANCE_MINIBLOCK_MAX_VALUES": ["16", "256", "32768"],
    "LANCE_BINARY_MINIBLOCK_CHUNK_SIZE": ["64", "16384"],
    "LANCE_DICT_ENCODING_THRESHOLD": ["2", "250"],
    "LANCE_ENCODING_DICT_TOO_SMALL": ["1"],
}
CASTS = {
    pa.int8(): pa.int32(),
    pa.int32(): pa.int64(),
    pa.uint16(): pa.uint64(),
    pa.float32(): pa.float64(),
    pa.float64(): pa.float32(),
    pa.string(): pa.large_string(),
    pa.large_binary(): pa.binary(),
}


def call(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Calls with those of the options that this release knows."""
    known = inspect.signature(function).parameters
    return function(*args, **{name: value for name, value in options.items() if name in known and value is not None})


def unsliced(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Copies the columns that hold structs, because pylance panics on some slices of those."""
    columns = [pa.concat_arrays([column]) if "struct" in str(column.type) else column for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def named_fields(fields: Any, prefix: str = "") -> Iterator[tuple[str, pa.Field]]:
    """Every field that a path through structs can name, but the key."""
    for field in fields:
        if field.name != "id":
            quoted = "`" + field.name.replace("`", "``") + "`"
            path = prefix + (field.name if field.name.isascii() and field.name.isalnum() else quoted)
            yield path, field
            if pa.types.is_struct(field.type):
                yield from named_fields(field.type, path + ".")


class History:
    """One writer's turn at a table. The int64 column `id` is a unique key, which only drop_key removes."""

    def __init__(self, case: Case, *, small: bool) -> None:
        self.case, self.small = case, small
        self.rng = rng = Random(f"{case.seed} {len(case.writers)}")
        case.writers.append(lance.__version__)
        formats = [version for version, since in FORMATS.items() if since <= RELEASE]
        case.format = case.format or rng.choices(formats, [1, 3, 4, 7][: len(formats)])[0]
        weights = [2, 8, 6, 3, 0.7, 0.3, 0] if small else [2, 6, 8, 7, 3, 0.6, 0.3]
        self.rows = rng.choices([3, 30, 250, 1500, 6000, 16000, 70000], weights)[0]
        self.fields = Fields(rng, case.format, "cdefgh"[len(case.writers) - 1])
        self.values = Values(rng, rng.choice([3000, 50_000] if small else [5000, 100_000, 300_000]))
        self.values.null_structs = case.format >= "2.1" or RELEASE < (1, 0)
        self.values.empty_blobs = not case.has_two_layer_blobs()
        self.next_id = len(case.writers) * 1_000_000
        self.bases: list[str] = []
        self.dataset: Any = None
        os.environ.update({name: rng.choice(values) for name, values in ENVIRONMENT.items() if rng.random() < 0.06})

    def spelled(self, folder: str) -> str:
        """Lance records a path as it is spelled. A small table may be committed, so it has only relative ones."""
        return folder if self.small or self.rng.random() < 0.5 else str(Path(folder).resolve())

    def batch(self, schema: pa.Schema, ids: Any) -> pa.Table:
        columns = [
            pa.array(ids, pa.int64()) if field.name == "id" else self.values.array(field, len(ids)) for field in schema
        ]
        return pa.Table.from_arrays(columns, schema=schema)

    def new_ids(self, count: int) -> list[int]:
        self.next_id += count
        return list(range(self.next_id - count, self.next_id))

    def live_ids(self, source: Any = None) -> list[int]:
        return list((self.dataset if source is None else source).to_table(columns=["id"])["id"].to_pylist())

    def format_options(self) -> dict[str, Any]:
        legacy = self.case.format == "0.1"
        if "data_storage_version" in inspect.signature(lance.write_dataset).parameters:
            return {"data_storage_version": "legacy" if legacy else self.case.format}
        return {"use_legacy_format": legacy}

    def new_column(self, count: int) -> tuple[pa.Field, pa.Array]:
        """A column that pylance can write and read back on its own."""
        while True:
            field = self.fields.column()
            with tempfile.TemporaryDirectory() as folder, attempt(self.case.refused, f"column {field.type}"):
                table = self.batch(pa.schema([field]), range(count))
                options = {"allow_external_blob_outside_bases": True, "initial_bases": self.external_base()}
                call(lance.write_dataset, table, f"{folder}/probe", **self.format_options(), **options)
                lance.dataset(f"{folder}/probe").to_table()
                return field, table.column(0)

    def external_base(self) -> list[Any] | None:
        objects = self.values.external_objects
        if not objects or objects[0].startswith("file:"):
            return None
        return [lance.DatasetBasePath(str(Path(objects[0]).parent), name="media")]

    def new_table(self) -> pa.Table:
        count = self.rng.randint(self.rows // 2, self.rows)
        table = pa.table({"id": pa.array(self.new_ids(count), pa.int64())})
        for _ in range(self.rng.randint(1, 2 if self.rows > 6000 else 3 if self.small else 5)):
            table = table.add_column(self.rng.randint(0, table.num_columns), *self.new_column(count))
        managed = self.case.format == "2.2" and "blob" in str(table.schema) and self.rng.random() < 0.3
        return table.replace_schema_metadata({"lance.blob.managed": "true"} if managed else {"seed": "é"})

    def write(self, table: pa.Table, target: Any, **options: Any) -> None:
        rng, count = self.rng, max(table.num_rows, 1)
        batches = [unsliced(batch) for batch in table.to_batches(max(count // rng.choice([1, 1, 3, 11]), 1))]
        per_file = count // rng.choice([1, 1, 2, 2 if self.small else 5]) + 1
        self.dataset = call(
            lance.write_dataset,
            pa.RecordBatchReader.from_batches(table.schema, batches),
            target,
            schema=table.schema,
            max_rows_per_file=per_file,
            max_rows_per_group=min(per_file, rng.choice([1024, count // 7 + 1])),
            data_cache_bytes=rng.choice([None, None, 1, 4096]),
            max_page_bytes=rng.choice([None, None, None, 2048, 65536]),
            allow_external_blob_outside_bases=bool(self.values.external_objects) or None,
            target_bases=rng.sample(self.bases, rng.randint(0, len(self.bases))) or None,
            **options,
        )

    @classmethod
    def take_turn(cls, case: Case, *, small: bool) -> None:
        """The first writer creates the table, and each one changes it."""
        history = cls(case, small=small)
        if len(case.writers) == 1:
            history.create()
        else:
            history.resume()
        history.evolve()
        case.branch = ""

    def create(self) -> None:
        rng = self.rng
        if self.case.format == "2.2" and rng.random() < 0.3:
            by_uri = not self.small and rng.random() < 0.4
            folder = Path(EXTERNAL_FOLDER).resolve().as_uri() if by_uri else self.spelled(EXTERNAL_FOLDER)
            self.values.add_external_objects(folder)
        bases = self.external_base() or []
        if hasattr(lance, "DatasetBasePath") and rng.random() < 0.1:
            self.bases = ["base1", "base2"]
            bases += [lance.DatasetBasePath(self.spelled(name), name, name == "base1") for name in self.bases]
            self.case.steps.append("bases")
        cloned = hasattr(lance.LanceDataset, "shallow_clone") and rng.random() < 0.12
        self.write(
            self.new_table(),
            self.spelled(SOURCE if cloned else TABLE),
            initial_bases=bases or None,
            enable_v2_manifest_paths=rng.random() < 0.7,
            enable_stable_row_ids=rng.random() < 0.4,
            **self.format_options(),
        )
        if RELEASE >= (15, 0):
            for config in CONFIGS:
                if rng.random() < 0.15:
                    self.dataset.update_config(config)
                    self.case.steps.append(next(iter(config)))
        if cloned:
            self.evolve()
            self.dataset = self.dataset.shallow_clone(self.spelled(TABLE), self.reference())
            self.case.steps.append("shallow_clone")

    def resume(self) -> None:
        self.dataset = lance.dataset(TABLE)

    def evolve(self) -> None:
        count = self.rng.choice([0, 1, 2, 3] if self.small else [0, 1, 2, 3, 5, 8])
        for step in self.rng.choices(list(STEPS), list(STEPS.values()), k=count):
            with attempt(self.case.refused, step.__name__):
                step(self)
                self.case.steps.append(step.__name__)
            if hasattr(self.dataset, "checkout_latest"):
                self.dataset.checkout_latest()
            else:
                self.resume()

    def reference(self) -> Any:
        return (self.case.branch, self.dataset.version) if self.case.branch else self.dataset.version

    def commit(self, operation: Any) -> None:
        self.dataset = lance.LanceDataset.commit(self.target(), operation, read_version=self.dataset.version)

    def target(self) -> Any:
        return self.dataset if RELEASE >= (0, 20) else TABLE

    def condition(self) -> str:
        ids = self.live_ids()
        low, high = sorted(self.rng.choices(ids, k=2))
        listed = ", ".join(map(str, self.rng.choices(ids, k=5)))
        conditions = [f"id IN ({listed})", f"id >= {low} AND id <= {high}", f"id < {low}", "id % 2 = 0", "id % 9 != 4"]
        return self.rng.choice([*conditions, "id % 50 = 7"])

    def some_field(self, wanted: Callable[[pa.Field], bool] = lambda _: True) -> tuple[str, pa.Field]:
        return self.rng.choice([pair for pair in named_fields(self.dataset.schema) if wanted(pair[1])])

    def some_fragments(self) -> list[Any]:
        fragments = self.dataset.get_fragments()
        return self.rng.sample(fragments, self.rng.randint(1, max(1, len(fragments) - 1)))

    def some_columns(self) -> pa.Schema:
        """The key and some other columns."""
        names = self.dataset.schema.names
        chosen = {"id", self.rng.choice([name for name in names if name != "id"]), self.rng.choice(names)}
        return pa.schema([field for field in self.dataset.schema if field.name in chosen])

    def more_rows(self, schema: pa.Schema) -> pa.Table:
        return self.batch(schema, self.new_ids(self.rng.randint(1, self.rows // 2 + 1)))

    def append(self) -> None:
        options = self.format_options() if RELEASE < (0, 20) else {}
        self.write(self.more_rows(self.dataset.schema), self.target(), mode="append", **options)

    def append_some_columns(self) -> None:
        self.write(self.more_rows(self.some_columns()), self.target(), mode="append")

    def append_in_other_format(self) -> None:
        version = self.rng.choice([version for version in ("2.0", "2.1", "2.2") if version != self.case.format])
        self.write(self.more_rows(self.dataset.schema), self.target(), mode="append", data_storage_version=version)

    def overwrite(self) -> None:
        self.write(self.new_table(), self.target(), mode="overwrite", **self.format_options())

    def delete(self) -> None:
        self.dataset.delete(self.condition())

    def truncate(self) -> None:
        self.dataset.delete("id >= 0")

    def update(self) -> None:
        self.next_id += 100_000
        self.dataset.update({"id": f"id + {self.next_id * 1000}"}, where=self.condition())

    def merge_insert(self) -> None:
        ids = self.live_ids()
        ids = self.rng.sample(ids, len(ids) // 3) + self.new_ids(self.rows // 5 + 1)
        builder = self.dataset.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
        builder.execute(self.batch(self.dataset.schema, ids))

    def merge_insert_some_columns(self) -> None:
        ids = self.live_ids()
        builder = self.dataset.merge_insert("id").when_matched_update_all()
        if hasattr(builder, "write_mode"):
            builder = builder.write_mode(self.rng.choice(["rewrite_rows", "rewrite_columns", "rewrite_columns"]))
        builder.execute(self.batch(self.some_columns(), self.rng.sample(ids, len(ids) // 3 + 1)))

    def compact(self) -> None:
        call(
            self.dataset.optimize.compact_files,
            target_rows_per_fragment=self.rng.choice([self.rows // 2 + 1, 1 << 20]),
            materialize_deletions_threshold=self.rng.choice([0.0, 0.5]),
            compaction_mode=self.rng.choice(["reencode", "try_binary_copy"]),
            max_data_files_per_fragment=self.rng.choice([None, None, 1, 2]),
        )

    def restore(self) -> None:
        version = self.rng.choice(self.dataset.versions())["version"]
        self.dataset.checkout_version((self.case.branch, version) if self.case.branch else version).restore()

    def add_by_sql(self) -> None:
        expression = self.rng.choice(["id * 2", "CAST(id AS STRING)", "CAST(NULL AS INT)", "'same'", "id % 3 = 0"])
        self.dataset.add_columns({next(self.fields.names): expression})

    def add_without_data(self) -> None:
        self.dataset.add_columns(self.fields.column().with_nullable(True))

    def add_by_udf(self, field: pa.Field | None = None) -> None:
        schema = pa.schema([self.new_column(20)[0] if field is None else field])
        udf = lance.batch_udf(output_schema=schema)(lambda rows: self.batch(schema, range(len(rows))).to_batches()[0])
        self.dataset.add_columns(udf, read_columns=["id"])

    def add_by_join(self) -> None:
        ids = self.live_ids()[:: self.rng.choice([1, 2])]
        field, values = self.new_column(len(ids))
        self.dataset.merge(pa.table({"id": ids}).append_column(field.with_nullable(True), values), "id")

    def add_inside_struct(self) -> None:
        def extended(field: pa.Field) -> pa.Field:
            kind = field.type
            if pa.types.is_struct(kind):
                return field.with_type(pa.struct([self.new_column(20)[0].with_nullable(True)]))
            return field.with_type((pa.list_ if pa.types.is_list(kind) else pa.large_list)(extended(kind.value_field)))

        structs = [field for field in self.dataset.schema if "struct<" in str(field.type)]
        if not structs:
            structs = [pa.field(next(self.fields.names), pa.struct({"first": pa.int16()}))]
            self.add_by_udf(structs[0])
        field = extended(self.rng.choice(structs))
        # New lists would need the lengths of the old ones, so a field under a list is added without data.
        if pa.types.is_struct(field.type) and self.rng.random() < 0.6:
            self.add_by_udf(field)
        else:
            self.dataset.add_columns(field)

    def backfill_some_fragments(self) -> None:
        schema = pa.schema([self.new_column(20)[0].with_nullable(True)])
        fragments = {fragment.fragment_id: fragment.metadata for fragment in self.dataset.get_fragments()}
        for fragment in self.some_fragments():
            fragments[fragment.fragment_id], merged = fragment.merge_columns(
                lambda rows: self.batch(schema, range(len(rows))).to_batches()[0], ["id"]
            )
        self.commit(lance.LanceOperation.Merge(list(fragments.values()), merged))

    def update_columns(self) -> None:
        fragment = self.some_fragments()[0]
        rows = self.batch(self.some_columns(), self.live_ids(fragment)[::2])
        updated, fields = fragment.update_columns(rows, left_on="id")
        self.commit(lance.LanceOperation.Update(updated_fragments=[updated], fields_modified=fields))

    def replace_data_file(self) -> None:
        """Gives a fragment a new file for a column that has one to itself, or none."""
        from lance.file import LanceFileWriter  # the oldest releases lack it

        self.rng.choice([self.add_by_udf, self.add_without_data])()
        fragment, name = self.some_fragments()[0], f"{uuid.uuid4().hex}.lance"
        schema = pa.schema([self.dataset.schema[-1]])
        path = Path(self.dataset.uri.removeprefix("file://"), "data", name)
        with LanceFileWriter(str(path), schema, version=self.case.format) as writer:
            writer.write_batch(self.batch(schema, range(fragment.physical_rows)))
        data_file = lance.fragment.DataFile.create(self.dataset, name)
        group = lance.LanceOperation.DataReplacementGroup(fragment.fragment_id, data_file)
        self.commit(lance.LanceOperation.DataReplacement([group]))

    def drop_column(self) -> None:
        path, _ = self.some_field()
        if not re.search(r"\.p\d$", path):  # pylance misreads a packed struct that has lost a field
            self.dataset.drop_columns([path])

    def rename_column(self) -> None:
        self.dataset.alter_columns({"path": self.some_field()[0], "name": next(self.fields.names)})

    def cast_column(self) -> None:
        path, field = self.some_field(lambda field: any(field.type == kind for kind in CASTS) and not field.metadata)
        self.dataset.alter_columns({"path": path, "data_type": CASTS[field.type]})

    def replace_metadata(self) -> None:
        """Takes from a field the markers by which it was written, such as that of a legacy blob."""
        marked = [path for path, field in named_fields(self.dataset.schema) if ENCODING + "blob" in str(field.metadata)]
        path = self.rng.choice(marked or [self.some_field()[0]])
        self.dataset.update_field_metadata({path: {"note": "replaced"}}, replace=True)

    def tag(self) -> None:
        self.dataset.tags.create(f"tag-{self.dataset.version}.0", self.reference())

    def branch(self) -> None:
        name = f"{self.rng.choice(['try', 'team/try'])}{len(self.case.steps)}"
        self.dataset = self.dataset.create_branch(name, self.reference())
        self.case.branch = name
        self.rng.choice([self.append, self.delete])()

    def index(self) -> None:
        if RELEASE < (15, 0) or self.rng.random() < 0.3:
            self.dataset.create_scalar_index("id", "BTREE")
        else:  # later data files carry statistics for it
            self.dataset.create_scalar_index("id", lance.indices.IndexConfig("zonemap", {"use_seeds": True}))
            self.append()

    def clean_up(self) -> None:
        self.dataset.cleanup_old_versions(timedelta(0))

    def migrate_manifest_names(self) -> None:
        self.dataset.migrate_manifest_paths_v2()


STEPS: dict[Callable[[History], None], float] = {
    History.append: 4,
    History.append_some_columns: 1,
    History.append_in_other_format: 1,
    History.overwrite: 0.5,
    History.delete: 6,
    History.truncate: 0.2,
    History.update: 2.5,
    History.merge_insert: 1.5,
    History.merge_insert_some_columns: 1.5,
    History.compact: 3,
    History.restore: 0.7,
    History.add_by_sql: 1,
    History.add_without_data: 1,
    History.add_by_udf: 1.5,
    History.add_by_join: 1,
    History.add_inside_struct: 2.5,
    History.backfill_some_fragments: 1,
    History.update_columns: 1,
    History.replace_data_file: 1,
    History.drop_column: 2,
    History.rename_column: 1,
    History.cast_column: 2,
    History.replace_metadata: 1,
    History.tag: 1,
    History.branch: 1.5,
    History.index: 0.8,
    History.clean_up: 0.3,
    History.migrate_manifest_names: 0.2,
}


def drop_key(case: Case) -> None:
    """At times drops `id` and other columns, which can leave fragments with no data file. No step can follow."""
    rng = Random(f"{case.seed} key")
    if rng.random() < 0.1:
        with attempt(case.refused, "drop_key"):
            dataset = lance.dataset(TABLE)
            dropped = [name for name in dataset.schema.names if name == "id" or rng.random() < 0.7]
            dataset.add_columns(Fields(rng, case.format, "z").column().with_nullable(True))
            dataset.drop_columns(dropped)
            case.steps.append("drop_key")
