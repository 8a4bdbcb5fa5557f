"""The table that the soak test reads while it is written.

Every cell follows from its row's id, and every version holds one range of ids, so each answer can be checked.
"""

import datetime
import random
import threading
from collections import Counter
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa

LIVE_ROWS = 3000
ROWS_PER_APPEND = 50
LABELS = ("cat", "dog", "bird")
HISTORY = datetime.timedelta(seconds=20)

_NOISE = random.Random(7).randbytes(6 << 20)


def label(row: int) -> str:
    """The cell of `label`."""
    return LABELS[row % len(LABELS)]


def blob_size(row: int) -> int:
    """Sizes for all three placements: a side file of its own, a shared one, and the data file."""
    if row % 1000 == 0:
        return (4 << 20) + 1 + row % 997
    return 70_000 + row % 50_000 if row % 25 == 0 else 100 + row * 37 % 2000


def blob(row: int) -> memoryview:
    """The cell of `blob`."""
    start = row * 7919 % (1 << 20)
    return memoryview(_NOISE)[start : start + blob_size(row)]


def raw(row: int) -> memoryview:
    """The cell of `raw`, an ordinary binary column."""
    start = row * 104_729 % (1 << 20)
    return memoryview(_NOISE)[start : start + 50 + row % 300]


def _rows(ids: range) -> pa.Table:
    schema = pa.schema(
        [
            pa.field("id", pa.int64()),
            pa.field("label", pa.string()),
            pa.field("vector", pa.list_(pa.float32(), 4)),
            pa.field("raw", pa.large_binary()),
            lance.blob_field("blob"),
        ]
    )
    columns = [
        list(ids),
        [label(row) for row in ids],
        [[row, 1, 2, 3] for row in ids],
        [bytes(raw(row)) for row in ids],
        lance.blob_array([bytes(blob(row)) for row in ids]),
    ]
    return pa.table(columns, schema=schema)


class Writer:
    """Appends, deletes, compacts and cleans up with pylance, and says beforehand what each version will hold."""

    def __init__(self, location: Path) -> None:
        """Create the table."""
        self._location = str(location)
        self._history = [(1, range(LIVE_ROWS))]
        # Versions below this one may have been cleaned up.
        self.oldest_kept = 1
        self.operations: Counter[str] = Counter()
        self._table = lance.write_dataset(
            _rows(range(LIVE_ROWS)), self._location, data_storage_version="2.2", enable_stable_row_ids=True
        )

    def ids(self, version: int) -> range:
        """The rows of a version. A row's `_rowid` is its id."""
        return next(ids for first, ids in reversed(self._history) if first <= version)

    def run(self, stop: threading.Event) -> None:
        """Write until told to stop."""
        while not stop.wait(0.5):
            live = self._history[-1][1]
            self._announce("appends", range(live.start, live.stop + ROWS_PER_APPEND))
            added = _rows(range(live.stop, live.stop + ROWS_PER_APPEND))
            self._table = lance.write_dataset(added, self._location, mode="append")
            if self.operations["appends"] % 4 == 0:
                end = live.stop + ROWS_PER_APPEND
                self._announce("deletes", range(end - LIVE_ROWS, end))
                self._table.delete(f"id < {end - LIVE_ROWS}")
            if self.operations["appends"] % 10 == 0:
                self._table.optimize.compact_files(target_rows_per_fragment=1000)
                self.operations["compactions"] += 1
                self._table = lance.dataset(self._location)
                self._clean_up()

    def _announce(self, operation: str, ids: range) -> None:
        self._history.append((self._table.latest_version + 1, ids))
        self.operations[operation] += 1

    def _clean_up(self) -> None:
        versions: list[Any] = self._table.versions()
        cutoff = versions[-1]["timestamp"] - HISTORY
        kept = [entry["version"] for entry in versions if entry["timestamp"] >= cutoff]
        if len(kept) < len(versions):
            self.oldest_kept = kept[0]
            self._table.cleanup_old_versions(retain_versions=len(kept), delete_unverified=True)
            self.operations["clean-ups"] += 1
