"""Record batches as the body of a request: an Arrow IPC stream."""

import io
import mmap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

# A batch is held whole on both sides, so this bounds the memory of an upload, but for one very large row.
BATCH_BYTES = 4 << 20
_SMALL_PIECE = 64 << 10


class Scratch:
    """Memory that one worker gathers payloads in, upload after upload.

    Each payload is freed as soon as it is copied here, so the next reuses its pages. New pages are slow to get.
    """

    def __init__(self) -> None:
        self._memory, self._used = memoryview(mmap.mmap(-1, 2 * BATCH_BYTES, access=mmap.ACCESS_COPY)), 0

    def reset(self) -> None:
        """What was kept so far must no longer be in use."""
        self._used = 0

    def keep(self, payload: bytes) -> bytes | memoryview:
        start, end = self._used, self._used + len(payload)
        if end > len(self._memory):
            return payload
        self._memory[start:end], self._used = payload, end
        return self._memory[start:end]

    def join(self, payloads: Sequence[Any]) -> bytes | memoryview:
        """Copies nothing if the payloads, which are in the order of `keep`, are all that was kept."""
        kept = sum(len(payload) for payload in payloads if isinstance(payload, memoryview))
        return self._memory[:kept] if kept == self._used == sum(map(len, payloads)) else b"".join(payloads)


class _Pieces(io.RawIOBase):
    """Keeps what Arrow writes without copying it, but for small pieces, which would each take a packet."""

    def __init__(self) -> None:
        self._pieces: list[Any] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if len(data) >= _SMALL_PIECE:
            self._pieces.append(memoryview(data))
        elif self._pieces and isinstance(self._pieces[-1], bytearray):
            self._pieces[-1] += memoryview(data)
        else:
            self._pieces.append(bytearray(data))
        return len(data)

    def drain(self) -> list[Any]:
        pieces, self._pieces = self._pieces, []
        return pieces


def _small_parts(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    if batch.num_rows <= 1 or batch.nbytes <= 2 * BATCH_BYTES:
        yield batch
    else:
        yield from _small_parts(batch.slice(0, batch.num_rows // 2))
        yield from _small_parts(batch.slice(batch.num_rows // 2))


def stream(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    """If `batches` raises, the stream gets no end marker, and the server keeps none of it."""
    sink = _Pieces()
    writer = pa.ipc.new_stream(sink, schema)
    for batch in batches:
        for part in _small_parts(batch):
            writer.write_batch(part)
            yield from sink.drain()
    writer.close()
    yield from sink.drain()
