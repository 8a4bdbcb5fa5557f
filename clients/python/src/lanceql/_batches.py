"""Batches for training, which PyTorch's DataLoader takes as a dataset."""

import ctypes
import multiprocessing.context
import multiprocessing.sharedctypes
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import pyarrow as pa

from lanceql._scanner import Scanner
from lanceql._shuffle import Shard


class _Epoch:
    """A number that worker processes share with their parent, since a DataLoader may keep them from epoch to epoch."""

    def __init__(self, value: int = 0) -> None:
        self.cell = multiprocessing.sharedctypes.RawValue(ctypes.c_int64, value)

    def __reduce__(self) -> tuple[Any, ...]:
        # Shared memory can be pickled only for a process that is being started. Any other copy is on its own.
        starting = multiprocessing.context.get_spawning_popen() is not None
        return _Epoch, (self.cell.value,), vars(self) if starting else None


class Batches:
    """A sequence of batches, each fetched with its blobs in one request. `Table.batches` makes one.

    Iterating fetches ahead, on threads. `DataLoader(batches, batch_size=None, num_workers=4)` does so in processes,
    and gives the same batches in the same order. It holds no connection, so it can be forked and pickled.
    """

    def __init__(self, scanner: Scanner, shard: Shard, format: str, prefetch: int) -> None:
        if format not in ("dict", "arrow"):
            raise ValueError('format must be "dict" or "arrow"')
        if prefetch < 0:
            raise ValueError("prefetch must not be negative")
        self._table, self._arguments = scanner._table, scanner._arguments
        self._shard, self._format, self._prefetch, self._epoch = shard, format, prefetch, _Epoch()

    def __repr__(self) -> str:
        return f"Batches({self._table!r}, batches={len(self)}, epoch={self.epoch})"

    @property
    def epoch(self) -> int:
        return int(self._epoch.cell.value)

    def set_epoch(self, epoch: int) -> None:
        """Picks the order. Call it before each epoch, with the same number on every rank."""
        self._epoch.cell.value = epoch

    def __len__(self) -> int:
        return len(self._shard)

    def __getitem__(self, step: int) -> Any:
        return self._fetch(self.epoch, range(len(self))[step])

    def __iter__(self) -> Iterator[Any]:
        epoch, steps = self.epoch, range(len(self))
        # Inside an IterableDataset, every worker of a DataLoader iterates, and each must take its share.
        if (data := sys.modules.get("torch.utils.data")) and (worker := data.get_worker_info()):
            steps = steps[worker.id :: worker.num_workers]
        if not self._prefetch:
            yield from (self._fetch(epoch, step) for step in steps)
            return
        pool = ThreadPoolExecutor(self._prefetch)
        try:
            pending: deque[Future[Any]] = deque()
            for step in steps:
                pending.append(pool.submit(self._fetch, epoch, step))
                if len(pending) > self._prefetch:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _fetch(self, epoch: int, step: int) -> Any:
        scanner = Scanner(self._table, self._arguments | {"offsets": self._shard.batch(epoch, step)})
        rows = scanner.to_arrow(progress=False)
        return rows if self._format == "arrow" else {name: _values(rows[name]) for name in rows.column_names}


def _values(column: pa.ChunkedArray) -> Any:
    """A numpy array of numbers or of vectors, which a DataLoader makes a tensor of. Anything else is a list."""
    kind = column.type
    while pa.types.is_fixed_size_list(kind):
        kind = kind.value_type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        return column.to_pylist()
    values, shape = column.combine_chunks(), [len(column)]
    while pa.types.is_fixed_size_list(values.type) and not values.null_count:
        shape.append(values.type.list_size)
        values = values.flatten()
    if values.null_count:  # numpy has no null
        return column.to_pylist()
    return values.to_numpy(zero_copy_only=False, writable=True).reshape(shape)
