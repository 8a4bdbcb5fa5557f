"""Writes a seeded table to the path given, and prints random groupings of it with DuckDB's answers, as JSON."""

import datetime
import json
import math
import sys
from decimal import Decimal
from random import Random
from typing import Any

import duckdb
import lance
import pyarrow as pa

ROWS, CASES = 6000, 80
FLOATS = [0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 0.25, -1.5, 1024.0]
# Around the length at which the dictionary stops holding a text whole, and with the bytes that could pass for padding.
TEXTS = ["", "\0", "a", "a\0", "é", "cat", "x" * 8, "x" * 15, "x" * 16, "x" * 15 + "y", "long " * 40]

# Each column's type, and the values that it draws from.
COLUMNS: dict[str, tuple[pa.DataType, list[Any]]] = {
    "flag": (pa.bool_(), [True, False]),
    "class": (pa.int8(), list(range(-3, 9))),
    "wide": (pa.int64(), [-(2**63), -1, 0, 1 << 32, 2**63 - 1]),
    "unsigned": (pa.uint64(), [0, 7, 2**63, 2**64 - 1]),
    "many": (pa.int32(), list(range(2 * ROWS))),
    "single": (pa.float32(), FLOATS),
    "double": (pa.float64(), [*FLOATS, 0.1, 1e-300]),
    "money": (pa.decimal128(12, 2), [Decimal(text) for text in ("-300.00", "-0.01", "0.00", "2.55", "2.56")]),
    "text": (pa.string(), TEXTS),
    "large": (pa.large_string(), TEXTS),
    "url": (pa.string(), [f"https://example.com/{i}" for i in range(ROWS)]),
    "category": (pa.dictionary(pa.int8(), pa.string()), ["train", "test", "validation"]),
    "day": (pa.date32(), [datetime.date(1969, 12, 31), datetime.date(2024, 2, 29)]),
    "tags": (pa.list_(pa.string()), [[], ["a"], ["a", "b", "a"], [None, "c", None], ["long " * 9, ""]]),
    "scores": (pa.list_(pa.float64()), [[], [math.nan, 1.0, math.nan], [0.0, -0.0], [None, 2.5]]),
}
LISTS = ["tags", "scores"]
EXPRESSIONS = ["many % 7", "length(text)", "upper(category)", "class > 2", "coalesce(large, url)"]
SUMMED = ["class", "many", "single", "double", "money", "many * 2"]
FLOATING = ["single", "double"]
CONDITIONS = ["true", "true", "class < 3", "many % 97 = 0", "many < 0", "text IS NULL"]


def table(rng: Random) -> pa.Table:
    return pa.table(
        {
            name: pa.array([None if rng.random() < nulls else rng.choice(values) for _ in range(ROWS)], kind)
            for name, (kind, values) in COLUMNS.items()
            for nulls in [0 if name in ("category", "url") else rng.choice([0, 0.1, 0.5])]
        }
    )


def cell(value: Any) -> Any:
    """A value as the API writes it, with an integer as its text."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, float):
        return value + 0.0
    return value if value is None or isinstance(value, bool) else str(value)


def measure_sql(function: str, column: str) -> str:
    """The API's figures leave out NaN, and its sums the infinities too."""
    if function in ("sum", "mean"):
        return f"{function}(({column})::DOUBLE) FILTER (isfinite(({column})::DOUBLE))"
    return f"{function}({column})" + (f" FILTER (NOT isnan({column}))" if column in FLOATING else "")


def case(rng: Random, database: duckdb.DuckDBPyConnection) -> dict[str, Any]:
    keys = rng.sample([*COLUMNS, *EXPRESSIONS], rng.choice([0, 1, 1, 1, 2, 2, 3, 4]))
    ordered = [name for name in COLUMNS if name not in LISTS]
    measures = [
        (function, rng.choice(SUMMED if function in ("sum", "mean") else ordered))
        for function in rng.choices(["sum", "mean", "min", "max"], k=rng.randrange(4))
    ]
    where, least, first = rng.choice(CONDITIONS), rng.choice([0, 0, 2, 30]), rng.choice([0, 1, 20, 300])
    source, names = f"SELECT * FROM samples WHERE {where}", [f"k{i}" for i in range(len(keys))]
    for key, name in zip(keys, names, strict=True):
        items = f"CASE WHEN {key} IS NULL THEN [NULL] ELSE (SELECT list(DISTINCT x) FROM unnest({key}) u(x)) END"
        source = f"SELECT *, {f'unnest({items})' if key in LISTS else key} AS {name} FROM ({source})"
    selected = ", ".join([*names, "count(*) AS n", *(measure_sql(*measure) for measure in measures)])
    groups = database.sql(
        f"SELECT {selected} FROM ({source}) GROUP BY ({', '.join(names)}) HAVING n >= {least} "
        f"ORDER BY {', '.join(['n DESC', *(f'{name} NULLS LAST' for name in names)])}"
    ).fetchall()
    return {
        "groupBy": keys,
        "measures": measures,
        "where": where,
        "minCount": least,
        "first": first,
        "groupCount": len(groups),
        "groups": [[cell(value) for value in group] for group in groups[:first]],
    }


def main(location: str, seed: str) -> None:
    rng = Random(int(seed))
    rows = table(rng)
    lance.write_dataset(rows, location, max_rows_per_file=ROWS // 3 + 1).delete("many % 11 = 3")
    database = duckdb.connect()
    database.register("written", rows)
    database.sql("CREATE TABLE samples AS SELECT * FROM written WHERE many % 11 IS DISTINCT FROM 3")
    json.dump([case(rng, database) for _ in range(CASES)], sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
