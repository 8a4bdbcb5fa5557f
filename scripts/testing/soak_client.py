"""One connection of the soak test: it asks at random, and checks every answer against the writer's record."""

import asyncio
import base64
import json
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import soak_table as table

ROW = """fragment Cells on Row { rowId values(columns: ["id", "label"])
  blob(column: "blob") { ... on Media { size url } ... on InlineMedia { base64 } }
  raw: blob(column: "raw", inlineMaxBytes: 0) { ... on Media { url } } }"""
PAGE = (
    """query($offset: Long, $after: String) { table(name: "soak") { rows(first: 20, offset: $offset, after: $after) {
      version totalCount pageInfo { endCursor } nodes { ...Cells } } } }"""
    + ROW
)
TAKE = 'query($ids: [UInt64!]) { table(name: "soak") { version take(rowIds: $ids) { ...Cells } } }' + ROW
SORTED = """query($where: String) { table(name: "soak") { rows(first: 5, where: $where,
  orderBy: [{column: "id", descending: true}]) { version totalCount nodes { value(column: "id") } } } }"""
NEAREST = """query($vector: [Float!]) { table(name: "soak") { nearest(column: "vector", vector: $vector, first: 3) {
  version nodes { row { value(column: "id") } } } } }"""

KEPT_LINKS = 5000
INLINE_BYTES = 64 << 10


class WrongAnswerError(Exception):
    """The server's answer is not the right one."""


class ExcusedError(Exception):
    """A refusal that the server may rightly give. It is counted under its message."""


def check(condition: object, message: str) -> None:
    """Unlike `assert`, this survives `python -O`."""
    if not condition:
        raise WrongAnswerError(message)


@dataclass(frozen=True)
class Link:
    """A signed URL's path, and what it was issued for."""

    path: str
    version: int
    content: memoryview


@dataclass
class Shared:
    """What all connections know. Links and cursors are kept for a while, so that some outlive their version."""

    url: str
    writer: table.Writer
    outcomes: Counter[str] = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)
    links: dict[int, Link] = field(default_factory=dict)
    newest: int = 1


