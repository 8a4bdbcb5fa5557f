"""The columns of a case, and the index of each. They follow from the seed, whichever release asks."""

import struct
from dataclasses import dataclass, field
from decimal import Decimal
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa

FLOATS = [float("nan"), float("inf"), float("-inf"), 0.0, -0.0, 0.1, 1.0, -1.0, 2.5, 65504.0, 6e-8]
NEGATIVE_NAN = struct.unpack("<d", struct.pack("<Q", 0xFFF8 << 48))[0]
STRINGS = ["", " ", "a", "A", "ab", "a%b", "it's", "é", "É", "straße", "猫", "東京タワー", "😀", "z" * 70, "\U0010ffff"]
SCALAR_TYPES = [
    *(pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(pa.float16(), pa.float32(), pa.float32(), pa.float64(), pa.float64(), pa.bool_()),
    *(pa.string(), pa.string(), pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), pa.binary(4)),
    *(pa.date32(), pa.date64(), pa.time32("s"), pa.time64("us"), pa.duration("ms")),
    *(pa.timestamp("s"), pa.timestamp("ns"), pa.timestamp("us", "UTC"), pa.timestamp("ms", "Asia/Tokyo")),
    *(pa.decimal128(5, 2), pa.decimal128(38, 10)),
]
SCALAR_KINDS = ["BTREE", "BITMAP", "ZONEMAP", "LABEL_LIST", "NGRAM"]
VECTOR_KINDS = ["IVF_PQ", "IVF_FLAT", "IVF_SQ", "IVF_RQ", "IVF_HNSW_SQ", "IVF_HNSW_PQ", "IVF_HNSW_FLAT"]
LANGUAGES = ["French", "German", "Spanish", "Russian", "Dutch", "Italian", "Portuguese", "Swedish", "Turkish"]
WORDS = """
the a of and is not to mountain mountains Mountain run runs running ran dog dogs DOGS beach beaches new york city cities
generous generously connect connected connection happy happiness sky skies dying news 42 3.14 v2 don't dog's snake_case
e-mail getUserName café cafe Café naïve Straße İstanbul ﬁsh œuvre chevaux cheval les der Häuser haus canciones
книга книги ΟΔΟΣ οδός supercalifragilisticexpialidocious_and_then_some pneumonoultramicroscopicsilicovolcanoconiosis
""".split()  # noqa: SIM905


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def zipf(rng: Random, values: list[Any], count: int) -> list[Any]:
    return rng.choices(values, [1 / (2 + i) for i in range(len(values))], k=count)


