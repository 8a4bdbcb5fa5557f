"""What is measured, against whom, and the targets."""

import json
from dataclasses import dataclass, field
from typing import Any

import inputs
import queries
from answers import likeness, up_to_ties
from inputs import PAGE_ROWS, RANGE_BYTES, TRAINING_BATCH, Draw
from queries import COUNT, MATCHES, PAGE, VALUES, Query, TypedQuery
from tables import INDEXED_SCALARS, SCALARS, key_of

LIBRARY = "lance/"
LANCEQL = "LanceQL"
TYPED = "LanceQL's typed API"
CLIENT = "the Python client"
ENGINE = "the engine"
PYTHON = "the Python server"
PYTHON_WORKERS = "the Python server, a worker a core"
NGINX = "nginx"
VIPS = "libvips"

NEIGHBOURS = 10
PROBES = 20
REFINE = 5
# The width and quality of a picture in each format.
RENDERINGS = {"jpeg": (256, 85), "webp": (1024, 80)}


@dataclass(frozen=True)
class Growth:
    """Two tables, of which the second has ten times as much of something."""

    of: str
    small: str
    large: str
    # The most that the time may grow.
    limit: float


def in_rows(limit: float) -> Growth:
    return Growth("rows", "photos", "photos_10x", limit)


def in_cell_size(table: str) -> Growth:
    return Growth("cell size", f"{table}_few", f"{table}_few_10x", 10)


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
    # What the typed API is asked in place of `query`.
    typed: Query | None = None
    connections: int = 1
    table: str = "photos"
    growth: Growth | None = None
    # How many inputs all contestants answer before they are timed.
    checks: int = 3
    # An approximate search's answers are compared with the exact ones, and not with each other.
    approximate: bool = False
    # The most bytes that a server which does only this work may have resident.
    memory_limit: int | None = None
    load: dict[str, Any] = field(default_factory=dict)

    def query_for(self, contestant: str) -> Query | None:
        return self.typed if contestant == TYPED else self.query


def export_of(table: str) -> Workload:
    return Workload(
        f"{table}-export",
        f"HTTP: export of all {table}, read to its end",
        LANCEQL,
        {ENGINE: 1},
        lambda _source, _size, rows: rows,
        1000,
        call="export",
        query=Query("Long", "exportUrl(first: $input)", queries.export_answer),
        table=table,
        growth=in_cell_size(table),
        checks=1,
        load={"download": True},
    )


def rendering(name: str, title: str, extension: str, aim: float | None) -> Workload:
    width, quality = RENDERINGS[extension]
    image = f"image(width: {width}, format: {extension.upper()}, quality: {quality}) {{ url }}"
    return Workload(
        name,
        f"HTTP: a JPEG of 12 megapixels as a {title} {width} pixels wide",
        LANCEQL,
        {VIPS: aim},
        lambda source, _, rows: source.randrange(rows),
        200,
        call=extension,
        query=Query(
            "Long",
            f'rows(first: 1, offset: $input) {{ nodes {{ blob(column: "image") {{ ... on Media {{ {image} }} }} }} }}',
            lambda server, table: likeness(
                server.fetch(queries.path_of(table["rows"]["nodes"][0]["blob"]["image"]["url"]), {})
            ),
        ),
        table="camera",
        checks=1,
        load={"download": True},
    )


def approximate_nearest(name: str, title: str, labelled: bool) -> Workload:
    settings = f"first: {NEIGHBOURS}, approximate: true, probes: {PROBES}, refine: {REFINE}"
    return Workload(
        name,
        title,
        LANCEQL,
        {ENGINE: 2},
        inputs.embedding(labelled),
        1500,
        call="approximate",
        query=Query(
            "[Float!]!, $where: String",
            f'nearest(column: "vector", vector: $input, where: $where, {settings}) {MATCHES}',
            queries.matches,
        ),
        table="indexed",
        checks=100,
        approximate=True,
    )


# The workloads in which the Python server or nginx may take part. Memory is compared after these.
BASIC = [
    Workload(
        "take-1",
        "`lance/`: take 1 row, 4 scalar columns",
        LIBRARY,
        {ENGINE: 10},
        inputs.offsets(1),
        40_000,
        call="take",
        growth=in_rows(1.5),
    ),
    Workload(
        "take-100",
        "`lance/`: take 100 random rows",
        LIBRARY,
        {ENGINE: 3},
        inputs.offsets(100),
        3000,
        call="take",
        growth=in_rows(1.5),
    ),
    Workload(
        "blobs",
        "`lance/`: 100 random 8 KiB blobs",
        LIBRARY,
        {ENGINE: 5},
        inputs.offsets(100),
        3000,
        call="blobs",
        growth=in_rows(1.5),
    ),
    Workload(
        "inline",
        "HTTP: 100 random rows, thumbnails inline",
        LANCEQL,
        {ENGINE: 1, PYTHON: 4},
        inputs.offsets(100),
        1000,
        call="inline",
        query=Query(
            "[Long!]!",
            f'take(offsets: $input) {{ {VALUES} blob(column: "thumbnail") {{ ... on InlineMedia {{ base64 }} }} }}',
            queries.inline_answer,
        ),
        growth=in_rows(1.5),
    ),
    Workload(
        "page",
        "HTTP: a page of 100 rows with blob sizes and URLs, 16 connections",
        LANCEQL,
        {PYTHON: 5, PYTHON_WORKERS: 5},
        inputs.page_start,
        20_000,
        query=PAGE,
        connections=16,
        growth=in_rows(1.5),
    ),
    Workload(
        "ranges",
        "HTTP: random 256 KiB ranges, 16 connections",
        LANCEQL,
        {NGINX: 0.8},
        inputs.segment_range,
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
        inputs.segment_range,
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
        inputs.condition,
        5000,
        call="count",
        query=COUNT,
        growth=in_rows(10),
    ),
    Workload(
        "nearest",
        "HTTP: exact nearest 10",
        LANCEQL,
        {ENGINE: 2, PYTHON: None},
        inputs.vector,
        1000,
        call="nearest",
        query=Query(
            "[Float!]!", f'nearest(column: "vector", vector: $input, first: {NEIGHBOURS}) {MATCHES}', queries.matches
        ),
        growth=in_rows(10),
    ),
]

