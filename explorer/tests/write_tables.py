"""Writes the tables that are too large, or too oddly named, to commit: write_tables.py DATABASE."""

import io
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


def main(database: Path) -> None:
    ids = np.arange(1_000_000)
    tables = {
        "million": pa.table({"id": ids, "bucket": ids % 1000}),
        "wide": pa.table({f"c{column:03}": [f"r{row}c{column}" for row in range(300)] for column in range(200)}),
        "photographs": blob_table("photo", [photograph()] * 4),
        "film": blob_table("video", [film()]),
        MARKUP_NAME: pa.table({"id": [0]}),
    }
    for name, table in tables.items():
        lance.write_dataset(table, database / f"{name}.lance", data_storage_version="2.2")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
