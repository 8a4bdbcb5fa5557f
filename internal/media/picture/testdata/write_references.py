"""Writes variants of JPEG, TIFF and colour profiles into the folder that it is given.

Beside each NAME is NAME.want, a PNG of the picture in sRGB as Pillow (libjpeg, libtiff and LittleCMS) reads it.
"""

import io
import itertools
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageCms, ImageFile, ImageFilter

WIDTH, HEIGHT = 403, 301
P3 = [(0.5151, 0.2412, -0.0011), (0.292, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)]
PROPHOTO = [(0.7977, 0.288, 0.0), (0.1352, 0.7119, 0.0), (0.0313, 0.0001, 0.8249)]
WHITE = (0.9642, 1.0, 0.8249)
ImageFile.LOAD_TRUNCATED_IMAGES = True


def fixed(*values: float) -> bytes:
    return struct.pack(f">{len(values)}i", *(round(value * 65536) for value in values))


def profile(space: bytes, tags: dict[bytes, bytes], *, kind: bytes = b"mntr", connection: bytes = b"XYZ ") -> bytes:
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(*WHITE), **tags}
    start, index, body = 132 + 12 * len(tags), b"", b""
    for name, value in tags.items():
        index += name + struct.pack(">II", start + len(body), len(value))
        body += value + bytes(-len(value) % 4)
    head = struct.pack(">I4xI", start + len(body), 0x02100000) + kind + space + connection + bytes(12) + b"acsp"
    return head + bytes(28) + fixed(*WHITE) + bytes(48) + struct.pack(">I", len(tags)) + index + body


def gamma(exponent: float) -> bytes:
    return b"curv\0\0\0\0" + struct.pack(">IH2x", 1, round(exponent * 256))


def matrix_profile(primaries: list[tuple[float, float, float]], curve: bytes) -> bytes:
    tags: dict[bytes, bytes] = {}
    for channel, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
        tags |= {channel + b"XYZ": b"XYZ \0\0\0\0" + fixed(*primary), channel + b"TRC": curve}
    return profile(b"RGB ", tags)


def press_profile(sample_bytes: int) -> bytes:
    """An imaginary press, as a table from CMYK to CIELAB."""
    points = np.array(list(itertools.product(np.linspace(0, 1, 5), repeat=4)))
    c, m, y, k = points.T
    light = 100 * (1 - 0.4 * c) * (1 - 0.45 * m) * (1 - 0.1 * y) * (1 - k)
    lab = np.stack([light * 2.55, 128 + (50 * m - 30 * c) * (1 - k), 128 + (60 * y - 35 * c) * (1 - k)], axis=1)
    opening = bytes([0, 0, 0, 0, 4, 3, 5, 0]) + fixed(1, 0, 0, 0, 1, 0, 0, 0, 1)
    if sample_bytes == 1:
        table = b"mft1" + opening + bytes(range(256)) * 4 + lab.round().astype("u1").tobytes() + bytes(range(256)) * 3
    else:
        grid = (lab * 256).round().astype(">u2").tobytes()
        table = b"mft2" + opening + b"\0\3\0\2" + b"\0\0\xa0\0\xff\xff" * 4 + grid + b"\0\0\xff\xff" * 3
    return profile(b"CMYK", {b"A2B0": table}, kind=b"prtr", connection=b"Lab ")


def staged_profile() -> bytes:
    """Display P3 as the stages of a table, as some cameras write it."""
    corners = np.array(list(itertools.product((0, 65535), repeat=3))).astype(">u2").tobytes()
    matrix = fixed(*(np.array(P3).T.flatten() / 2), 0, 0, 0)
    parts = [gamma(1) * 3, matrix, gamma(1.1) * 3, bytes([2, 2, 2] + [0] * 13 + [2, 0, 0, 0]) + corners, gamma(2) * 3]
    offsets = itertools.accumulate([32] + [len(part) for part in parts[:-1]])
    return profile(b"RGB ", {b"A2B0": b"mAB \0\0\0\0\3\3\0\0" + struct.pack(">5I", *offsets) + b"".join(parts)})


def tiled_tiff(samples: npt.NDArray[np.generic], *, planar: bool) -> bytes:
    """Pillow writes no tiles and no planes. This is big-endian, deflated and predicted."""
    side, count = 64, samples.shape[2]
    padded = np.pad(samples, ((0, -HEIGHT % side), (0, -WIDTH % side), (0, 0)))
    planes = np.split(padded, count, axis=2) if planar else [padded]
    tiles = []
    for plane, y, x in itertools.product(planes, range(0, HEIGHT, side), range(0, WIDTH, side)):
        differences = np.diff(plane[y : y + side, x : x + side], axis=1, prepend=0)
        tiles.append(zlib.compress(differences.astype(samples.dtype.newbyteorder(">")).tobytes(), 1))
    lengths = [len(tile) for tile in tiles]
    values = {256: WIDTH, 257: HEIGHT, 258: 8 * samples.itemsize, 259: 8, 262: 2, 277: count, 284: 1 + planar}
    values |= {317: 2, 322: side, 323: side}
    lists_at = 8 + 2 + 12 * (len(values) + 2) + 4
    entries = b"".join(struct.pack(">HHIH2x", tag, 3, 1, value) for tag, value in values.items())
    entries += struct.pack(">HHIIHHII", 324, 4, len(tiles), lists_at, 325, 4, len(tiles), lists_at + 4 * len(tiles))
    offsets = itertools.accumulate([lists_at + 8 * len(tiles), *lengths[:-1]])
    lists = struct.pack(f">{2 * len(tiles)}I", *offsets, *lengths)
    return b"MM\0*\0\0\0\x08" + struct.pack(">H", len(values) + 2) + entries + bytes(4) + lists + b"".join(tiles)


