"""Writes the pictures that this package's tests read, with Pillow.

As displayed, each is 96 by 64, in four quarters: red and green above, blue and black below.
In those named `alpha`, the last quarter is transparent.
"""

from pathlib import Path

from PIL import Image, ImageOps

HERE = Path(__file__).parent
ORIENTATION = 274
# What undoes each EXIF orientation, giving the pixels to store.
UNDO = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def quarters() -> Image.Image:
    picture = Image.new("RGBA", (96, 64))
    picture.paste((255, 0, 0, 255), (0, 0, 48, 32))
    picture.paste((0, 255, 0, 255), (48, 0, 96, 32))
    picture.paste((0, 0, 255, 255), (0, 32, 48, 64))
    return picture


def save_turned(picture: Image.Image, name: str, orientation: int, **options: object) -> None:
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    picture.transpose(UNDO[orientation]).save(HERE / name, None, exif=exif, **options)
    with Image.open(HERE / name) as written:
        upright = ImageOps.exif_transpose(written).convert("RGB")
    assert upright.size == picture.size and upright.tobytes()[0] > 240, name


def main() -> None:
    alpha = quarters()
    opaque = alpha.convert("RGB")
    for extension in ("jpg", "png", "gif", "webp"):
        opaque.save(HERE / f"plain.{extension}")
    opaque.convert("P").save(HERE / "plain.bmp")
    opaque.save(HERE / "plain.tiff", compression="tiff_lzw")
    opaque.save(HERE / "progressive.jpg", progressive=True)
    opaque.convert("CMYK").save(HERE / "cmyk.jpg")
    opaque.save(HERE / "lossless.webp", lossless=True)
    for extension in ("png", "gif", "webp"):
        alpha.save(HERE / f"alpha.{extension}")
        opaque.save(HERE / f"animated.{extension}", save_all=True, append_images=[ImageOps.invert(opaque)])
    alpha.save(HERE / "animated-alpha.webp", save_all=True, append_images=[ImageOps.mirror(alpha)])
    for orientation in UNDO:
        save_turned(opaque, f"turned-{orientation}.jpg", orientation)
    save_turned(opaque, "turned-6.png", 6)
    save_turned(opaque, "turned-6.webp", 6)
    save_turned(opaque, "turned-8.tiff", 8, compression="tiff_lzw")


if __name__ == "__main__":
    main()
