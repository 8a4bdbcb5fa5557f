"""Random arrays for any field, in the shapes that make Lance pick each of its encodings."""

import json
from pathlib import Path
from random import Random
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

WORDS = ["the", "quick", "brown", "lance", "column", "https://example.com/", "żółć", "猫", "🐈", '"', "\\", "\n", "0"]
EXTERNAL_FOLDER = "external"
EXTERNAL_BYTES = 500

Mask = NDArray[np.bool_]


class Values:
    """Draws arrays. `room` is roughly how many bytes one leaf may take, which bounds lengths at any nesting."""

    def __init__(self, rng: Random, room: int) -> None:
        self.rng, self.room = rng, room
        self.numpy = np.random.default_rng(rng.getrandbits(64))
        self.null_structs = self.empty_blobs = True
        self.external_objects: list[str] = []

    def array(self, field: pa.Field, count: int, *, packed: bool = False) -> pa.Array:
        kind, metadata = field.type, field.metadata or {}
        can_be_null = field.nullable and not packed and (self.null_structs or not pa.types.is_struct(kind))
        nulls = self.nulls(count) if can_be_null else np.zeros(count, bool)
        extension = getattr(kind, "extension_name", "")
        if extension == "lance.blob.v2":
            return lance.blob_array(masked(self.blobs(count, self.external_objects), nulls))
        if extension == "arrow.json":
            documents = [json.dumps(self.document(3), ensure_ascii=False) for _ in range(min(count, 50) + 1)]
            picked = [documents[i] for i in self.picks(count, len(documents))]
            return pa.ExtensionArray.from_storage(kind, pa.array(masked(picked, nulls), kind.storage_type))
        if b"lance-encoding:blob" in metadata:
            return pa.array(masked(self.blobs(count, []), nulls), kind)
        if extension:
            return pa.ExtensionArray.from_storage(kind, self.plain(kind.storage_type, nulls, packed=packed))
        packs = b"packed" in metadata or b"lance-encoding:packed" in metadata
        return self.plain(kind, nulls, packed=packed or (packs and self.rng.random() < 0.8))

    def plain(self, kind: pa.DataType, nulls: Mask, *, packed: bool) -> pa.Array:
        count = len(nulls)
        validity = pa.py_buffer(np.packbits(~nulls, bitorder="little")) if nulls.any() else None
        if pa.types.is_null(kind):
            return pa.nulls(count)
        if pa.types.is_dictionary(kind):
            size = self.rng.choice([1, 3, 100])
            # Format 0.1 keeps one dictionary for a table, so every batch of a type gets the same entries.
            same = Random(str(kind))
            null_entries = np.arange(100) == same.choice([1, -1, -1, -1])
            entries = Values(same, 2000).plain(kind.value_type, null_entries, packed=True)
            indices = pa.array(self.picks(count, size), kind.index_type, nulls)
            return pa.DictionaryArray.from_arrays(indices, entries, ordered=kind.ordered)
        if pa.types.is_struct(kind):
            children = [self.array(child, count, packed=packed) for child in kind]
            return pa.Array.from_buffers(kind, count, [validity], children=children)
        if pa.types.is_fixed_size_list(kind):
            items = self.array(kind.value_field, count * kind.list_size, packed=packed or self.rng.random() < 0.7)
            return pa.Array.from_buffers(kind, count, [validity], children=[items])
        if pa.types.is_nested(kind):
            return self.lists(kind, nulls, validity)
        if "string" in str(kind) or str(kind) in ("binary", "large_binary", "binary_view"):
            return pa.array(masked(self.texts(count, binary="binary" in str(kind)), nulls), kind)
        return pa.Array.from_buffers(kind, count, [validity, pa.py_buffer(self.fixed_width(kind, count).tobytes())])

    def nulls(self, count: int) -> Mask:
        shape = self.rng.choices(["none", "some", "runs", "all"], [35, 42, 18, 5])[0]
        if shape == "runs":
            return np.asarray(self.runs(count, 2) == 0)
        chance = {"none": 0, "all": 1, "some": self.rng.choice([0.002, 0.1, 0.1, 0.5, 0.97])}[shape]
        return np.asarray(self.numpy.random(count) < chance)

    def runs(self, count: int, choices: int) -> NDArray[np.int64]:
        changes = self.numpy.random(count) < self.rng.choice([0.3, 0.05, 0.002])
        return np.asarray(self.numpy.integers(0, choices, count + 1)[np.cumsum(changes)])

    def picks(self, count: int, choices: int) -> NDArray[np.int64]:
        """Indices below `choices`: all different if they can be, a few, in runs, or one."""
        shape = self.rng.choices(["distinct", "few", "runs", "constant"], [50, 22, 20, 8])[0]
        if shape == "distinct":
            return np.arange(count) % choices
        if shape == "runs":
            return self.runs(count, choices)
        return self.numpy.integers(0, 1 if shape == "constant" else min(choices, self.rng.choice([2, 9, 300])), count)

    def lengths(self, count: int, typical: list[int], unit: int) -> NDArray[np.int64]:
        """Lengths that fit the room at `unit` bytes each: even or varied, often zero, or with one giant."""
        mean = min(self.rng.choice(typical), max(1, self.room // unit // max(count, 1)))
        shape = self.rng.choices(["varied", "even", "sparse", "giant", "zero"], [55, 15, 15, 12, 3])[0]
        lengths = np.full(count, mean) if shape == "even" else self.numpy.integers(0, 2 * mean + 1, count)
        if shape in ("sparse", "zero"):
            lengths[self.numpy.random(count) >= (0.03 if shape == "sparse" else 0)] = 0
        if shape == "giant" and count:
            lengths[self.rng.randrange(count)] = self.rng.randint(0, self.room // unit)
        return lengths

    def lists(self, kind: pa.DataType, nulls: Mask, validity: pa.Buffer | None) -> pa.Array:
        is_map = pa.types.is_map(kind)
        item = pa.field("entries", pa.struct([kind.key_field, kind.item_field]), False) if is_map else kind.value_field
        lengths = self.lengths(len(nulls), [1, 2, 5, 40, 1500], 200 if "fixed_size" in str(kind) else 16)
        if self.rng.random() < 0.85:  # otherwise a null list hides items, as Arrow allows
            lengths[nulls] = 0
        offsets = np.concatenate([[0], np.cumsum(lengths)]).astype("i8" if pa.types.is_large_list(kind) else "i4")
        items = self.array(item, int(offsets[-1]))
        return pa.Array.from_buffers(kind, len(nulls), [validity, pa.py_buffer(offsets)], children=[items])

    def texts(self, count: int, *, binary: bool) -> list[Any]:
        lengths = self.lengths(count, [3, 12, 40, 40, 300, 5000, 40000], 1)
        source: Any = " ".join(self.rng.choices(WORDS, k=2000))
        if binary:
            source = source.encode() if self.rng.random() < 0.5 else self.rng.randbytes(20000)
        starts = self.numpy.integers(0, len(source), count)
        source *= int(lengths.max(initial=0)) // len(source) + 2
        picks = self.picks(count, max(count, 1))
        spans = zip(
            starts[picks].tolist(), np.minimum(lengths[picks], lengths.sum() * 4 // repeats(picks)), strict=True
        )
        return [source[start : start + length] for start, length in spans]

    def fixed_width(self, kind: pa.DataType, count: int) -> NDArray[Any]:
        picks = self.picks(count, max(count, 1))
        if pa.types.is_boolean(kind):
            return np.packbits((self.numpy.random(count) < 0.5)[picks], bitorder="little")
        width = kind.bit_width // 8
        if pa.types.is_fixed_size_binary(kind):
            return self.numpy.integers(0, self.rng.choice([3, 256]), (count, width), np.uint8)[picks]
        if pa.types.is_floating(kind) and self.rng.random() < 0.8:
            numbers: NDArray[Any] = self.numpy.standard_normal(count) * self.rng.choice([1, 100])
            special = self.numpy.random(count) < self.rng.choice([0, 0.1])
            numbers[special] = self.numpy.choice([np.nan, np.inf, -np.inf, -0.0], special.sum())
            return np.round(numbers, self.rng.choice([0, 2, 15])).astype(f"f{width}")[picks]
        if pa.types.is_decimal(kind):
            low = self.integers(count, 64)[picks] % 10 ** min(kind.precision, 18) * self.rng.choice([1, -1])
            return np.stack([low] + [low >> 63] * (width // 8 - 1), 1)
        numbers = self.integers(count, kind.bit_width)[picks]
        if pa.types.is_time(kind):
            numbers %= 86400 * 1000 ** ["s", "ms", "us", "ns"].index(kind.unit)
        if pa.types.is_date64(kind):
            numbers = numbers % 100_000 * 86_400_000
        return numbers.astype(f"i{width}")

    def integers(self, count: int, most_bits: int) -> NDArray[np.int64]:
        """Numbers of every bit width, so that bit-packing meets each."""
        shape = self.rng.choice(["narrow", "narrow", "signed", "rising", "widening", "full"])
        bits = most_bits if shape == "full" else self.rng.randint(1, most_bits)
        if shape == "rising":
            return np.arange(count) * self.rng.choice([1, 1000]) + self.rng.getrandbits(bits - 1)
        noise = np.frombuffer(self.numpy.bytes(8 * count), np.uint64)
        if shape == "widening":
            return (noise >> np.linspace(63, 64 - bits, count).astype(np.uint64)).view(np.int64)
        if shape == "signed":
            return noise.view(np.int64) >> (64 - bits)
        return (noise >> np.uint64(64 - bits)).view(np.int64)

    def blobs(self, count: int, external_objects: list[str]) -> list[Any]:
        sizes = self.lengths(count, [5, 60, 300], 4) + (not self.empty_blobs)
        blobs: list[Any] = [self.rng.randbytes(size) for size in sizes.tolist()]
        for position in self.rng.sample(range(count), min(count // 2, 20) if external_objects else 0):
            uri, start = self.rng.choice(external_objects), self.rng.randrange(EXTERNAL_BYTES)
            ranged = lance.Blob.from_uri(uri, start, self.rng.randint(1, EXTERNAL_BYTES - start))
            blobs[position] = self.rng.choice([uri, ranged])
        return blobs

    def add_external_objects(self, folder: str) -> None:
        Path(EXTERNAL_FOLDER, "deep").mkdir(parents=True, exist_ok=True)
        for name in ("one.bin", "deep/two words.bin"):
            Path(EXTERNAL_FOLDER, name).write_bytes(Random(name).randbytes(EXTERNAL_BYTES))
            self.external_objects.append(f"{folder}/{name}")

    def document(self, depth: int) -> object:
        rng = self.rng
        kind = rng.randrange(7 if depth else 5)
        if kind == 5:
            return [self.document(depth - 1) for _ in range(rng.randrange(4))]
        if kind == 6:
            return {key: self.document(depth - 1) for key in rng.sample(WORDS, rng.randrange(4))}
        integer = rng.getrandbits(rng.randint(1, 63)) * rng.choice([1, -1])
        edge = rng.choice([0, 2**64 - 1, -(2**63), 1.0, 1e300, 5e-324, "", "\0\x1f"])
        return [rng.choice([None, True, False]), integer, rng.gauss(0, 1000), rng.choice(WORDS), edge][kind]


def masked(values: list[Any], nulls: Mask) -> list[Any]:
    return [None if null else value for value, null in zip(values, nulls.tolist(), strict=True)]


def repeats(picks: NDArray[np.int64]) -> NDArray[np.int64]:
    """How often each pick occurs."""
    return np.asarray(np.bincount(picks)[picks])
