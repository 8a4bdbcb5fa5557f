"""Overloads a server in several ways, each on a new process, while it asks for one row again and again.

It fails if that query or the health check is not answered, if the load gets an answer that it should not, if peak
resident memory passes the rule in the docs, or if memory stays reserved afterwards. It talks only to a server that
it starts on 127.0.0.1, and needs testdata/requirements.txt and Linux.
"""

import argparse
import asyncio
import collections
import io
import json
import resource
import socket
import statistics
import tempfile
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import lance
import numpy as np
import pyarrow as pa
from PIL import Image
from soak_server import DIRECT, Server, serve

MIB = 1 << 20
ONE_ROW = '{ table(name: "articles") { take(offsets: [7]) { value(column: "id") } } }'
DEADLINE_SECONDS = 90


@dataclass(frozen=True)
class Scale:
    """How large the server and its tables are."""

    budget: int
    cache: int
    articles: int
    reply_bytes: int
    value_bytes: int
    picture_side: int
    hold_seconds: float

    def rule(self) -> int:
        """The resident memory that the docs promise, with the two cache flags equal."""
        return 2 * self.budget + 2 * self.cache + 512 * MIB


REAL = Scale(1024 * MIB, 64 * MIB, 20_000, 250_000_000, 10_000_000, 7746, 25)
SMALL = Scale(128 * MIB, 4 * MIB, 2_000, 30_000_000, 10_000_000, 2400, 1)


@dataclass(frozen=True)
class Load:
    """Requests that are sent at once, as the bytes to write to each connection."""

    requests: list[bytes]
    # Slow clients read nothing for a while, and then leave.
    slow: bool = False
    may_be_refused: bool = False


def write_tables(database: Path, scale: Scale) -> None:
    """Articles of 5 KB, values in ordinary binary, and a progressive JPEG."""
    random = np.random.default_rng(1)

    def text(length: int) -> bytes:
        return random.integers(ord("a"), ord("z"), length, dtype=np.uint8).tobytes()

    articles = {"id": range(scale.articles), "text": [text(5000).decode() for _ in range(scale.articles)]}
    lance.write_dataset(pa.table(articles), database / "articles.lance")
    values = pa.array([text(scale.value_bytes) for _ in range(4)], pa.large_binary())
    lance.write_dataset(pa.table({"value": values}), database / "values.lance", data_storage_version="2.2")
    picture = io.BytesIO()
    pixels = Image.radial_gradient("L").resize((scale.picture_side, scale.picture_side)).convert("RGB")
    pixels.save(picture, "JPEG", progressive=True, subsampling=0)
    lance.write_dataset(pa.table({"value": [picture.getvalue()]}), database / "pictures.lance")


def ask(server: Server, query: str) -> Any:
    """The data of a query that must succeed."""
    body = json.dumps({"query": query}).encode()
    request = urllib.request.Request(server.url + "/graphql", body, {"Content-Type": "application/json"})
    with DIRECT.open(request, timeout=DEADLINE_SECONDS) as reply:
        answer = json.load(reply)
    if "errors" in answer:
        raise SystemExit(f"{query}: {answer['errors']}")
    return answer["data"]


def get(url: str, headers: str = "Connection: close\r\n") -> bytes:
    """A request for a URL of the server's."""
    return f"GET {urlsplit(url).path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode()


def post(query: str, accept: str = "application/json") -> bytes:
    """A query over HTTP."""
    body = json.dumps({"query": query})
    headers = f"Connection: close\r\nAccept: {accept}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"POST /graphql HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n{body}".encode()


def over_websocket(query: str) -> bytes:
    """The handshake, and a query in text frames whose mask is zero."""
    request = get(
        "/graphql",
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        f"Sec-WebSocket-Key: {'A' * 22}==\r\nSec-WebSocket-Protocol: graphql-transport-ws\r\n",
    )
    for message in ({"type": "connection_init"}, {"type": "subscribe", "id": "1", "payload": {"query": query}}):
        text = json.dumps(message).encode()
        length = bytes([0x80 | len(text)]) if len(text) < 126 else b"\xfe" + len(text).to_bytes(2)
        request += b"\x81" + length + bytes(4) + text
    return request


