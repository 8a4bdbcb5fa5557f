"""Encodes pixels and samples as the media files that the test and demo tables hold."""

import io
import struct
import tempfile
import wave
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]
Samples = NDArray[np.float64]


def image_file(pixels: Pixels, image_format: str, **options: Any) -> bytes:
    out = io.BytesIO()
    Image.fromarray(pixels).save(out, image_format, **options)
    return out.getvalue()


def padded_png(pixels: Pixels, size: int) -> bytes:
    """A PNG of exactly `size` bytes, made up to it with a text chunk before IEND."""
    png = image_file(pixels, "PNG", optimize=True)
    framing = 12  # a chunk's length, type and checksum, and all of IEND
    text = b"Comment\0".ljust(size - len(png) - framing, b".")
    chunk = struct.pack(">I4s", len(text), b"tEXt") + text + struct.pack(">I", zlib.crc32(b"tEXt" + text))
    padded = png[:-framing] + chunk + png[-framing:]
    if len(padded) != size:
        raise ValueError(f"the picture alone takes {len(png)} of {size} bytes")
    return padded


def mp4_file(frames: Iterable[Pixels], width: int, height: int, rate: int = 24, quality: int = 28) -> bytes:
    """H.264 Main in 4:2:0, which every browser plays, with the index first and a key frame a second."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clip.mp4")  # moving the index first needs a real file
        with av.open(str(path), "w", options={"movflags": "+faststart"}) as container:
            options = {"crf": str(quality), "profile": "main", "g": str(rate), "threads": "1"}
            stream = container.add_stream("libx264", rate=rate, options=options)
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
            for pixels in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            container.mux(stream.encode())
        return path.read_bytes()


def wav_file(samples: Samples, rate: int) -> bytes:
    out = io.BytesIO()
    with wave.open(out, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes((samples * 32767).astype("<i2").tobytes())
    return out.getvalue()


def mp3_file(samples: Samples, rate: int) -> bytes:
    out = io.BytesIO()
    with av.open(out, "w", format="mp3") as container:
        stream = container.add_stream("libmp3lame", rate=rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = 48_000
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], format="fltp", layout="mono")
        frame.sample_rate = rate
        container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return out.getvalue()


def pdf_file(pages: list[str]) -> bytes:
    """An A4 document from one content stream a page. Font /F1 is Helvetica, and /F2 its bold."""
    fonts = " ".join(
        f"/F{number} << /Type /Font /Subtype /Type1 /BaseFont /{name} >>"
        for number, name in ((1, "Helvetica"), (2, "Helvetica-Bold"))
    )
    kids = " ".join(f"{3 + 2 * page} 0 R" for page in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    for content in pages:
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents {len(objects) + 2} 0 R"
            f" /Resources << /Font << {fonts} >> >> >>"
        )
        objects.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
    body, index = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{index}{trailer}".encode("ascii")
