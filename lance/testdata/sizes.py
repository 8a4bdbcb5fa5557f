"""Writes tables with cells of real size into a folder, as <shape>-<format>.lance.

Each has the column "value", and in "crc" the CRC-32 of the bytes under it.
"""

import random
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import lance
import pyarrow as pa

rng = random.Random(1)
words = ["".join(rng.choices("abcdefghijklmnop", k=rng.randint(2, 9))) for _ in range(3000)]
prose = " ".join(rng.choices(words, k=300_000))
noise = rng.randbytes(40 << 20)
MB = 1 << 20
ALL = ["0.1", "2.0", "2.1", "2.2"]


def text(size: int) -> str:
    start = rng.randrange(len(prose) - size)
    return prose[start : start + size]


def picture(size: int) -> bytes:
    start = rng.randrange(len(noise) - size)
    return noise[start : start + size]


def shapes() -> Iterator[tuple[str, list[str], pa.Array, dict[str, str]]]:
    yield "articles", ALL, pa.array([text(4800) for _ in range(5000)]), {}
    yield "thumbnails", ["2.0", "2.2"], pa.array([picture(4000) for _ in range(20_000)]), {}
    pictures = [picture(rng.randint(4000, 200_000)) if i % 9 else None for i in range(300)]
    yield "pictures", ALL, pa.array(pictures), {}
    yield "integers", ALL, pa.array([range(i, i + 900) for i in range(5000)], pa.list_(pa.int64())), {}
    yield "giant", ALL, pa.array([picture(35 * MB if i == 2500 else 10) for i in range(5000)]), {}
    yield "large", ["2.0", "2.1", "2.2"], pa.array([picture(5 * MB) for _ in range(5)]), {}
    yield "alone", ["2.1", "2.2"], pa.array([picture(5 * MB)]), {}
    yield "compressible", ["2.2"], pa.array([(text(MB) * 5).encode() for _ in range(3)]), {}
    yield "zeros", ["2.2"], pa.array([bytes(MB + i) for i in range(70)]), {}
    yield "constant", ["2.1", "2.2"], pa.array([picture(200_000)] * 300), {}
    yield "dictionary", ["2.1", "2.2"], pa.array([picture(100_000), picture(150_000)] * 200), {}
    mixed = [
        text(200_000).encode() + picture(6 * MB),
        picture(3 * MB) + bytes(MB) + picture(2 * MB) + text(300_000).encode(),
        text(MB).encode() + picture(2 * MB) + text(100_000).encode(),
    ]
    yield "mixed", ["2.2"], pa.array(mixed), {}
    albums = [[picture(300_000), None, b"", picture(50)] if i % 4 else None for i in range(30)]
    yield "albums", ["2.0", "2.2"], pa.array(albums), {}
    for scheme in ["zstd", "lz4", "fsst"]:
        essays = pa.array([text(rng.choice([10, 100_000])) for _ in range(60)])
        yield scheme, ["2.0", "2.2"], essays, {"lance-encoding:compression": scheme}
    pairs = pa.array([{"n": i, "bytes": picture(rng.choice([10, 100_000]))} for i in range(40)])
    yield "packed", ["2.2"], pairs, {"lance-encoding:packed": "true"}


def crc(value: Any, before: int = 0) -> int:
    if isinstance(value, dict):
        return crc(value["bytes"], before)
    if isinstance(value, list):
        for item in value:
            before = crc(item, before)
        return before
    return zlib.crc32(value.encode() if isinstance(value, str) else value or b"", before)


for name, formats, values, metadata in shapes():
    sums = [zlib.crc32(row.values.to_numpy()) for row in values] if name == "integers" else map(crc, values.to_pylist())
    schema = pa.schema([pa.field("value", values.type, metadata=metadata), ("crc", pa.uint32())])
    table = pa.table([values, pa.array(sums, pa.uint32())], schema=schema)
    for version in formats:
        lance.write_dataset(table, f"{sys.argv[1]}/{name}-{version}.lance", data_storage_version=version)
