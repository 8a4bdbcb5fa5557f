"""Writes testdata/demo, the database that a newcomer sees first: demo.py [TABLE...]"""

from datetime import UTC, datetime, timedelta
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from database import LEGACY_BLOB, Writer, vectors, write_database
from media import Pixels, Samples, image_file, mp3_file, mp4_file, pdf_file, wav_file
from numpy.typing import NDArray
from PIL import Image
from scenes import PALETTES, SCENES, Canvas, paint

SAMPLE_RATE = 22_050


def embed(pixels: Pixels) -> NDArray[np.float32]:
    """64 numbers of unit length: the colours of a 4x4 grid, then how strong 8 edge directions are in each half."""
    image = Image.fromarray(pixels)
    colours = (np.asarray(image.resize((4, 4), Image.Resampling.BOX).convert("YCbCr")) / 255 - 0.5) * [1, 2, 2]
    down, across = np.gradient(np.asarray(image.convert("L").resize((64, 64)), np.float32) / 255)
    direction = np.rint(np.arctan2(down, across) / np.pi * 8).astype(int) % 8 + 8 * (np.arange(64)[:, None] // 32)
    edges = np.bincount(direction.ravel(), np.hypot(down, across).ravel(), 16)
    vector = np.concatenate([colours.ravel(), 3 * edges / np.linalg.norm(edges)])
    return np.asarray(vector / np.linalg.norm(vector), np.float32)


def embeddings(pictures: list[Pixels]) -> pa.Array:
    return vectors(np.stack([embed(pixels) for pixels in pictures]), 64, pa.float32())


def with_blobs(rows: list[dict[str, Any]], field: pa.Field) -> pa.Table:
    """A table of the rows, numbered, in which the field's bytes make a Blob v2 column."""
    table = pa.Table.from_pylist([{"id": number, **row} for number, row in enumerate(rows)])
    blobs = lance.blob_array(table[field.name].to_pylist())
    return table.set_column(table.column_names.index(field.name), field, blobs)


def subject(number: int) -> tuple[str, str]:
    """A scene and a palette. Neighbours differ in both, and every pair comes up."""
    scenes, palettes = list(SCENES), list(PALETTES)
    return scenes[number % len(scenes)], palettes[(number * 3 + number // 40) % len(palettes)]


def write_pictures(uri: str) -> None:
    rng = np.random.default_rng(1)
    shapes = {"landscape": (384, 288), "square": (320, 320), "portrait": (264, 352)}
    rows, pictures = [], []
    for number in range(300):
        scene, palette = subject(number)
        shape = str(rng.choice(list(shapes), p=[0.7, 0.2, 0.1]))
        pixels, caption = paint(scene, palette, number, shapes[shape])
        brightness = round(float(pixels.mean()) / 255, 3)
        pictures.append(pixels)
        rows.append(
            {
                "image": image_file(pixels, "JPEG", quality=80, optimize=True),
                "caption": caption,
                "label": scene,
                "palette": palette,
                "width": pixels.shape[1],
                "height": pixels.shape[0],
                "brightness": brightness,
                "tags": [shape, "dark" if brightness < 0.4 else "bright"],
                "created": datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=1733 * number),
            }
        )
    table = with_blobs(rows, lance.blob_field("image")).append_column("vector", embeddings(pictures))
    lance.write_dataset(table.slice(0, 200), uri, enable_stable_row_ids=True).tags.create("first-batch", 1)
    lance.write_dataset(table.slice(200), uri, mode="append")
    index_pictures(lance.dataset(uri))


def index_pictures(dataset: lance.LanceDataset) -> None:
    dataset.create_scalar_index("created", "BTREE")
    dataset.create_scalar_index("label", "BITMAP")
    dataset.create_scalar_index("tags", "LABEL_LIST")
    dataset.create_scalar_index("caption", "INVERTED", with_position=True)
    dataset.create_index("vector", "IVF_SQ", num_partitions=4)


def write_videos(uri: str) -> None:
    clips = [
        ("Flight over the ridges", "mountains", "sunset", 4),
        ("A day on a gas giant", "planet", "desert gold", 2),
        ("Regatta", "sea", "turquoise", 7),
        ("Breathing fractal", "fractal", "midnight blue", 3),
        ("Balloons at dawn", "balloons", "pastel pink", 4),
        ("River lights", "city", "crimson", 3),
    ]
    size, seconds, rate = (480, 270), 5, 24
    rows, posters = [], []
    for title, scene, palette, seed in clips:
        poster, caption = paint(scene, palette, seed, size)
        frames = (paint(scene, palette, seed, size, i / (seconds * rate))[0] for i in range(seconds * rate))
        posters.append(poster)
        rows.append(
            {
                "video": mp4_file(frames, *size, rate, quality=25),
                "title": title,
                "caption": caption,
                "label": scene,
                "seconds": float(seconds),
                "poster": image_file(poster, "JPEG", quality=80),
            }
        )
    # Lowered thresholds put these short clips where long ones would go: in shared side files and in their own.
    field = lance.blob_field("video", inline_size_threshold=16 << 10, dedicated_size_threshold=160 << 10)
    lance.write_dataset(with_blobs(rows, field).append_column("vector", embeddings(posters)), uri)
    index_videos(lance.dataset(uri))


def index_videos(dataset: lance.LanceDataset) -> None:
    dataset.create_scalar_index("title", "INVERTED", with_position=True)
    dataset.create_scalar_index("caption", "INVERTED", with_position=True)


def melody(seed: int, scale: list[int], overtones: list[tuple[float, float]], decay: float) -> Samples:
    """Four seconds of a random walk on a scale, in notes made of (frequency ratio, loudness) overtones."""
    time = np.arange(4 * SAMPLE_RATE) / SAMPLE_RATE
    steps = np.cumsum(np.random.default_rng(seed).choice([-1, 1, 1, 2], 11)) % len(scale)
    samples = np.zeros_like(time)
    for beat, step in enumerate([*steps, 0]):
        since = np.maximum(time - beat / 4, 0)
        phase = 2 * np.pi * 262 * 2 ** (scale[step] / 12) * since
        for ratio, loudness in overtones:
            samples += (
                loudness * np.sin(phase * ratio) * np.exp(-since * decay * ratio**0.5) * np.minimum(since * 200, 1)
            )
    return np.asarray(0.7 * samples / np.abs(samples).max() * np.minimum((4 - time) * 4, 1))


def spectrogram(samples: Samples, palette: str) -> bytes:
    windows = np.lib.stride_tricks.sliding_window_view(samples, 1024)[::272] * np.hanning(1024)
    loudness = np.log1p(np.abs(np.fft.rfft(windows))[:, :160]).T[::-1]
    colours = Canvas(0, palette, 1, 1).tone(loudness / loudness.max())
    return image_file(colours.astype(np.uint8), "JPEG", quality=85)


def write_sounds(uri: str) -> None:
    instruments: dict[str, tuple[list[tuple[float, float]], float]] = {
        "bells": ([(1, 1), (2.76, 0.5), (5.4, 0.25)], 2),
        "harp": ([(1, 1), (2, 0.5), (3, 0.3), (4, 0.15), (5, 0.1)], 3),
        "marimba": ([(1, 1), (4, 0.4), (10, 0.1)], 7),
    }
    scales = {"major": [0, 2, 4, 7, 9, 12, 14], "minor": [0, 3, 5, 7, 10, 12, 15]}
    rows: list[dict[str, Any]] = []
    for instrument, (overtones, decay) in instruments.items():
        for mood, scale in scales.items():
            samples = melody(len(rows), scale, overtones, decay)
            encode = mp3_file if rows else wav_file
            rows.append(
                {
                    "audio": encode(samples, SAMPLE_RATE),
                    "title": f"A {mood} pentatonic tune on the {instrument}",
                    "instrument": instrument,
                    "seconds": len(samples) / SAMPLE_RATE,
                    "spectrogram": spectrogram(samples, list(PALETTES)[len(rows)]),
                }
            )
    lance.write_dataset(with_blobs(rows, lance.blob_field("audio")), uri)


def write_documents(uri: str) -> None:
    page, shapes = ["BT /F2 26 Tf 60 770 Td (The palettes of the demo pictures) Tj ET"], []
    for row, (name, colours) in enumerate(PALETTES.items()):
        page.append(f"0 g BT /F1 13 Tf 60 {705 - row * 82} Td ({name}) Tj ET")
        for column, colour in enumerate(colours.split()):
            channels = " ".join(f"{channel / 255:.3f}" for channel in bytes.fromhex(colour[1:]))
            page.append(f"{channels} rg {165 + column * 74} {675 - row * 82} 74 68 re f")
            shapes.append(f'<circle cx="{25 + row * 50}" cy="{25 + column * 50}" r="22" fill="{colour}"/>')
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="400" height="250">{"".join(shapes)}</svg>'
    text = "".join(f"{name}: {colours}\n" for name, colours in PALETTES.items())
    rows = [
        {"file": pdf_file(["\n".join(page)]), "name": "palettes.pdf", "title": "The palettes, to print"},
        {"file": svg.encode(), "name": "palettes.svg", "title": "The palettes, as a drawing"},
        {"file": text.encode(), "name": "palettes.txt", "title": "The palettes, as text"},
    ]
    lance.write_dataset(with_blobs(rows, lance.blob_field("file")), uri)


def write_sprites(uri: str) -> None:
    rng = np.random.default_rng(2)
    palettes = [subject(number)[1] for number in range(48)]
    sprites = []
    for palette in palettes:
        half = rng.choice([0, 0.5, 0.75, 1], (8, 4), p=[0.42, 0.3, 0.22, 0.06])
        levels = np.pad(np.hstack([half, half[:, ::-1]]), 2).repeat(12, 0).repeat(12, 1)
        sprites.append(image_file(Canvas(0, palette, 1, 1).tone(levels).astype(np.uint8), "PNG", optimize=True))
    field = pa.field("image", pa.large_binary(), metadata=LEGACY_BLOB)
    schema = pa.schema([("id", pa.int64()), field, ("palette", pa.string())])
    lance.write_dataset(pa.table([range(48), sprites, palettes], schema=schema), uri, data_storage_version="2.1")


def write_downloads(uri: str) -> None:
    """A table of URLs, to which a batch UDF then adds what it would have fetched."""
    urls = [f"https://example.com/{subject(number)[0]}/{number}.webp" for number in range(40)]
    dataset = lance.write_dataset(pa.table({"id": range(40), "url": urls}), uri, max_rows_per_file=20)
    fields = [lance.blob_field("image_bytes"), pa.field("error", pa.string())]
    failures = {3: "HTTP 404 Not Found", 11: "timed out after 30 s", 18: "HTTP 403 Forbidden", 29: "HTTP 404 Not Found"}

    def fetch(number: int) -> bytes:
        return image_file(paint(*subject(number), 1000 + number, (320, 240))[0], "WEBP", quality=75)

    def download(batch: pa.RecordBatch) -> pa.RecordBatch:
        numbers = batch["id"].to_pylist()
        images = lance.blob_array([None if number in failures else fetch(number) for number in numbers])
        errors = pa.array([failures.get(number) for number in numbers], pa.string())
        return pa.record_batch({"download": pa.StructArray.from_arrays([images, errors], fields=fields)})

    udf = lance.batch_udf(output_schema=pa.schema({"download": pa.struct(fields)}))(download)
    dataset.add_columns(udf, read_columns=["id"])


WRITERS: dict[str, Writer] = {
    "pictures": write_pictures,
    "videos": write_videos,
    "sounds": write_sounds,
    "documents": write_documents,
    "legacy_sprites": write_sprites,
    "downloads": write_downloads,
}

if __name__ == "__main__":
    write_database("demo", WRITERS)
