"""A table's rows: by condition, by key, at random, and in batches for training."""

import os
import random
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from lanceql._batches import Batches
from lanceql._scanner import Scanner
from lanceql._shuffle import Permutation, Shard
from lanceql._version import Filter, Keys, _Version, given, names, one_kind_of_key

if TYPE_CHECKING:
    import pandas as pd

# Paths of columns, or a SQL expression for each name.
Columns = Sequence[str] | Mapping[str, str]
Order = str | Sequence[str | tuple[str, Literal["ascending", "descending"]]]
BlobForm = Literal["urls", "bytes"]


def _order(order_by: Order | None) -> list[dict[str, Any]] | None:
    keys = [order_by] if isinstance(order_by, str) else order_by or []
    pairs = [(key, "ascending") if isinstance(key, str) else key for key in keys]
    if any(direction not in ("ascending", "descending") for _, direction in pairs):
        raise ValueError('order_by takes names, or pairs of a name and "ascending" or "descending"')
    return [{"column": column, "descending": direction == "descending"} for column, direction in pairs] or None


def _chosen(where: str | None, filter: Filter | None, order_by: Order | None, limit: int | None) -> dict[str, Any]:
    return given(where=where, filter=filter, orderBy=_order(order_by), first=limit)


class _Rows(_Version):
    def _select(
        self, columns: Columns | None, blobs: BlobForm, binary: BlobForm, with_row_id: bool, rows: Mapping[str, Any]
    ) -> Scanner:
        """Sends the arguments that have their defaults only if every server knows them."""
        arguments = given(
            columns=names(columns),
            blobs=blobs.upper(),
            binary=None if binary == "bytes" else binary.upper(),
            rowId=None if with_row_id else False,
        )
        if isinstance(columns, Mapping):
            computed = [{"name": name, "expression": text} for name, text in columns.items() if name != text]
            arguments |= given(computed=computed or None)
        return Scanner(self, {**arguments, **rows})

    def scanner(
        self,
        columns: Columns | None = None,
        *,
        where: str | None = None,
        filter: Filter | None = None,
        order_by: Order | None = None,
        limit: int | None = None,
        blobs: BlobForm = "urls",
        binary: BlobForm = "bytes",
        with_row_id: bool = False,
        offsets: Keys | None = None,
        row_ids: Keys | None = None,
    ) -> Scanner:
        """The matching rows, unread, for DuckDB, polars, Lance and whatever else takes a stream of Arrow data.

        `offsets` or `row_ids` name the rows, in place of conditions, an order and a limit.
        """
        rows = _chosen(where, filter, order_by, limit)
        if offsets is not None or row_ids is not None:
            rows.update([one_kind_of_key(offsets=offsets, row_ids=row_ids)])
        return self._select(columns, blobs, binary, with_row_id, rows)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.scanner().__arrow_c_stream__(requested_schema)

    def to_batches(
        self,
        columns: Columns | None = None,
        *,
        where: str | None = None,
        filter: Filter | None = None,
        order_by: Order | None = None,
        limit: int | None = None,
        blobs: BlobForm = "urls",
        binary: BlobForm = "bytes",
        with_row_id: bool = True,
    ) -> Iterator[pa.RecordBatch]:
        """The rows of `to_arrow`, a batch at a time, for results larger than memory."""
        yield from self._select(columns, blobs, binary, with_row_id, _chosen(where, filter, order_by, limit))

    def to_arrow(
        self,
        columns: Columns | None = None,
        *,
        where: str | None = None,
        filter: Filter | None = None,
        order_by: Order | None = None,
        limit: int | None = None,
        blobs: BlobForm = "urls",
        binary: BlobForm = "bytes",
        with_row_id: bool = True,
        progress: bool | None = None,
    ) -> pa.Table:
        """The matching rows, with `_rowid`. Each blob is a struct of its size and URL, or its bytes.

        `columns` may map names to SQL, as in `{"area": "width * height"}`. `binary` is to ordinary binary columns
        what `blobs` is to blob columns. By default the progress bar shows in a terminal or a notebook.
        """
        return self._select(columns, blobs, binary, with_row_id, _chosen(where, filter, order_by, limit)).to_arrow(
            progress=progress
        )

    def to_pandas(
        self,
        columns: Columns | None = None,
        *,
        where: str | None = None,
        filter: Filter | None = None,
        order_by: Order | None = None,
        limit: int | None = None,
        blobs: BlobForm = "urls",
        binary: BlobForm = "bytes",
        with_row_id: bool = True,
        progress: bool | None = None,
    ) -> "pd.DataFrame":
        """The rows of `to_arrow` as a data frame, in which each blob is a Blob, or its bytes."""
        return self._select(columns, blobs, binary, with_row_id, _chosen(where, filter, order_by, limit)).to_pandas(
            progress=progress
        )

    def to_parquet(
        self,
        path: str | os.PathLike[str],
        columns: Columns | None = None,
        *,
        where: str | None = None,
        filter: Filter | None = None,
        order_by: Order | None = None,
        limit: int | None = None,
        blobs: BlobForm = "bytes",
        binary: BlobForm = "bytes",
        with_row_id: bool = False,
        progress: bool | None = None,
        **options: Any,
    ) -> int:
        """`Scanner.to_parquet` of the matching rows. Blobs go as bytes, since a file outlasts their URLs."""
        scanner = self._select(columns, blobs, binary, with_row_id, _chosen(where, filter, order_by, limit))
        return scanner.to_parquet(path, progress=progress, **options)

    def take(
        self,
        offsets: Keys | None = None,
        columns: Columns | None = None,
        *,
        row_ids: Keys | None = None,
        blobs: BlobForm = "urls",
        binary: BlobForm = "bytes",
        with_row_id: bool = True,
    ) -> "pd.DataFrame":
        """The rows at these positions, or with these ids, in the order given. One that does not exist is NOT_FOUND."""
        keys = dict([one_kind_of_key(offsets=offsets, row_ids=row_ids)])
        return self._select(columns, blobs, binary, with_row_id, keys).to_pandas(progress=False)

    def sample(
        self,
        count: int = 50,
        columns: Columns | None = None,
        *,
        seed: int | None = None,
        where: str | None = None,
        filter: Filter | None = None,
        blobs: BlobForm = "urls",
        binary: BlobForm = "bytes",
        with_row_id: bool = True,
    ) -> "pd.DataFrame":
        """Up to `count` matching rows, drawn evenly and without repeats. One version, count and seed give the same."""
        if count <= self._server["maxPageSize"]:
            selection = "sample(first: $first, seed: $seed, where: $where, filter: $filter) { offset }"
            # The server's seeds have 32 bits.
            short_seed = None if seed is None else (seed + 2**31) % 2**32 - 2**31
            drawn = self._ask(selection, first=count, seed=short_seed, where=where, filter=filter)
            offsets = [row["offset"] for row in drawn]
        else:
            matching = self._offsets(where, filter)
            order = Permutation(len(matching), str(random.getrandbits(64) if seed is None else seed))
            offsets = [matching[order[i]] for i in range(min(count, len(matching)))]
        return self.take(offsets, columns, blobs=blobs, binary=binary, with_row_id=with_row_id)

    def _offsets(self, where: str | None, filter: Filter | None) -> Sequence[int]:
        """The positions of the matching rows, at 8 bytes each."""
        if where is None and filter is None:
            return range(self.row_count)
        offsets = array("Q")
        for batch in self.scanner(["_rowoffset"], where=where, filter=filter):
            offsets.frombytes(memoryview(batch[0].buffers()[1])[: batch.num_rows * offsets.itemsize])
        return offsets

    def batches(
        self,
        columns: Columns | None = None,
        *,
        batch_size: int = 64,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        drop_last: bool = False,
        where: str | None = None,
        filter: Filter | None = None,
        blobs: BlobForm = "bytes",
        with_row_id: bool = False,
        format: Literal["dict", "arrow"] = "dict",
        prefetch: int = 2,
    ) -> Batches:
        """This rank's share of the matching rows, in batches for training. Every rank must give the same seed."""
        scanner = self._select(columns, blobs, "bytes", with_row_id, {"offsets": []})
        _ = scanner.schema  # a wrong column fails here, and not in a worker
        shard = Shard(self._offsets(where, filter), batch_size, seed if shuffle else None, rank, world_size, drop_last)
        return Batches(scanner, shard, format, prefetch)