def in_srgb(data: bytes) -> Image.Image:
    picture = Image.open(io.BytesIO(data))
    if embedded := picture.info.get("icc_profile"):
        converted = ImageCms.profileToProfile(
            picture, io.BytesIO(embedded), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
        assert converted
        return converted
    return picture.convert("RGBA")


def main(folder: Path) -> None:
    def write(name: str, data: bytes, want: Image.Image | None = None) -> None:
        (folder / name).write_bytes(data)
        (want or in_srgb(data)).save(folder / f"{name}.want", "PNG", compress_level=0, icc_profile=None)

    def save(name: str, picture: Image.Image, want: Image.Image | None = None, **options: object) -> bytes:
        data = io.BytesIO()
        picture.save(data, Image.registered_extensions()[Path(name).suffix], **options)
        write(name, data.getvalue(), want)
        return data.getvalue()

    random = np.random.default_rng(1)
    colours = Image.fromarray(random.integers(40, 215, (5, 6, 3), dtype="u1")).resize((WIDTH, HEIGHT))
    rgb = Image.fromarray(np.asarray(colours) + random.integers(0, 24, (HEIGHT, WIDTH, 1), dtype="u1"))
    grey, cmyk = rgb.convert("L"), Image.merge("CMYK", (*rgb.split(), rgb.convert("L").point(lambda v: v // 3)))

    for progressive in (False, True):
        kind = "progressive" if progressive else "baseline"
        for subsampling in (0, 1, 2):
            whole = save(f"{kind}-{subsampling}.jpg", rgb, progressive=progressive, subsampling=subsampling)
        write(f"{kind}-no-end.jpg", whole[:-2], in_srgb(whole))
        write(f"{kind}-short.jpg", whole[:-20], in_srgb(whole))
        save(f"{kind}-finest.jpg", rgb, progressive=progressive, quality=100, optimize=True, subsampling=0)
        save(f"{kind}-restarts.jpg", rgb, progressive=progressive, restart_marker_blocks=5)
        save(f"{kind}-grey.jpg", grey, progressive=progressive)
        save(f"{kind}-cmyk.jpg", cmyk, progressive=progressive)
    save("unconverted.jpg", rgb, keep_rgb=True)
    write("half.jpg", (folder / "baseline-0.jpg").read_bytes()[:15000])

    page = grey.filter(ImageFilter.BoxBlur(3)).point(lambda v: 255 * (v > 128)).convert("1")
    for compression in ("group3", "group4", "packbits"):
        save(f"{compression}.tiff", page, compression=compression)
        save(f"{compression}-white-is-zero.tiff", page, compression=compression, tiffinfo={262: 0})
    save("jpeg.tiff", rgb, compression="jpeg")
    save("jpeg-ycbcr.tiff", rgb.convert("YCbCr"), compression="jpeg")
    save("cmyk.tiff", cmyk, compression="tiff_lzw", tiffinfo={317: 2})
    save("big.tiff", rgb, big_tiff=True)
    save("zstd.tiff", rgb, compression="zstd")
    save("palette.tiff", rgb.quantize(16))
    save("grey-alpha.tiff", Image.merge("LA", (grey, grey.rotate(180))))
    lab = ImageCms.profileToProfile(
        rgb, ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), outputMode="LAB"
    )
    assert lab
    save("lab.tiff", lab, rgb, icc_profile=None)
    levels = np.asarray(grey).astype("f4")
    levels[0, :2] = 0, 255
    want = Image.fromarray(levels.astype("u1"))
    save("fractions.tiff", Image.fromarray(levels / 255), want)
    save("heights.tiff", Image.fromarray(levels * 30 - 400), want, compression="tiff_lzw", tiffinfo={317: 3})
    save("signed.tiff", Image.fromarray(levels.astype("i4") * 9 - 1000), want)
    save("deep.tiff", Image.fromarray(levels.astype("u2") * 257), want, compression="tiff_lzw", tiffinfo={317: 2})
    for planar in (False, True):
        write(f"tiles-{planar}.tiff", tiled_tiff(np.asarray(rgb), planar=planar))
    write("tiles-deep.tiff", tiled_tiff(np.asarray(rgb).astype("u2") * 257, planar=False), rgb)

    parametric = b"para\0\0\0\0\0\3\0\0" + fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
    sampled = b"curv\0\0\0\0\0\0\x40\0" + (np.linspace(0, 1, 1 << 14) ** 1.5 * 65535).astype(">u2").tobytes()
    for extension in ("jpg", "png", "tiff", "webp"):
        save(f"p3.{extension}", rgb, icc_profile=matrix_profile(P3, parametric), lossless=True, method=0, subsampling=0)
    save("prophoto.png", rgb, icc_profile=matrix_profile(PROPHOTO, gamma(1.8)))
    save("long-profile.jpg", rgb, icc_profile=matrix_profile(P3, sampled), subsampling=0)
    save("staged.png", rgb, icc_profile=staged_profile())
    save("linear-grey.png", grey, icc_profile=profile(b"GRAY", {b"kTRC": gamma(1)}))
    save("press.jpg", cmyk, icc_profile=press_profile(2))
    save("press.tiff", cmyk, icc_profile=press_profile(1))
    save("damaged-profile.png", rgb, rgb, icc_profile=matrix_profile(P3, parametric)[:150])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