INDEXED = [
    Workload(
        "indexed-key",
        "HTTP: a row by a string key (BTREE)",
        LANCEQL,
        {ENGINE: 2},
        lambda source, _, rows: f"key = '{key_of(source.randrange(rows))}'",
        10_000,
        call="find",
        query=Query(
            "String",
            f"rows(where: $input) {{ nodes {{ values(columns: {json.dumps(INDEXED_SCALARS)}) }} }}",
            lambda _, table: [row["values"] for row in table["rows"]["nodes"]],
        ),
        table="indexed",
    ),
    Workload(
        "indexed-label",
        "HTTP: a count by label (BITMAP)",
        LANCEQL,
        {ENGINE: 2},
        inputs.has_label,
        10_000,
        call="count",
        query=COUNT,
        table="indexed",
    ),
    Workload(
        "indexed-words",
        "HTTP: the best 10 for two words (INVERTED)",
        LANCEQL,
        {ENGINE: 2},
        lambda source, *_: " ".join(sorted({inputs.word(source), inputs.word(source)})),
        10_000,
        call="search",
        query=Query(
            "String!",
            f'search(text: $input, columns: ["text"], first: {NEIGHBOURS}) {MATCHES}',
            lambda server, table: up_to_ties(queries.matches(server, table)),
        ),
        table="indexed",
    ),
    approximate_nearest("indexed-nearest", "HTTP: nearest 10 (IVF_PQ)", labelled=False),
    approximate_nearest("indexed-nearest-label", "HTTP: nearest 10 within one label of 200", labelled=True),
]

LARGE_CELLS = [
    Workload(
        "articles-count",
        "HTTP: count of articles with `text LIKE '%…%'`",
        LANCEQL,
        {ENGINE: 1},
        lambda source, *_: f"text LIKE '%{inputs.word(source)}%'",
        1000,
        call="count-large",
        query=COUNT,
        table="articles",
        growth=in_cell_size("articles"),
    ),
    export_of("articles"),
    Workload(
        "pictures-count",
        "HTTP: count of pictures with `image IS NOT NULL`",
        LANCEQL,
        {ENGINE: 1},
        lambda source, _, rows: f"image IS NOT NULL AND id <> {source.randrange(rows)}",
        5000,
        call="count-large",
        query=COUNT,
        table="pictures",
        growth=in_cell_size("pictures"),
    ),
    export_of("pictures"),
    Workload(
        "pictures-page",
        "HTTP: a page of 100 pictures' sizes and URLs",
        LANCEQL,
        {ENGINE: 5},
        inputs.page_start,
        5000,
        call="picture-page",
        query=Query(
            "Long",
            f'rows(first: {PAGE_ROWS}, offset: $input) {{ nodes {{ values(columns: ["id", "caption"]) '
            'blob(column: "image") { ... on Media { size url } } } }',
            queries.page_answer,
        ),
        table="pictures",
    ),
    Workload(
        "shuffled",
        f"Python: an epoch of 100 KB pictures, in shuffled batches of {TRAINING_BATCH}",
        CLIENT,
        {ENGINE: 0.5},
        inputs.shuffled_epoch,
        40,
        call="epoch",
        table="training",
        checks=1,
    ),
]

MEDIA = [rendering("thumbnails", "JPEG", "jpeg", 0.5), rendering("webp", "WebP", "webp", None)]


def group_by(name: str, title: str, arguments: str, measures: str = "") -> Workload:
    selection = f"aggregate({arguments}, first: $input) {{ groupCount groups {{ key count {measures} }} }}"
    return Workload(
        name,
        title,
        LANCEQL,
        {ENGINE: 1},
        lambda source, *_: source.randrange(90, 110),
        1000,
        call=name,
        query=Query("Int", selection, queries.groups_answer),
        table="samples",
        checks=1,
        memory_limit=300_000_000,
    )


GROUPS = [
    group_by(
        "groups", "HTTP: count and mean by label and split", 'groupBy: ["label", "split"]', 'mean(column: "score")'
    ),
    group_by("duplicates", "HTTP: the hashes that occur twice or more", 'groupBy: ["hash"], minCount: 2'),
]

TYPED_PAGE = Workload(
    "typed-page",
    "HTTP: the page of 100 rows through `/graphql/typed`, 16 connections",
    TYPED,
    {LANCEQL: 1},
    inputs.page_start,
    20_000,
    query=PAGE,
    typed=TypedQuery(
        "Long",
        f"rows(first: {PAGE_ROWS}, offset: $input) {{ nodes {{ {' '.join(SCALARS)} thumbnail {{ size url }} }} }}",
        queries.typed_page_answer,
    ),
    connections=16,
)

WORKLOADS = BASIC + [TYPED_PAGE] + INDEXED + LARGE_CELLS + MEDIA + GROUPS
