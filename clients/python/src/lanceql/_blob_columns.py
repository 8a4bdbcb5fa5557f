"""A table's blobs, by the keys of their rows."""

import base64
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from lanceql._blob import Blob
from lanceql._http import PARALLEL_REQUESTS
from lanceql._version import Keys, _Version, one_kind_of_key

_INLINE_BYTES = 64 << 10
_KEYS_PER_READ = 500  # at _INLINE_BYTES each, half of what a server inlines in one response


class _BlobColumns(_Version):
    def _take(
        self, field: str, keys: tuple[Keys | None, ...], most: int | None = None, **variables: Any
    ) -> Iterator[Any]:
        """A field of each row, or None for an absent row. `keys` holds row ids, addresses and offsets."""
        kind, numbers = one_kind_of_key(**dict(zip(("row_ids", "addresses", "offsets"), keys, strict=True)))
        step = min(self._server["maxTakeKeys"], most or 1 << 31)
        for start in range(0, len(numbers), step):
            chunk = {kind: numbers[start : start + step]}
            for row in self._ask(f"take({kind}: ${kind}) {{ cell: {field} }}", **chunk, **variables):
                yield row and row["cell"]

    def _blob(self, cell: Mapping[str, Any] | None) -> Blob | None:
        return None if cell is None else Blob(cell["url"], cell["size"], timeout=self._client.timeout)

    def take_blobs(
        self,
        column: str,
        *,
        row_ids: Keys | None = None,
        addresses: Keys | None = None,
        offsets: Keys | None = None,
        expires_in: int | None = None,
    ) -> list[Blob | None]:
        """One Blob for each key, in the order given. A null value, or an absent or deleted row, is None.

        `expires_in` is how many seconds the URLs must last, in place of the server's default.
        """
        field = "blob(column: $column, inlineMaxBytes: 0) { ... on Media { size url(expiresInSeconds: $expires) } }"
        cells = self._take(field, (row_ids, addresses, offsets), column=column, expires=expires_in)
        return [self._blob(cell) for cell in cells]

    def take_blob_lists(
        self,
        column: str,
        *,
        row_ids: Keys | None = None,
        addresses: Keys | None = None,
        offsets: Keys | None = None,
        expires_in: int | None = None,
    ) -> list[list[Blob | None] | None]:
        """`take_blobs` for blobs under a list: each key gives all of its row's."""
        field = "blobs(column: $column, inlineMaxBytes: 0) { ... on Media { size url(expiresInSeconds: $expires) } }"
        rows = self._take(field, (row_ids, addresses, offsets), _KEYS_PER_READ, column=column, expires=expires_in)
        return [None if row is None else [self._blob(cell) for cell in row] for row in rows]

    def read_blobs(
        self, column: str, *, row_ids: Keys | None = None, addresses: Keys | None = None, offsets: Keys | None = None
    ) -> list[bytes | None]:
        """The bytes of `take_blobs`. Small values come hundreds to a request, and large ones in parallel."""
        inline = min(_INLINE_BYTES, self._server["inlineMaxBytes"])
        members = "... on Media { size url } ... on InlineMedia { base64 } ... on LegacyBlob { base64 }"
        field = f"blob(column: $column, inlineMaxBytes: {inline}) {{ {members} }}"
        payloads: list[bytes | None] = []
        large: dict[int, Blob] = {}
        for cell in self._take(field, (row_ids, addresses, offsets), _KEYS_PER_READ, column=column):
            encoded = cell and cell.get("base64")
            if encoded is None and (blob := self._blob(cell)):
                large[len(payloads)] = blob
            payloads.append(None if encoded is None else base64.b64decode(encoded))
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            for position, payload in zip(large, pool.map(Blob.read, large.values()), strict=True):
                payloads[position] = payload
        return payloads