def overloads(scale: Scale) -> dict[str, Callable[[Server], Load]]:
    """Each overload by its name."""
    copies = " ".join(f't{i}: string(column: "text")' for i in range(scale.reply_bytes // 5_100_000))
    large = f'{{ table(name: "articles") {{ rows(first: 1000) {{ nodes {{ {copies} }} }} }} }}'

    def scan(i: int, padding: str = "") -> bytes:
        where = f"text LIKE '%abcdef{i}%'{padding}"  # No two are the same, so none is answered from a cache.
        return post(f'{{ table(name: "articles") {{ rows(first: 0, where: "{where}") {{ totalCount }} }} }}')

    def url(server: Server, table: str, row: int, field: str) -> str:
        media = f'blob(column: "value") {{ ... on Media {{ it: {field} }} }}'
        data = ask(server, f'{{ table(name: "{table}") {{ take(offsets: [{row}]) {{ {media} }} }} }}')
        return str(data["table"]["take"][0]["blob"]["it"])

    def exports(server: Server) -> list[bytes]:
        fields = 'a: exportUrl b: exportUrl(orderBy: [{column: "id", descending: true}])'
        return [get(it) for it in ask(server, f'{{ table(name: "articles") {{ {fields} }} }}')["table"].values()] * 4

    keys = " OR id IN (" + ",".join(str(i) for i in range(100_000, 200_000)) + ")"
    return {
        "scans": lambda _: Load([scan(i) for i in range(128)]),
        "more-scans": lambda _: Load([scan(i) for i in range(1000)], slow=True, may_be_refused=True),
        "bodies": lambda _: Load([scan(i, keys) for i in range(200)], slow=True, may_be_refused=True),
        "slow-replies": lambda _: Load([post(large)] * 3, slow=True),
        "more-slow-replies": lambda _: Load([post(large)] * 40, slow=True, may_be_refused=True),
        "events": lambda _: Load([post(large, "text/event-stream")] * 40, slow=True, may_be_refused=True),
        "websockets": lambda _: Load([over_websocket(large)] * 40, slow=True, may_be_refused=True),
        "slow-downloads": lambda s: Load([get(url(s, "values", i % 4, "url")) for i in range(110)], slow=True),
        "pictures": lambda s: Load([get(url(s, "pictures", 0, f"thumbnailUrl(size: {250 + i})")) for i in range(4)]),
        "exports": lambda s: Load(exports(s)),
        "slow-exports": lambda s: Load(exports(s), slow=True),
    }


async def client(server: Server, request: bytes, hold_seconds: float | None) -> str:
    """Send a request, and give its status. A slow client that has been told nothing when it leaves gives "waiting"."""
    loop = asyncio.get_running_loop()
    head = tail = b""
    with socket.socket() as connection:
        connection.setblocking(False)
        if hold_seconds:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        await loop.sock_connect(connection, ("127.0.0.1", urlsplit(server.url).port))
        try:
            async with asyncio.timeout(hold_seconds or DEADLINE_SECONDS):
                await loop.sock_sendall(connection, request)
                head = tail = await loop.sock_recv(connection, 1000)
                if hold_seconds:
                    await asyncio.sleep(hold_seconds)
                while part := await loop.sock_recv(connection, MIB):
                    tail = tail[-5:] + part[-5:]
        except TimeoutError:
            if not hold_seconds:
                return "hung"
        except ConnectionError:
            return "reset"
    if not hold_seconds and b"chunked" in head and not tail.endswith(b"0\r\n\r\n"):
        return "cut short"
    status = head[9:12].decode() or "waiting"
    return "error" if status == "200" and b'{"errors"' in head else status


def probe(server: Server) -> float:
    """The seconds that a one-row query and a health check take together."""
    start = time.monotonic()
    if ask(server, ONE_ROW)["table"]["take"] != [{"value": 7}]:
        raise SystemExit("the one-row query gave a wrong answer")
    DIRECT.open(server.url + "/healthz", timeout=DEADLINE_SECONDS).close()
    return time.monotonic() - start


def reserved(server: Server) -> float:
    """The bytes that requests hold."""
    return server.metrics()["lanceql_reserved_memory_bytes"]


async def run(name: str, server: Server, load: Load, scale: Scale) -> list[str]:
    """Print a row of the table, and give what went wrong."""
    hold = scale.hold_seconds if load.slow else None
    clients = asyncio.gather(*(client(server, request, hold) for request in load.requests))
    seconds, most = [], 0.0
    while not clients.done():
        seconds.append(await asyncio.to_thread(probe, server))
        most = max(most, await asyncio.to_thread(reserved, server))
        await asyncio.sleep(0.05)
    statuses = collections.Counter(clients.result())
    deadline = time.monotonic() + DEADLINE_SECONDS
    while (left := reserved(server)) and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    peak = server.peak_resident_bytes()
    answers = ", ".join(f"{count} × {status}" for status, count in sorted(statuses.items()))
    latency = f"{1000 * statistics.median(seconds):.0f}, {1000 * max(seconds):.0f}"
    print(f"| {name} | {answers} | {most / MIB:.0f} | {peak / MIB:.0f} | {latency} |", flush=True)

    allowed = {"200", "101", "waiting"} | ({"503"} if load.may_be_refused else set())
    checks = {
        f"the load got {answers}": set(statuses) <= allowed,
        f"{peak / MIB:.0f} MiB were resident": peak <= scale.rule(),
        f"{most / MIB:.0f} MiB were reserved": most <= 2 * scale.budget,
        f"{left:.0f} bytes stayed reserved": left == 0,
    }
    return [f"{name}: {fault}" for fault, passed in checks.items() if not passed]


def main() -> None:
    """Exit with a message if any overload fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a small server and small tables, for CI")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(overloads(REAL))}; all by default")
    options = parser.parse_args()
    scale = SMALL if options.small else REAL
    loads = overloads(scale)
    if unknown := set(options.names) - set(loads):
        parser.error(f"no overload is called {', '.join(unknown)}")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    flags = [f"--max-memory-bytes={scale.budget}", f"--cache-bytes={scale.cache}"]
    flags += [f"--thumbnail-cache-bytes={scale.cache}", "--log-level=error"]
    flags += ["--query-timeout=80s", "--queue-timeout=80s"]  # A slow machine must not fail the test.

    print(f"The rule allows {scale.rule() // MIB} MiB.\n")
    print("| Overload | Answers | Reserved MiB | Resident MiB | One row and health, ms: median, most |")
    print("| --- | --- | --- | --- | --- |")
    faults = []
    with tempfile.TemporaryDirectory() as database:
        write_tables(Path(database), scale)
        for name in options.names or loads:
            with serve(Path(database), *flags) as server:
                faults += asyncio.run(run(name, server, loads[name](server), scale))
    if faults:
        raise SystemExit("\n".join(faults))


if __name__ == "__main__":
    main()
