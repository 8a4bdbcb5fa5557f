"""Drives a backfill: finds the rows that are left, hands them out in batches, and commits each finished fragment."""

import math
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from tqdm import tqdm

from lanceql import _upload
from lanceql._errors import Error, UDFError
from lanceql._worker import Job, Outcome, run_batch

_FIRST_BATCH_ROWS = 16
_MOST_BATCH_ROWS = 8192
# Batches grow until they take this long: their requests are then cheap beside the work, and a lost one costs little.
_BATCH_SECONDS = 2.0
_ERRORS_KEPT = 1000
_ROW_BITS = 32


@dataclass
class BackfillResult:
    """What one call of `backfill` did."""

    version: int = 0
    # Rows that the UDF returned a value for, and how many of those values were None.
    computed: int = 0
    nulls: int = 0
    # Rows whose values an earlier call had saved.
    resumed: int = 0
    # Rows that on_error="skip" left null, and the errors of the first thousand.
    skipped: int = 0
    errors: list[UDFError] = field(default_factory=list, repr=False)


class Pass:
    """Fills the rows of one version. A fragment that another writer changes meanwhile is left to the next pass."""

    def __init__(self, job: Job, result: BackfillResult, bar: tqdm, concurrency: int, batch_size: int | None) -> None:
        self._job, self._result, self._bar, self._concurrency = job, result, bar, concurrency
        self._most_rows = min(batch_size or _MOST_BATCH_ROWS, job.table._server["maxTakeKeys"])
        self._fixed = batch_size is not None
        self._rows = self._most_rows if self._fixed else min(_FIRST_BATCH_ROWS, self._most_rows)
        # For each fragment that is under way: its running batches, and one more until all are handed out.
        self._open: Counter[int] = Counter()
        self.finished: set[int] = set()
        self.conflict: Error | None = None

    def run(self, addresses: "array[int]", leave_out: set[int], executor: Executor) -> None:
        fragments = {number: rows for number, rows in _by_fragment(addresses) if number not in leave_out}
        total = sum(map(len, fragments.values()))
        self._bar.total = self._bar.n + total
        if not self._fixed:
            self._most_rows = min(self._most_rows, max(math.ceil(total / self._concurrency), 1))
        job = self._job if isinstance(executor, ThreadPoolExecutor) else self._job.pickled
        running: dict[Future[Outcome], int] = {}
        try:
            for fragment, rows in fragments.items():
                self._open[fragment] += 1
                left, start = self._unstaged(fragment, rows), 0
                while start < len(left):
                    if len(running) >= self._concurrency:
                        self._collect(running)
                    batch = list(left[start : start + min(self._rows, self._most_rows)])
                    running[executor.submit(run_batch, job, batch)] = fragment
                    self._open[fragment] += 1
                    start += len(batch)
                self._close_one(fragment)
            while running:
                self._collect(running)
        except Exception:
            wait([future for future in running if not future.cancel()])  # their checkpoints spare the next call work
            raise

    def _unstaged(self, fragment: int, rows: Sequence[int]) -> Sequence[int]:
        ranges = self._job.table._client._mutate("stagedRows", backfill=self._job.backfill, fragmentId=fragment)
        if not ranges:
            return rows
        left, kept = array("Q"), 0
        for start, end in ranges:
            left.extend(rows[kept : bisect_left(rows, (fragment << _ROW_BITS) + start)])
            kept = bisect_left(rows, (fragment << _ROW_BITS) + end)
        left.extend(rows[kept:])
        self._result.resumed += len(rows) - len(left)
        self._bar.update(len(rows) - len(left))
        return left

    def _collect(self, running: dict[Future[Outcome], int]) -> None:
        result = self._result
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            fragment, outcome = running.pop(future), future.result()
            result.computed += outcome.computed
            result.nulls += outcome.nulls
            result.skipped += len(outcome.errors)
            result.errors += outcome.errors[: _ERRORS_KEPT - len(result.errors)]
            rows = outcome.computed + len(outcome.errors)
            self._bar.update(rows)
            if outcome.errors:
                self._bar.set_postfix(skipped=result.skipped)
            if not self._fixed:
                growth = min(4, _BATCH_SECONDS / max(outcome.seconds, 1e-3))
                if self._job.udf.takes != "values":  # A scalar UDF's values are saved as they come, and not held.
                    growth = min(growth, _upload.BATCH_BYTES / max(outcome.bytes, 1))
                self._rows = max(int(rows * growth), 1)
            self._close_one(fragment)

    def _close_one(self, fragment: int) -> None:
        self._open[fragment] -= 1
        if self._open[fragment]:
            return
        try:
            commit = self._job.table._client._mutate("commitFragment", backfill=self._job.backfill, fragmentId=fragment)
        except Error as error:
            if error.code != "CONFLICT":
                raise
            self.conflict = error
        else:
            self.finished.add(fragment)
            self._result.version = max(self._result.version, commit["version"])


def _by_fragment(addresses: "array[int]") -> Iterator[tuple[int, Sequence[int]]]:
    """A scan gives each fragment's rows together and in order, but need not give the fragments in order."""
    start = 0
    while start < len(addresses):
        fragment = addresses[start] >> _ROW_BITS
        end = bisect_left(addresses, True, start, key=lambda address: address >> _ROW_BITS != fragment)
        yield fragment, memoryview(addresses)[start:end]
        start = end
