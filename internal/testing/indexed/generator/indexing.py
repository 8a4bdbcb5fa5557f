"""Writes an indexed table in the current folder, and takes it through a random history.

Any release of pylance can run this. What a release lacks or refuses is left out and logged.
"""

from collections.abc import Callable
from typing import Any

import lance
import pyarrow as pa
from case import SOURCE, TABLE, Case, attempt
from columns import VECTOR_KINDS, Column, columns_of
from history import History, call

SMALL = "small"


class IndexedHistory(History):
    def __init__(self, case: Case, *, small: bool) -> None:
        super().__init__(case, small=small)
        case.format = max(case.format, "2.0")
        case.features = [SMALL] * small
        self.columns = {column.name: column for column in columns_of(case.seed, small=small)}
        # Product quantisation trains on at least 256 rows.
        self.rows = 300 if small else self.rng.choices([300, 1200, 5000, 10_000], [4, 5, 2, 0.5])[0]

    def batch(self, schema: pa.Schema, ids: Any) -> pa.Table:
        arrays = [
            pa.array(ids, pa.int64()) if name == "id" else self.columns[name].array(self.rng, len(ids))
            for name in schema.names
        ]
        return pa.Table.from_arrays(arrays, schema=schema)

    def create(self) -> None:
        rng, cloned = self.rng, hasattr(lance.LanceDataset, "shallow_clone") and self.rng.random() < 0.12
        schema = pa.schema([("id", pa.int64()), *((name, column.type) for name, column in self.columns.items())])
        stable = rng.random() < 0.35
        rows = self.batch(schema, self.new_ids(self.rows))
        self.write(rows, SOURCE if cloned else TABLE, enable_stable_row_ids=stable, **self.format_options())
        self.case.steps += ["stable_row_ids"] * stable
        if rng.random() < 0.3:
            self.take_steps([rng.choice([History.delete, History.update])])
        for column in self.columns.values():
            with attempt(self.case.refused, f"{column.kind} {column.options} on {column.type}"):
                self.create_index(column)
        if cloned:
            self.evolve()
            self.dataset = self.dataset.shallow_clone(TABLE, self.reference())
            self.case.steps.append("shallow_clone")

    def create_index(self, column: Column) -> None:
        name, kind, options = column.name, column.kind, column.options
        if kind in VECTOR_KINDS:
            self.dataset.create_index(name, kind, replace=True, **options)
        elif kind != "INVERTED" and options and hasattr(lance.indices, "IndexConfig"):
            self.dataset.create_scalar_index(name, lance.indices.IndexConfig(kind.lower(), options))
        else:
            self.dataset.create_scalar_index(name, kind, **(options if kind == "INVERTED" else {}))

    def take_steps(self, steps: list[Callable[[Any], None]]) -> None:
        for step in steps:
            with attempt(self.case.refused, step.__name__):
                step(self)
                self.case.steps.append(step.__name__)
            self.dataset.checkout_latest()

    def evolve(self) -> None:
        count = self.rng.choice([2, 3] if self.small else [0, 1, 2, 3, 5, 8])
        self.take_steps(self.rng.choices(list(STEPS), list(STEPS.values()), k=count))

    def some_column(self) -> Column:
        return self.rng.choice(list(self.columns.values()))

    def update_values(self) -> None:
        """With stable row ids, the rows keep the ids under which the index knows their old values."""
        column = self.rng.choice([column for column in self.columns.values() if not column.type.num_fields])
        self.dataset.update({column.name: self.rng.choice(column.literals())}, where=self.condition())

    def backfill(self) -> None:
        """Replaces a column with a new one of its name, which is indexed while some fragments lack it."""
        column = self.some_column()
        self.dataset.drop_columns([column.name])
        self.dataset.add_columns(pa.field(column.name, column.type))
        schema = pa.schema([("id", pa.int64()), (column.name, column.type)])
        for index_first in (False, True):
            if index_first:
                self.create_index(column)
            ids = self.live_ids(self.some_fragments()[0])
            self.dataset.merge_insert("id").when_matched_update_all().execute(self.batch(schema, ids))
            self.dataset.checkout_latest()

    def rebuild_index(self) -> None:
        self.create_index(self.some_column())

    def add_segments(self) -> None:
        self.append()
        self.dataset.optimize.optimize_indices(num_indices_to_merge=0)

    def merge_segments(self) -> None:
        self.dataset.optimize.optimize_indices(**self.rng.choice([{}, {"num_indices_to_merge": 10}]))

    def compact_files(self, **options: Any) -> None:
        rows = self.rng.choice([self.rows // 2 + 1, 1 << 20])
        compact = self.dataset.optimize.compact_files
        call(compact, target_rows_per_fragment=rows, materialize_deletions_threshold=0.0, **options)

    def compact_deferring_remap(self) -> None:
        if "stable_row_ids" in self.case.steps:
            raise NotImplementedError("stable row ids need no remapping")
        self.rng.choice([self.delete, self.append])()
        self.compact_files(defer_index_remap=True)


STEPS: dict[Callable[[Any], None], float] = {
    History.append: 3,
    History.append_some_columns: 0.5,
    History.delete: 4,
    History.update: 1,
    History.merge_insert: 2,
    History.merge_insert_some_columns: 2,
    History.update_columns: 1.5,
    History.restore: 0.7,
    History.branch: 1,
    IndexedHistory.update_values: 2,
    IndexedHistory.backfill: 0.7,
    IndexedHistory.rebuild_index: 0.7,
    IndexedHistory.add_segments: 2.5,
    IndexedHistory.merge_segments: 2.5,
    IndexedHistory.compact_files: 2.5,
    IndexedHistory.compact_deferring_remap: 3,
}
