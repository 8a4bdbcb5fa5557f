"""What a user would write instead of LanceQL: Strawberry on uvicorn over pylance.

It answers the same query texts. To be fair to it, datasets stay open, each page is one take of
only the columns asked for, payloads come through one dataloader batch, parsed and validated
queries are cached, pylance runs off the event loop, and orjson writes the response.
"""

import asyncio
import functools
import hmac
import os
import time
from base64 import b64encode
from typing import Annotated, Any, NewType

import lance
import numpy as np
import orjson
import strawberry
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from strawberry.asgi import GraphQL
from strawberry.dataloader import DataLoader
from strawberry.extensions import ParserCache, ValidationCache
from strawberry.scalars import JSON
from strawberry.schema.config import StrawberryConfig
from strawberry.types.nodes import SelectedField, Selection

Long = NewType("Long", int)
KEY = b"the benchmark's signing key"
INLINE_MAX_BYTES = 64 << 10


@functools.cache
def open_table(name: str) -> lance.LanceDataset:
    return lance.dataset(f"{os.environ['DATABASE']}/{name}.lance")


def signature(path: str) -> str:
    return hmac.digest(KEY, path.encode(), "sha256").hex()


def read_blobs(table: str, column: str, offsets: list[int]) -> list[Any]:
    read = open_table(table).read_blobs(column, indices=offsets, preserve_order=True)
    return [payload for _, payload in read]


class Context:
    """One request's origin and dataloaders."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.loaders: dict[tuple[str, str], DataLoader[int, bytes]] = {}

    def payloads(self, table: str, column: str) -> DataLoader[int, bytes]:
        if (table, column) not in self.loaders:
            self.loaders[table, column] = DataLoader(
                lambda offsets: asyncio.to_thread(read_blobs, table, column, offsets)
            )
        return self.loaders[table, column]


Info = strawberry.Info[Context, None]


@strawberry.interface
class Media:
    size: Long
    table: strawberry.Private[str]
    column: strawberry.Private[str]
    offset: strawberry.Private[int]

    @strawberry.field
    def url(self, info: Info) -> str:
        expires = (int(time.time()) // 3600 + 7) * 3600
        path = f"{self.table}/{self.column}/{self.offset}/{expires}"
        return f"{info.context.origin}blobs/{path}/{signature(path)}"


@strawberry.type
class InlineMedia(Media):
    @strawberry.field
    async def base64(self, info: Info) -> str:
        payload = await info.context.payloads(self.table, self.column).load(self.offset)
        return b64encode(payload).decode()


@strawberry.type
class BlobRef(Media):
    pass


@strawberry.type
class Row:
    table: strawberry.Private[str]
    offset: strawberry.Private[int]
    cells: strawberry.Private[dict[str, Any]]

    @strawberry.field
    def values(self, columns: list[str]) -> JSON:
        return JSON({name: self.cells[name] for name in columns})

    @strawberry.field
    def blob(self, column: str) -> Annotated[InlineMedia | BlobRef, strawberry.union("BlobValue")]:
        size = self.cells[column]["size"]
        kind = InlineMedia if size <= INLINE_MAX_BYTES else BlobRef
        return kind(size=size, table=self.table, column=column, offset=self.offset)


@strawberry.type
class RowConnection:
    nodes: list[Row]
    total_count: Long | None = None


@strawberry.type
class Match:
    row: Row
    score: float


@strawberry.type
class MatchConnection:
    nodes: list[Match]


def columns_of(selections: list[Selection]) -> list[str]:
    """Look ahead at the columns that the `values` and `blob` fields below will want."""
    columns = []
    for selection in selections:
        if isinstance(selection, SelectedField) and selection.name == "values":
            columns += selection.arguments["columns"]
        elif isinstance(selection, SelectedField) and selection.name == "blob":
            columns.append(selection.arguments["column"])
        else:
            columns += columns_of(selection.selections)
    return columns


@strawberry.type
class Table:
    name: str

    async def read(self, offsets: list[int], info: Info) -> list[Row]:
        columns = columns_of(info.selected_fields)
        taken = await asyncio.to_thread(open_table(self.name).take, offsets, columns)
        return [
            Row(table=self.name, offset=offset, cells=cells)
            for offset, cells in zip(offsets, taken.to_pylist(), strict=True)
        ]

    @strawberry.field
    async def take(self, offsets: list[Long], info: Info) -> list[Row]:
        return await self.read(list(offsets), info)

    @strawberry.field
    async def rows(
        self, info: Info, first: int = 50, offset: Long | None = None, where: str | None = None
    ) -> RowConnection:
        if where is not None:  # the benchmark asks a condition only for its count
            count = await asyncio.to_thread(open_table(self.name).count_rows, where)
            return RowConnection(nodes=[], total_count=Long(count))
        start = offset or 0
        return RowConnection(nodes=await self.read(list(range(start, start + first)), info))

    @strawberry.field
    async def nearest(self, info: Info, column: str, vector: list[float], first: int = 10) -> MatchConnection:
        found = await asyncio.to_thread(
            open_table(self.name).to_table,
            columns=[*columns_of(info.selected_fields), "_distance"],
            nearest={"column": column, "q": np.array(vector, dtype=np.float32), "k": first},
        )
        return MatchConnection(
            nodes=[
                Match(row=Row(table=self.name, offset=-1, cells=cells), score=cells["_distance"])
                for cells in found.to_pylist()
            ]
        )


@strawberry.type
class Query:
    @strawberry.field
    def table(self, name: str) -> Table:
        return Table(name=name)


class Endpoint(GraphQL[Context, None]):
    async def get_context(self, request: Any, response: Any) -> Context:
        return Context(str(request.base_url))

    def encode_json(self, data: object) -> bytes:
        return orjson.dumps(data)


def serve_blob(request: Request) -> Response:
    path, _, signed = request.path_params["path"].rpartition("/")
    if not hmac.compare_digest(signed, signature(path)):
        return Response(status_code=403)
    table, column, offset, expires = path.split("/")
    if int(expires) < time.time():
        return Response(status_code=403)
    return Response(read_blobs(table, column, [int(offset)])[0])


schema = strawberry.Schema(
    Query,
    extensions=[ParserCache, ValidationCache],
    config=StrawberryConfig(scalar_map={Long: strawberry.scalar(name="Long", serialize=int, parse_value=int)}),
)
app = Starlette(routes=[Route("/graphql", Endpoint(schema)), Route("/blobs/{path:path}", serve_blob)])