class Client:
    """A keep-alive connection, opened again whenever it breaks."""

    def __init__(self, shared: Shared, seed: int) -> None:
        """Connect at the first request."""
        self._shared = shared
        self._random = random.Random(seed)
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def run(self, deadline: float) -> None:
        """Ask until the event loop's clock reaches the deadline."""
        kinds = {self.pages: 20, self.take: 15, self.sorted_count: 8, self.nearest: 5, self.ranges: 51, self.abandon: 1}
        while asyncio.get_running_loop().time() < deadline:
            kind = self._random.choices(list(kinds), list(kinds.values()))[0] if self._shared.links else self.pages
            try:
                await asyncio.wait_for(kind(), 120)
                self._shared.outcomes[kind.__name__] += 1
            except ExcusedError as excuse:
                self._shared.outcomes[str(excuse)] += 1
            except (WrongAnswerError, OSError, EOFError, LookupError, TypeError, ValueError) as fault:
                self._shared.wrong.append(f"{kind.__name__}: {fault!r}"[:400])
                self._disconnect()
        self._disconnect()

    async def pages(self) -> None:
        """A page, and the one after it, which must be of the same version and share no row."""
        offset = self._random.randrange(table.LIVE_ROWS - 40)
        first = await self._latest(PAGE, "rows", offset=offset)
        second = (await self._query(PAGE, first["version"], after=first["pageInfo"]["endCursor"]))["rows"]
        check(second["version"] == first["version"], "a cursor changed version")
        live = self._shared.writer.ids(first["version"])
        check(first["totalCount"] == second["totalCount"] == len(live), "wrong totalCount")
        rows = first["nodes"] + second["nodes"]
        ids = {int(row["rowId"]) for row in rows}
        check(len(ids) == len(rows) == 40 and all(i in live for i in ids), f"wrong rows at offset {offset}")
        for row in rows:
            self._check_row(row, int(row["rowId"]), first["version"])

    async def take(self) -> None:
        """Live, deleted and future ids, unsorted."""
        around = self._shared.writer.ids(self._shared.newest)
        ids = [self._random.randrange(max(around.start - 300, 0), around.stop + 300) for _ in range(15)]
        answer = await self._latest(TAKE, None, ids=ids)
        live = self._shared.writer.ids(answer["version"])
        for wanted, row in zip(ids, answer["take"], strict=True):
            check((row is not None) == (wanted in live), f"row {wanted} of version {answer['version']}")
            if row is not None:
                self._check_row(row, wanted, answer["version"])

    async def sorted_count(self) -> None:
        """A condition, an order and a count."""
        name = self._random.choice(table.LABELS)
        bound = self._random.choice(self._shared.writer.ids(self._shared.newest))
        answer = await self._latest(SORTED, "rows", where=f"label = '{name}' AND id < {bound}")
        live = self._shared.writer.ids(answer["version"])
        matches = [row for row in range(live.start, min(bound, live.stop)) if table.label(row) == name]
        check(answer["totalCount"] == len(matches), "wrong count")
        check([row["value"] for row in answer["nodes"]] == matches[::-1][:5], "wrong order")

    async def nearest(self) -> None:
        """Vectors lie on a line by id. The quarter avoids ties."""
        point = self._random.choice(self._shared.writer.ids(self._shared.newest)) + 0.25
        answer = await self._latest(NEAREST, "nearest", vector=[point, 1, 2, 3])
        expected = sorted(self._shared.writer.ids(answer["version"]), key=lambda row: abs(row - point))[:3]
        check([match["row"]["value"] for match in answer["nodes"]] == expected, "wrong neighbours")

    async def ranges(self) -> None:
        """Part of a value, by a URL that may be older than the table's history."""
        link = self._pick_link()
        size = len(link.content)
        start = self._random.randrange(size)
        last = min(start + self._random.randrange(256 << 10), size - 1)
        status, headers = await self._send(f"GET {link.path}", f"Range: bytes={start}-{last}\r\n")
        body = await self._body(headers)
        if status == 410:
            self._excuse_if_cleaned(link.version)
        check(status == 206, f"status {status}: {body[:200]!r}")
        check(headers["content-range"] == f"bytes {start}-{last}/{size}", "wrong Content-Range")
        check(body == bytes(link.content[start : last + 1]), "wrong bytes")

    async def abandon(self) -> None:
        """Vanish in the middle of a download."""
        link = max((self._pick_link() for _ in range(50)), key=lambda link: len(link.content))
        status, _ = await self._send(f"GET {link.path}")
        self._disconnect()
        if status == 410:
            self._excuse_if_cleaned(link.version)
        check(status == 200, f"status {status}")

    def _pick_link(self) -> Link:
        return self._shared.links[self._random.randrange(len(self._shared.links))]

    def _check_row(self, row: dict[str, Any], expected: int, version: int) -> None:
        content = table.blob(expected)
        check(row["rowId"] == str(expected), "wrong rowId")
        check(row["values"] == {"id": expected, "label": table.label(expected)}, f"wrong values in row {expected}")
        check(row["blob"]["size"] == len(content), f"wrong size in row {expected}")
        if len(content) <= INLINE_BYTES:
            check(base64.b64decode(row["blob"]["base64"]) == bytes(content), f"wrong bytes in row {expected}")
        links = self._shared.links
        for column, value in (("blob", content), ("raw", table.raw(expected))):
            if len(links) < KEPT_LINKS or self._random.random() < (0.3 if len(value) > INLINE_BYTES else 0.02):
                slot = len(links) if len(links) < KEPT_LINKS else self._random.randrange(KEPT_LINKS)
                links[slot] = Link(row[column]["url"].removeprefix(self._shared.url), version, value)

    def _excuse_if_cleaned(self, version: int) -> None:
        check(version < self._shared.writer.oldest_kept, f"version {version} exists, and was called gone")
        raise ExcusedError("gone, rightly")

    async def _latest(self, query: str, part: str | None, **variables: object) -> dict[str, Any]:
        """Query the latest version, which may never be older than one that was seen before asking."""
        seen = self._shared.newest
        answer = await self._query(query, seen, **variables)
        answer = answer[part] if part else answer
        check(answer["version"] >= seen, f"version {answer['version']} came after {seen}")
        self._shared.newest = max(self._shared.newest, answer["version"])
        return answer

    async def _query(self, query: str, oldest: int, **variables: object) -> dict[str, Any]:
        request = json.dumps({"query": query, "variables": variables})
        fields = f"Content-Type: application/json\r\nContent-Length: {len(request)}\r\n"
        status, headers = await self._send("POST /graphql", fields, request)
        response = json.loads(await self._body(headers))
        if status == 503:
            raise ExcusedError("busy (503)")
        if errors := response.get("errors"):
            if all(error["extensions"]["code"] == "GONE" for error in errors):
                self._excuse_if_cleaned(oldest)
            raise WrongAnswerError(json.dumps(errors[0]))
        answer: dict[str, Any] = response["data"]["table"]
        return answer

    async def _send(self, line: str, fields: str = "", body: str = "") -> tuple[int, dict[str, str]]:
        address = urlsplit(self._shared.url)
        if self._streams is None:
            self._streams = await asyncio.open_connection(address.hostname, address.port)
        reader, writer = self._streams
        writer.write(f"{line} HTTP/1.1\r\nHost: {address.netloc}\r\n{fields}\r\n{body}".encode())
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        pairs = (text.partition(": ") for text in lines)
        return int(status.split()[1]), {name.lower(): value for name, _, value in pairs}

    async def _body(self, headers: dict[str, str]) -> bytes:
        if self._streams is None:
            raise ConnectionError("not connected")
        return await self._streams[0].readexactly(int(headers["content-length"]))

    def _disconnect(self) -> None:
        if self._streams is not None:
            self._streams[1].transport.abort()
            self._streams = None