def some_value(rng: Random, kind: pa.DataType) -> Any:
    """A value of a scalar type, and often an extreme one. Times are counts of their unit."""
    extreme = rng.random() < 0.25
    if pa.types.is_boolean(kind):
        return rng.random() < 0.5
    if pa.types.is_integer(kind):
        limits = np.iinfo(kind.to_pandas_dtype())
        edges = [limits.min, limits.min + 1, limits.max - 1, limits.max, 0, limits.max // 2 + 1]
        return rng.choice(edges) if extreme else rng.randint(max(limits.min, -5000), min(limits.max, 5000))
    if pa.types.is_floating(kind):
        drawn = rng.choice([*FLOATS, NEGATIVE_NAN]) if extreme else rng.uniform(-100, 100)
        return float(kind.to_pandas_dtype()(drawn))
    if pa.types.is_decimal(kind):
        most = 10**kind.precision - 1
        return Decimal(f"{rng.choice([most, -most, 0]) if extreme else rng.randint(-9999, 9999)}e-{kind.scale}")
    if pa.types.is_fixed_size_binary(kind):
        return bytes(rng.choices(b"\x00\x01\x7f\x80\xff", k=kind.byte_width))
    if kind in (pa.binary(), pa.large_binary()):
        return bytes(rng.choices(b"\x00a\x7f\x80\xff", k=rng.randint(0, 5)))
    if kind in (pa.string(), pa.large_string()):
        return rng.choice(STRINGS) if extreme else " ".join(rng.choices(WORDS, k=rng.randint(1, 2)))
    if pa.types.is_time(kind):
        return rng.randrange(86400) * (1 if kind.unit == "s" else 999_999)
    if pa.types.is_date(kind):
        return rng.randint(-20_000, 30_000) * (86_400_000 if kind == pa.date64() else 1)
    return rng.choice([0, -1, 1]) if extreme else rng.randint(-(10**9), 10**9)


def literal(value: Any, kind: pa.DataType) -> str:
    """The value in SQL."""
    if isinstance(value, float) and not np.isfinite(value):
        return f"CAST('{value}' AS DOUBLE)"
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if isinstance(value, str):
        return quoted(value)
    if pa.types.is_timestamp(kind):
        return quoted(f"{np.datetime64(value, kind.unit)}{'Z' if kind.tz else ''}")
    if pa.types.is_temporal(kind) and not pa.types.is_duration(kind):
        return quoted(pa.scalar(value, kind).as_py().isoformat())
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


@dataclass
class Column:
    name: str
    type: pa.DataType
    # The kind of its index, and that index's options.
    kind: str
    options: dict[str, Any] = field(default_factory=dict)
    nulls: float = 0
    # What its cells are drawn from: values, words, or the centres of clusters.
    pool: list[Any] = field(default_factory=list)
    # Whether a write's values ascend, which is what a zone map needs.
    ascending: bool = False

    @property
    def is_list(self) -> bool:
        return bool(pa.types.is_list(self.type) or pa.types.is_large_list(self.type))

    def literals(self) -> list[str]:
        """Values that the column holds, and others of its type."""
        kind, rng = self.type.value_type if self.is_list else self.type, Random(self.name)
        values = self.pool[:8] + rng.choices(self.pool, k=12) + [some_value(rng, kind) for _ in range(12)]
        return list(dict.fromkeys(literal(value, kind) for value in values))

    def sentence(self, rng: Random) -> str:
        words = zipf(rng, self.pool, rng.choice([0, 1, 2, 3, 5, 8, 13, 40]))
        return "".join(word + rng.choice([" ", " ", " ", " ", ", ", ". ", "\n"]) for word in words).rstrip()

    def vectors(self, rng: Random, count: int) -> Any:
        random = np.random.default_rng(rng.getrandbits(64))
        centres = np.array(rng.choices(self.pool, k=count)).reshape(count, self.type.list_size)
        drawn = centres + 0.6 * random.standard_normal(centres.shape)
        if self.type.value_type == pa.uint8():
            return (128 + 20 * drawn).clip(0, 255).astype(np.uint8) & 0xF0
        return drawn.round(2).astype(self.type.value_type.to_pandas_dtype())

    def array(self, rng: Random, count: int) -> pa.Array:
        nulls = [rng.random() < self.nulls for _ in range(count)]
        if self.kind in VECTOR_KINDS:
            mask = pa.array(nulls) if any(nulls) else None
            return pa.FixedSizeListArray.from_arrays(self.vectors(rng, count).ravel(), type=self.type, mask=mask)
        cells: list[Any]
        if self.kind == "INVERTED" and self.is_list:
            cells = [[self.sentence(rng) for _ in range(rng.randrange(3))] for _ in range(count)]
        elif self.kind == "INVERTED":
            cells = [self.sentence(rng) for _ in range(count)]
        elif self.is_list:
            cells = [zipf(rng, self.pool + [None] * bool(self.nulls), rng.randrange(4)) for _ in range(count)]
        else:
            cells = zipf(rng, self.pool, count)
            if self.ascending:
                cells.sort(key=lambda cell: (cell != cell, cell))
        if self.type == pa.float16():
            return pa.array(np.array(cells, np.float16), mask=np.array(nulls, bool))
        return pa.array([None if null else cell for cell, null in zip(cells, nulls, strict=True)], self.type)


def scalar_column(rng: Random, name: str, kind: str) -> Column:
    item = rng.choice(SCALAR_TYPES)
    if kind == "NGRAM" or (kind == "LABEL_LIST" and rng.random() < 0.6):
        item = rng.choice([pa.string(), pa.string(), pa.large_string()])
    if kind == "LABEL_LIST" and item == pa.float16():
        item = pa.float32()
    distinct = rng.choice([3, 40, 200] if kind in ("BITMAP", "LABEL_LIST") else [3, 60, 3000, 3000])
    options = {"BTREE": {"zone_size": rng.choice([16, 100])}, "ZONEMAP": {"rows_per_zone": rng.choice([16, 100])}}
    return Column(
        name,
        rng.choice([pa.list_, pa.list_, pa.large_list])(item) if kind == "LABEL_LIST" else item,
        kind,
        options.get(kind, {}) if rng.random() < 0.7 else {},
        rng.choice([0, 0.02, 0.02, 0.3, 0.9]),
        [some_value(rng, item) for _ in range(distinct)],
        ascending=rng.random() < (0.8 if kind == "ZONEMAP" else 0.2),
    )


def text_column(rng: Random, name: str) -> Column:
    choices: dict[str, tuple[float, list[Any]]] = {
        "with_position": (0.6, [True]),
        "base_tokenizer": (0.3, ["whitespace", "whitespace", "raw", "ngram", "icu", "code"]),
        "language": (0.2, LANGUAGES),
        "max_token_length": (0.15, [None, 6]),
        "lower_case": (0.15, [False]),
        "stem": (0.25, [False]),
        "remove_stop_words": (0.25, [False]),
        "custom_stop_words": (0.1, [["dog", "new", "café"]]),
        "ascii_folding": (0.2, [False]),
        "format_version": (0.15, [1, 3]),
        "block_size": (0.05, [256]),
    }
    options = {option: rng.choice(values) for option, (chance, values) in choices.items() if rng.random() < chance}
    if options.get("base_tokenizer") == "ngram":
        options.pop("with_position", None)
    rare = ["".join(rng.choices("bdlmnrtaeiou", k=5)) + rng.choice(["", "s", "ing", "ed"]) for _ in range(60)]
    kind = rng.choices([pa.string(), pa.large_string(), pa.list_(pa.string())], [6, 2, 1])[0]
    return Column(name, kind, "INVERTED", options, rng.choice([0, 0.1]), rng.sample(WORDS, len(WORDS)) + rare)


def vector_column(rng: Random, name: str, kind: str, dimensions: list[int]) -> Column:
    item = rng.choices([pa.float32(), pa.float16(), pa.float64()], [6, 2, 1])[0]
    options: dict[str, Any] = {"metric": rng.choice(["L2", "COSINE", "DOT"]), "num_partitions": rng.choice([1, 4, 12])}
    if kind.endswith("FLAT") and rng.random() < 0.25:
        item, options["metric"] = pa.uint8(), "HAMMING"
    dimension = rng.choice(dimensions)
    if kind.endswith("PQ"):
        options |= {"num_sub_vectors": rng.choice([2, 4, 8]), "num_bits": rng.choice([8, 8, 4]), "max_iters": 4}
    if kind.endswith("RQ") and rng.random() < 0.6:
        options["num_bits"] = rng.choice([1, 1, 2, 4, 8])
    if "HNSW" in kind:
        options |= {"m": rng.choice([4, 12]), "ef_construction": rng.choice([20, 60])}
    centres = [[rng.gauss(0, 1) for _ in range(dimension)] for _ in range(20)]
    return Column(name, pa.list_(item, dimension), kind, options, rng.choice([0, 0, 0.05]), centres)


def columns_of(seed: int, *, small: bool) -> list[Column]:
    """Seeds take turns at scalar, text and vector indices. The last two have a column for conditions."""
    rng = Random(f"{seed} columns")
    if seed % 3 == 0:
        kinds = [*SCALAR_KINDS, "BTREE", rng.choice(["BTREE", "BITMAP", "ZONEMAP", "BLOOMFILTER"])]
        return [scalar_column(rng, f"c{i}", kind) for i, kind in enumerate(kinds)]
    label = Column("label", pa.int32(), rng.choice(["BITMAP", "BTREE"]), nulls=0.05, pool=list(range(30)))
    if seed % 3 == 1:
        return [label, text_column(rng, "t0"), text_column(rng, "t1")]
    kinds = [VECTOR_KINDS[(seed // 3 * 2 + i) % len(VECTOR_KINDS)] for i in range(2)]
    dimensions = [8, 16] if small else [8, 24, 64, 136]
    return [label, *(vector_column(rng, f"v{i}", kind, dimensions) for i, kind in enumerate(kinds))]
