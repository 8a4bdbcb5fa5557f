"""Writes the tables that only the explorer's tests need: write_tables.py DATABASE large|figures|searched."""

import io
import json
import sys
import tempfile
from pathlib import Path

import av
import lance
import numpy as np
import pyarrow as pa
from PIL import Image

RANDOM = np.random.default_rng(6)
MARKUP_NAME = "<img src=x onerror=window.injected=1>"


def noise(width: int, height: int) -> Image.Image:
    return Image.fromarray(RANDOM.integers(0, 256, (height, width, 3), dtype=np.uint8))


def blob_table(name: str, values: list[bytes]) -> pa.Table:
    schema = pa.schema([pa.field("id", pa.int64()), lance.blob_field(name)])
    return pa.table({"id": range(len(values)), name: lance.blob_array(values)}, schema=schema)


def photograph() -> bytes:
    """A JPEG of over 5 MB, stored on its side: 3000 by 2000, and displayed 2000 by 3000."""
    exif = Image.Exif()
    exif[274] = 6
    encoded = io.BytesIO()
    noise(3000, 2000).save(encoded, "JPEG", quality=92, exif=exif)
    return encoded.getvalue()


def film() -> bytes:
    """Two minutes of noise, which is far more than a browser buffers, so a seek needs a new range."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "film.mp4"
        with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
            stream = container.add_stream("libx264", rate=5, options={"preset": "ultrafast", "qp": "8", "g": "5"})
            stream.width, stream.height, stream.pix_fmt = 320, 180, "yuv420p"
            for _ in range(120 * 5):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(noise(320, 180)), format="rgb24")))
            container.mux(stream.encode())
        return path.read_bytes()


def frame(number: int) -> bytes:
    encoded = io.BytesIO()
    Image.new("RGB", (32, 24), (number * 37 % 256, number * 11 % 256, 160)).save(encoded, "PNG")
    return encoded.getvalue()


def large() -> dict[str, pa.Table]:
    ids = np.arange(1_000_000)
    frames = pa.array([frame(number) for number in range(100)], pa.large_binary()).take(np.arange(50 * 4000) % 100)
    return {
        "million": pa.table({"id": ids, "bucket": ids % 1000}),
        "wide": pa.table({f"c{column:03}": [f"r{row}c{column}" for row in range(300)] for column in range(200)}),
        "photographs": blob_table("photo", [photograph()] * 4),
        "film": blob_table("video", [film()]),
        "clips": pa.table({"frames": pa.ListArray.from_arrays(np.arange(51) * 4000, frames)}),
        "books": pa.table({"id": range(80), "text": [f"Book {n}. " + "🐋 Call me. " * 50_000 for n in range(80)]}),
        MARKUP_NAME: pa.table({"id": [0]}),
    }


def figures() -> dict[str, pa.Table]:
    rows = np.arange(340)
    names = {"_type": "ClassLabel", "names": ["cat", "dog", "heron"]}
    features = {"info": {"features": {"label": names, "seen": {"_type": "Sequence", "feature": names}}}}
    shop = pa.table(
        {
            "price": np.linspace(1001.34, 1999.85, len(rows)).round(2),
            "latitude": np.linspace(37.7712, 37.7749, len(rows)),
            "year": 1990 + rows % 34,
            "rating": pa.array(1 + rows * rows % 7 % 5, mask=rows % 10 == 0),
            "label": rows * rows % 11 % 3,
            "seen": [list(range(row % 4)) for row in rows],
            "day": pa.array(19_700 + rows // 3, pa.int32()).cast(pa.date32()),
            "note": [b"plain text" if row % 2 else b"\x00\xff" for row in rows],
        },
        metadata={"huggingface": json.dumps(features)},
    )
    exact = pa.array(['{"id": 1234567890123456789}'], pa.json_())
    return {"shop": shop, "events": pa.table({"body": exact})}


def searched() -> dict[str, pa.Table]:
    texts = ["Running in the mountains of New York", "A new road to York", "one mountain", "the cafe", "a catalog"]
    count = 300
    vectors = pa.FixedSizeListArray.from_arrays(RANDOM.normal(size=8 * count).astype(np.float32), 8)
    fillers = {f"filler_{n}": ["wide enough to push the vector out of view"] * count for n in range(5)}
    nested = {
        "id": [0, 1],
        "about": [{"title": "red fox", "data": b"\x00\x01"}, {"title": "grey heron", "data": None}],
        "views": pa.array([[[1, 2]], []], pa.list_(pa.list_(pa.float32(), 2))),
    }
    return {
        "articles": pa.table({"id": range(count), "text": texts * (count // 5), **fillers, "vector": vectors}),
        "nested": pa.table(nested),
    }


def main(database: Path, chosen: str) -> None:
    for name, table in {"large": large, "figures": figures, "searched": searched}[chosen]().items():
        dataset = lance.write_dataset(table, database / f"{name}.lance", data_storage_version="2.2")
        if name == "articles":
            dataset.create_scalar_index("text", "INVERTED", with_position=True)
            dataset.create_index("vector", "IVF_FLAT", metric="cosine", num_partitions=1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
