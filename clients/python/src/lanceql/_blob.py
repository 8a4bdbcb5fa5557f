"""One value of a blob or binary column."""

import os
import shutil
from functools import cached_property

from lanceql import _http, _markup
from lanceql._file import BlobFile
from lanceql._saving import complete_file

_SHOWN_PIXELS = 480


class Blob:
    """A signed URL and a size. Nothing is fetched until it is asked for.

    `Blob(**cell)` makes one from the `{"size": ..., "url": ...}` of a query or an Arrow table. It can be
    pickled, needs no token, and works until its URL expires.
    """

    def __init__(self, url: str, size: int | None = None, *, timeout: float = _http.DEFAULT_TIMEOUT) -> None:
        _http.require_http(url)
        self.url = url
        self._size = None if size is None else int(size)
        self._timeout = timeout

    @property
    def size(self) -> int:
        """In bytes."""
        return self._probe[0] if self._size is None else self._size

    @property
    def mime_type(self) -> str:
        """As the server detects it from the first bytes. The first use costs a request."""
        return self._probe[1]

    @cached_property
    def _probe(self) -> tuple[int, str]:
        # HEAD would not do: the server may redirect to a bucket's URL that is signed only for GET.
        with _http.request(self.url, {"Range": "bytes=0-0"}, self._timeout) as response:
            _http.require_success(response)
            size = response.headers.get("Content-Range", "").rpartition("/")[2] or response.headers["Content-Length"]
            response.read(1)
            return int(size), response.headers.get("Content-Type", "application/octet-stream").partition(";")[0]

    def open(self) -> BlobFile:
        """A lazy, seekable file, for Pillow, PyAV and the like."""
        return BlobFile(self.url, self.size, self._timeout)

    def read(self) -> bytes:
        """All the bytes, in one request."""
        with _http.request(self.url, {}, self._timeout) as response:
            _http.require_success(response)
            return response.read()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Streams the bytes to a file, which appears only when it is complete."""
        with _http.request(self.url, {}, self._timeout) as response, complete_file(path) as file:
            _http.require_success(response)
            shutil.copyfileobj(response, file, 1 << 20)

    def __repr__(self) -> str:
        return f"Blob(size={self._size})"

    def _repr_html_(self) -> str:
        return _markup.gallery([(_markup.media(self, _SHOWN_PIXELS), "")], _SHOWN_PIXELS)
