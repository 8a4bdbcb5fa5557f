"""Random fields: any type at any nesting, with the metadata that steers Lance's choice of encoding."""

import itertools
from random import Random

import lance
import pyarrow as pa

RELEASE = tuple(int(part) for part in lance.__version__.split(".")[:2])
ENCODING = "lance-encoding:"

INTEGERS = [pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [pa.float16(), pa.float32(), pa.float64()]
TEXTS = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()]
UNITS = ("s", "ms", "us", "ns")
TEMPORALS = [
    *(pa.date32(), pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")),
    *(pa.timestamp(unit, zone) for unit in UNITS for zone in (None, "UTC", "Asia/Tokyo", "+05:30")),
    *(pa.duration(unit) for unit in UNITS),
]
DECIMALS = [*(pa.decimal128(*size) for size in ((5, 2), (38, 10), (18, 0), (5, -2), (2, 5))), pa.decimal256(60, 5)]
FIELD_NAMES = ["a", "b", "c", "item", "data", "two words", "é", "", "a`b.c"]

# Each key is set now and then, to one of its values.
SETTINGS = {
    "compression": (0.3, ["zstd", "zstd", "lz4", "lz4", "fsst", "none"]),
    "compression-level": (0.05, ["1", "9"]),
    "structural-encoding": (0.25, ["miniblock", "fullzip", "fullzip"]),
    "rle-threshold": (0.15, ["0.0", "1.0", "1.0"]),
    "bss": (0.2, ["on", "on", "off", "auto"]),
    "dict-divisor": (0.1, ["1", "2", "100000"]),
    "dict-size-ratio": (0.1, ["0.01", "0.99"]),
    "dict-values-compression": (0.15, ["zstd", "lz4", "none"]),
    "minichunk-size": (0.1, ["64", "512", "16384", "131072"]),
}


def bfloat16() -> pa.DataType:
    from lance.arrow import BFloat16Type  # the oldest releases lack it

    return BFloat16Type()


class Fields:
    """Draws fields for one file format. Some will be refused by the writer, which is the judge of that."""

    def __init__(self, rng: Random, version: str, prefix: str) -> None:
        self.rng, self.version = rng, version
        self.names = (f"{prefix}{number}" for number in itertools.count())
        self.tuned = version != "0.1" and rng.random() < 0.6

    def column(self) -> pa.Field:
        return self.field(next(self.names), self.rng.choice([0, 0, 0, 1, 1, 1, 2, 2, 3, 4]))

    def field(self, name: str, depth: int) -> pa.Field:
        rng = self.rng
        if depth == 0 and self.version != "0.1" and rng.random() < 0.12:
            return self.blob(name)
        metadata = self.settings()
        if depth > 0 and self.version != "0.1" and rng.random() < 0.12:
            metadata[rng.choice([ENCODING + "packed", "packed"])] = "true"
            draw = self.leaf if self.version == "2.2" and rng.random() < 0.6 else self.fixed_width
            kind = pa.struct([self.finish(f"p{i}", draw(), {}) for i in range(rng.randint(1, 4))])
        else:
            kind = self.nested(depth) if depth else self.leaf()
        return self.finish(name, kind, metadata)

    def finish(self, name: str, kind: pa.DataType, metadata: dict[str, str]) -> pa.Field:
        return pa.field(name, kind, pa.types.is_null(kind) or self.rng.random() < 0.85, metadata or None)

    def settings(self) -> dict[str, str]:
        return {
            ENCODING + key: self.rng.choice(values)
            for key, (chance, values) in SETTINGS.items()
            if self.tuned and self.rng.random() < chance
        }

    def blob(self, name: str) -> pa.Field:
        rng = self.rng
        if self.version != "2.2" or not hasattr(lance, "blob_field") or rng.random() < 0.1:
            kind = rng.choices([pa.large_binary, pa.binary, getattr(pa, "json_", pa.large_binary)], [18, 1, 1])[0]()
            return pa.field(name, kind, metadata={ENCODING + "blob": rng.choice(["true", "true", "true", "false", ""])})
        thresholds = {
            ENCODING + "blob-inline-size-threshold": rng.choice(["0", "20", "100", "65536"]),
            ENCODING + "blob-dedicated-size-threshold": rng.choice(["700", "4000000"]),
            ENCODING + "blob-pack-file-size-threshold": rng.choice(["3000", "1000000000"]),
        }
        return lance.blob_field(name).with_metadata(thresholds)

    def nested(self, depth: int) -> pa.DataType:
        rng = self.rng
        kinds = ["list", "list", "large_list", "struct", "struct"]
        kind = rng.choice(kinds + (["map", "fixed_structs"] if self.version == "2.2" else []))
        if kind == "map":
            key, value = rng.choice([("key", "value"), ("key", "value"), ("keys", "values"), ("value", "key")])
            key_type = rng.choice([pa.string(), pa.string(), self.fixed_width(), pa.struct({"x": pa.int8()})])
            return pa.map_(pa.field(key, key_type, nullable=False), self.field(value, depth - 1))
        if kind in ("list", "large_list"):
            item = self.field(rng.choice(["item", "item", "element"]), depth - 1)
            return pa.list_(item) if kind == "list" else pa.large_list(item)
        depths = [depth - 1] + [rng.randrange(depth) for _ in range(rng.randrange(3))]
        rng.shuffle(depths)
        names = rng.sample(FIELD_NAMES, len(depths))
        struct = pa.struct([self.field(name, below) for name, below in zip(names, depths, strict=True)])
        return struct if kind == "struct" else pa.list_(struct, rng.randint(1, 3))

    def fixed_width(self) -> pa.DataType:
        rng = self.rng
        binaries = [pa.binary(width) for width in (1, 3, 4, 16, 300)]
        families = [INTEGERS, INTEGERS, INTEGERS, FLOATS, FLOATS, TEMPORALS, DECIMALS, binaries, [pa.bool_()]]
        return rng.choice(rng.choice(families))

    def leaf(self) -> pa.DataType:
        rng = self.rng
        kind = rng.choices(["fixed", "text", "vector", "dictionary", "rare"], [36, 28, 15, 7, 14])[0]
        if kind == "fixed":
            return self.fixed_width()
        if kind == "text":
            return rng.choice([pa.string(), *TEXTS])
        if kind == "vector":
            element = rng.choice([*FLOATS, pa.float32(), pa.uint8(), self.fixed_width()])
            if rng.random() < 0.15:
                element = pa.list_(element, rng.randint(1, 3))
            return pa.list_(element, rng.choice([1, 2, 3, 8, 17, 64, 130]))
        if kind == "dictionary":
            entries = rng.choice([pa.string(), *TEXTS, self.fixed_width()])
            return pa.dictionary(rng.choice(INTEGERS), entries, ordered=rng.random() < 0.2)
        try:
            return self.rare()
        except (AttributeError, ImportError):  # an old pyarrow or pylance
            return pa.bool_()

    def rare(self) -> pa.DataType:
        makers = [
            pa.null,
            bfloat16,
            lambda: pa.list_(bfloat16(), self.rng.choice([2, 8, 140])),
            lambda: pa.fixed_shape_tensor(pa.float32(), [2, 3]),
            lambda: getattr(pa, self.rng.choice(["uuid", "string_view", "binary_view", "bool8"]))(),
            lambda: self.rng.choice([pa.struct([]), pa.list_(pa.null(), 2), pa.dictionary(pa.int8(), pa.null())]),
            lambda: pa.opaque(pa.struct({"a": pa.int8()}), "kind", "vendor"),
            lambda: pa.json_(self.rng.choice([pa.string(), pa.large_string()])),
            lambda: pa.json_(pa.string()),
        ]
        return self.rng.choice(makers)()
