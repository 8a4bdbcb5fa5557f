"""What is measured, against whom, and the targets."""

import base64
import hashlib
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from processes import Server
from tables import DIMENSION, LABELS, SCALARS, Size

LIBRARY = "lance/"
LANCEQL = "LanceQL"
ENGINE = "the engine"
PYTHON = "the Python server"
PYTHON_WORKERS = "the Python server, a worker a core"
NGINX = "nginx"

RANGE_BYTES = 256 << 10
PAGE_ROWS = 100
VALUES = "values(columns: [" + ", ".join(f'"{name}"' for name in SCALARS) + "])"

# Draws one input, given the data's size and the table's rows.
Draw = Callable[[random.Random, Size, int], Any]


@dataclass(frozen=True)
class Query:
    """A GraphQL request. Its variables are $table and $input."""

    input_type: str
    selection: str
    # Brings the reply's `table` to the form in which all contestants' answers are compared.
    answer: Callable[[Server, Any], Any]

    @property
    def text(self) -> str:
        return f"query($table: String!, $input: {self.input_type}) {{ table(name: $table) {{ {self.selection} }} }}"


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    ours: str
    # Each peer, and how many times faster than it we aim to be, if there is an aim.
    peers: dict[str, float | None]
    draw: Draw
    # More inputs a second than anyone will get through, so that none is used twice.
    most_per_second: int
    call: str = ""
    query: Query | None = None
    connections: int = 1
    table: str = "photos"
    # The most that its time may grow at ten times the rows.
    growth: float | None = None
    load: dict[str, Any] = field(default_factory=dict)


def offsets(count: int) -> Draw:
    return lambda source, _, rows: source.sample(range(rows), count)


def page_start(source: random.Random, _: Size, rows: int) -> int:
    return source.randrange(rows - PAGE_ROWS)


def segment_range(source: random.Random, size: Size, _: int) -> tuple[int, int]:
    return source.randrange(size.segments), source.randrange(size.segment_bytes - RANGE_BYTES)


def condition(source: random.Random, *_: object) -> str:
    """The threshold's last digits vary, so that no two requests are the same."""
    return f"label = '{source.choice(LABELS)}' AND score > 0.500{source.randrange(10**6):06}"


def vector(source: random.Random, *_: object) -> list[float]:
    return [round(source.gauss(0, 1), 6) for _ in range(DIMENSION)]


def digest(payload: bytes) -> str:
    return hashlib.sha256(payload).hexdigest()


def path_of(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="").geturl()


def inline_answer(_: Server, table: Any) -> Any:
    rows = table["take"]
    payloads = [base64.b64decode(row["blob"]["base64"]) for row in rows]
    return [[row["values"] for row in rows], [digest(payload) for payload in payloads]]


def page_answer(server: Server, table: Any) -> Any:
    """The servers' URLs differ, so what the first and last of them serve is compared."""
    rows = table["rows"]["nodes"]
    served = [digest(server.fetch(path_of(rows[i]["blob"]["url"]), {})) for i in (0, -1)]
    return [[[row["values"], row["blob"]["size"]] for row in rows], served]


def nearest_answer(_: Server, table: Any) -> Any:
    return [[match["row"]["values"]["id"], match["score"]] for match in table["nearest"]["nodes"]]


ONE_ROW = Query("[Long!]!", f"take(offsets: $input) {{ {VALUES} }}", lambda _, table: table["take"])
SEGMENT_URLS = Query(
    "[Long!]!",
    'take(offsets: $input) { blob(column: "video") { ... on Media { url } } }',
    lambda _, table: [path_of(row["blob"]["url"]) for row in table["take"]],
)

WORKLOADS = [
    Workload(
        "take-1",
        "`lance/`: take 1 row, 4 scalar columns",
        LIBRARY,
        {ENGINE: 10},
        offsets(1),
        40_000,
        call="take",
        growth=1.5,
    ),
    Workload(
        "take-100",
        "`lance/`: take 100 random rows",
        LIBRARY,
        {ENGINE: 3},
        offsets(100),
        3000,
        call="take",
        growth=1.5,
    ),
    Workload(
        "blobs",
        "`lance/`: 100 random 8 KiB blobs",
        LIBRARY,
        {ENGINE: 5},
        offsets(100),
        3000,
        call="blobs",
        growth=1.5,
    ),
    Workload(
        "inline",
        "HTTP: 100 random rows, thumbnails inline",
        LANCEQL,
        {ENGINE: 1, PYTHON: 4},
        offsets(100),
        1000,
        call="inline",
        query=Query(
            "[Long!]!",
            f'take(offsets: $input) {{ {VALUES} blob(column: "thumbnail") {{ ... on InlineMedia {{ base64 }} }} }}',
            inline_answer,
        ),
        growth=1.5,
    ),
    Workload(
        "page",
        "HTTP: a page of 100 rows with blob sizes and URLs, 16 connections",
        LANCEQL,
        {PYTHON: 5, PYTHON_WORKERS: 5},
        page_start,
        20_000,
        query=Query(
            "Long",
            f"rows(first: {PAGE_ROWS}, offset: $input) {{ nodes {{ {VALUES} "
            'blob(column: "thumbnail") { ... on Media { size url } } } }',
            page_answer,
        ),
        connections=16,
        growth=1.5,
    ),
    Workload(
        "ranges",
        "HTTP: random 256 KiB ranges, 16 connections",
        LANCEQL,
        {NGINX: 0.8},
        segment_range,
        50_000,
        connections=16,
        table="segments",
        load={"range_bytes": RANGE_BYTES},
    ),
    Workload(
        "ranges-uncopied",
        "HTTP: the same ranges, which the client drops uncopied",
        LANCEQL,
        {NGINX: None},
        segment_range,
        100_000,
        connections=16,
        table="segments",
        load={"range_bytes": RANGE_BYTES, "discard": True},
    ),
    Workload(
        "count",
        "HTTP: count of `label = … AND score > 0.5`",
        LANCEQL,
        {ENGINE: 1.5, PYTHON: None},
        condition,
        5000,
        call="count",
        query=Query(
            "String",
            "rows(where: $input) { totalCount }",
            lambda _, table: table["rows"]["totalCount"],
        ),
        growth=10,
    ),
    Workload(
        "nearest",
        "HTTP: exact nearest 10",
        LANCEQL,
        {ENGINE: 2, PYTHON: None},
        vector,
        1000,
        call="nearest",
        query=Query(
            "[Float!]!",
            'nearest(column: "vector", vector: $input, first: 10) { nodes { score row { values(columns: ["id"]) } } }',
            nearest_answer,
        ),
        growth=10,
    ),
]
