"""A seekable file over a URL that answers range requests."""

import io
from typing import Any

from lanceql import _http
from lanceql._errors import Error

_FIRST_WINDOW = 32 << 10
_LARGEST_WINDOW = 8 << 20


class _RangeReader(io.RawIOBase):
    """Holds one window of the blob. It doubles while reading is sequential, and starts small again after a jump."""

    def __init__(self, url: str, size: int, timeout: float) -> None:
        self.size, self.bytes_fetched = size, 0
        self._url, self._timeout = url, timeout
        self._position, self._start, self._window = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}[whence]
        if position < 0:
            raise OSError(f"cannot seek to {position}")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        if self._position >= self.size or not target:
            return 0
        if not 0 <= self._position - self._start < len(self._window):
            sequential = self._position == self._start + len(self._window)
            ahead = min(2 * len(self._window), _LARGEST_WINDOW) if sequential else 0
            self._window = self._fetch(max(len(target), ahead, _FIRST_WINDOW))
            self._start = self._position
        held = self._held()[: len(target)]
        target[: len(held)] = held
        self._position += len(held)
        return len(held)

    def readall(self) -> bytes:
        """The rest, in at most one request."""
        held = bytes(self._held())
        start, self._position = self._position, self._position + len(held)
        try:
            rest = self._fetch(self.size)
        except Error:
            self._position = start
            raise
        self._position += len(rest)
        return held + rest

    def close(self) -> None:
        self._window = b""
        super().close()

    def _held(self) -> memoryview:
        """What the window has from the position on."""
        skip = self._position - self._start
        return memoryview(self._window if skip >= 0 else b"")[skip:]

    def _fetch(self, most: int) -> bytes:
        start, end = self._position, min(self._position + most, self.size)
        if start >= end:
            return b""
        with _http.request(self._url, {"Range": f"bytes={start}-{end - 1}"}, self._timeout) as response:
            _http.require_success(response)
            whole = f"bytes 0-{int(response.headers.get('Content-Length', 0)) - 1}/"
            if not response.headers.get("Content-Range", whole).startswith(f"bytes {start}-{end - 1}/"):
                raise Error(f"asked for bytes {start}-{end - 1} and got others: does a proxy drop the Range header?")
            data = response.read()
        self.bytes_fetched += len(data)
        return data


class BlobFile(io.BufferedReader):
    """A read-only binary file that fetches only the parts that are read. `Blob.open` makes one."""

    def __init__(self, url: str, size: int, timeout: float = _http.DEFAULT_TIMEOUT) -> None:
        self._reader = _RangeReader(url, size, timeout)
        super().__init__(self._reader, 8 << 10)

    @property
    def size(self) -> int:
        return self._reader.size

    @property
    def bytes_fetched(self) -> int:
        """How many bytes have come over the network so far."""
        return self._reader.bytes_fetched
