"""Writes a picture of two megapixels in each format and mode, into the folder that it is given."""

import struct
import sys
import zlib
from pathlib import Path

from PIL import Image

WIDTH, HEIGHT = 1700, 1203
# Where each of Adam7's passes starts, and its steps.
PASSES = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def black_png(depth: int, interlaced: bool) -> bytes:
    """Pillow writes neither 16-bit colour nor interlacing."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    passes = PASSES if interlaced else [(0, 0, 1, 1)]
    size = sum(len(range(y, HEIGHT, dy)) * (1 + len(range(x, WIDTH, dx)) * 3 * depth // 8) for x, y, dx, dy in passes)
    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, depth, 2, 0, 0, interlaced)
    pixels = zlib.compress(bytes(size), 1)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def main(folder: Path) -> None:
    gray = Image.radial_gradient("L").resize((WIDTH, HEIGHT))
    rgb = Image.merge("RGB", (gray, gray.rotate(9), Image.linear_gradient("L").resize(gray.size)))
    rgba = Image.merge("RGBA", (*rgb.split(), gray))
    palette = gray.point(lambda value: value & 0xF0).convert("P")
    for progressive in (False, True):
        kind = "progressive" if progressive else "baseline"
        for subsampling in (0, 2):
            rgb.save(folder / f"{kind}-{subsampling}.jpg", progressive=progressive, subsampling=subsampling)
        gray.save(folder / f"{kind}-gray.jpg", progressive=progressive)
        rgb.convert("CMYK").save(folder / f"{kind}-cmyk.jpg", progressive=progressive)
    rgb.save(folder / "rgb.jpg", keep_rgb=True)
    rgb.save(folder / "scaled.jpg")
    rgba.save(folder / "scaled.png", compress_level=1)
    gray.save(folder / "gray.png", compress_level=1)
    gray.save(folder / "gray-transparent.png", compress_level=1, transparency=3)
    gray.convert("I;16").save(folder / "gray16.png", compress_level=1)
    palette.save(folder / "palette.png", compress_level=1)
    (folder / "rgb16.png").write_bytes(black_png(16, interlaced=False))
    (folder / "rgb16-interlaced.png").write_bytes(black_png(16, interlaced=True))
    (folder / "interlaced.png").write_bytes(black_png(8, interlaced=True))
    palette.save(folder / "interlaced.gif", interlace=True)
    palette.save(folder / "plain.gif", interlace=False)
    palette.save(folder / "palette.bmp")
    rgb.save(folder / "rgb.bmp")
    rgb.save(folder / "lossy.webp", method=0)
    rgba.save(folder / "alpha.webp", method=0)
    rgb.save(folder / "lossless.webp", lossless=True, method=0, quality=0)
    palette.save(folder / "palette.webp", lossless=True, method=0, quality=0)
    rgb.save(folder / "strips.tiff", compression="tiff_lzw")
    rgb.save(folder / "one-strip.tiff", compression="tiff_adobe_deflate", strip_size=1 << 30)
    gray.convert("I;16").save(folder / "gray16.tiff")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
