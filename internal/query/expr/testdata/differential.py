"""Writes a seeded table of every comparable type, and what pylance selects from it for generated conditions.

    differential.py FOLDER [--seed N] [--rows N] [--conditions N] [--rounds N]

FOLDER gets mixed.lance, conditions.jsonl and orders.jsonl, and expressions.arrow.gz, which has a column of
pylance's values for each generated expression, named by its SQL. The copies beside this script come from the defaults.
"""

import argparse
import base64
import datetime as dt
import json
import math
import os
import random
import shutil
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

os.environ["LANCE_LOG"] = "error"

import functions
import lance
import pyarrow as pa
from lance.dataset import ColumnOrdering

WORDS = ["", "cat", "Cat", "CAT", "dog", "cats and dogs", "a_b", "a%b", "axb", "it's", "a\\b", " pad ", "12", "-7"]
WORDS += ["é", "É", "straße", "ΟΔΟΣ", "猫", "🐈 cat", "line\nbreak", "٣", "a,b,c"]
FLOATS = [0.0, -0.0, 0.1, 0.5, -0.5, 1.0, 1.5, 2.5, -2.5, 3.0, 100.25, 6e-8, math.nan, math.inf, -math.inf]
SMALL = list(range(-6, 7))
BIG = [2**53 - 1, 2**53, 2**53 + 1, 2**63 - 1, 0, 1]
DECIMALS = [Decimal(text) for text in ["0", "0.1", "0.5", "-0.5", "1", "1.25", "2.5", "-2.5", "3", "99999.99"]]
MOMENTS = [
    dt.datetime.fromisoformat(text)
    for text in [
        *["1969-12-31 23:59:59", "1970-01-01", "2023-12-31 23:00", "2024-02-28 22:30", "2024-02-29"],
        *["2024-02-29 12:00", "2024-02-29 17:00", "2024-03-01", "2024-07-04 04:00", "2024-11-03 12:00:01"],
    ]
]
FINE_MOMENTS = MOMENTS + [moment.replace(microsecond=250_000) for moment in MOMENTS[::3]]
BYTES = [b"", b"\x00", b"\x00\x01", b"cat", b"\xff", b"\xff\x00"]
DOCUMENTS = ['{"n":1,"s":"cat","a":[1,2]}', '{"n":2,"s":"dog","a":[],"o":{"k":true}}', '{"s":null}', "{}"]
DOCUMENTS += ['{"n":10,"a":[1,20,3],"items":[{"l":"cat","w":1},{"l":"dog","w":5},{"w":[1,2]}]}', '[1,"é",[2]]']
EXPRESSION_ROWS = 48
RELATIONS = {"=": "eq", "==": "eq", "!=": "ne", "<>": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}

SCALARS: dict[str, tuple[pa.DataType, list[Any]]] = {
    "i8": (pa.int8(), [*SMALL, -128, 127]),
    "i32": (pa.int32(), [*SMALL, 1000, -1000]),
    "n": (pa.int64(), SMALL),
    "big": (pa.int64(), [*BIG, -(2**63), -(2**53) - 1]),
    "u8": (pa.uint8(), [0, 1, 2, 3, 255]),
    "u32": (pa.uint32(), [0, 1, 2, 3, 2**32 - 1]),
    "u64": (pa.uint64(), [*BIG, 2**63, 2**64 - 1]),
    "f16": (pa.float16(), FLOATS),
    "f32": (pa.float32(), FLOATS),
    "f64": (pa.float64(), FLOATS),
    "price": (pa.decimal128(9, 2), DECIMALS),
    "wide": (pa.decimal256(50, 4), [*DECIMALS, Decimal(10**40), Decimal(-(10**40))]),
    "s": (pa.string(), WORDS),
    "long": (pa.large_string(), WORDS),
    "label": (pa.dictionary(pa.int32(), pa.string()), WORDS[:6]),
    "flag": (pa.bool_(), [True, False]),
    "raw": (pa.binary(), BYTES),
    "day": (pa.date32(), [moment.date() for moment in MOMENTS]),
    "day64": (pa.date64(), [moment.date() for moment in MOMENTS]),
    "ts": (pa.timestamp("s"), MOMENTS),
    "ns": (pa.timestamp("ns"), FINE_MOMENTS),
    "utc": (pa.timestamp("ms", "UTC"), FINE_MOMENTS),
    "york": (pa.timestamp("us", "America/New_York"), FINE_MOMENTS),
    "clock": (pa.time64("us"), [moment.time() for moment in FINE_MOMENTS]),
    "took": (pa.duration("ms"), [-1, 0, 1, 1500, 86_400_000]),
}
INTEGERS = ["i8", "i32", "n", "big", "u8", "u32", "u64", "box.w"]
TEXTS = ["s", "long", "label", "box.Name"]
INSTANTS = ["day", "day64", "ts", "ns", "utc", "york"]


def write_table(rng: random.Random, path: Path, rows: int) -> lance.LanceDataset:
    def maybe(value: object) -> object:
        return None if rng.random() < 0.12 else value

    def some(pool: list[Any]) -> list[object]:
        return [maybe(rng.choice(pool)) for _ in range(rng.randrange(4))]

    def column(make: Callable[[], object], kind: pa.DataType) -> pa.Array:
        return pa.array([maybe(make()) for _ in range(rows)], kind)

    columns = {"id": pa.array(range(rows))}
    for name, (kind, pool) in SCALARS.items():
        columns[name] = pa.array([maybe(rng.choice(pool)) for _ in range(rows)], kind)
    columns["tags"] = column(lambda: some(WORDS[:6]), pa.list_(pa.string()))
    columns["counts"] = column(lambda: some(SMALL[5:10]), pa.large_list(pa.int32()))
    columns["doc"] = column(lambda: rng.choice(DOCUMENTS), pa.json_())
    box = pa.struct([("w", pa.int64()), ("Name", pa.string())])
    columns["box"] = column(lambda: {"w": maybe(rng.choice(SMALL)), "Name": maybe(rng.choice(WORDS))}, box)
    columns["boxes"] = column(lambda: some(columns["box"].to_pylist()[:20]), pa.list_(box))
    columns["grid"] = column(lambda: some([[], [1], [2, None, 3], [1]]), pa.list_(pa.list_(pa.int64())))
    columns["pair"] = column(lambda: rng.choices(SMALL, k=2), pa.list_(pa.int16()))
    columns["v"] = column(lambda: rng.choices([0.0, 0.1, 1.5, -2.0], k=2), pa.list_(pa.float32(), 2))
    columns["weights"] = column(lambda: some(FLOATS[2:13]), pa.list_(pa.float64()))
    columns["key"] = column(lambda: rng.choice([b"ab", b"\0\xff", b"zz"]), pa.binary(2))
    columns["uid"] = column(lambda: rng.randrange(3).to_bytes(16), pa.uuid())
    attrs = pa.map_(pa.string(), pa.int32())
    columns["attrs"] = column(lambda: [(k, maybe(len(k))) for k in rng.sample(WORDS[:5], rng.randrange(3))], attrs)
    shutil.rmtree(path, ignore_errors=True)
    dataset = lance.write_dataset(pa.table(columns), path, max_rows_per_file=rows * 2 // 3, data_storage_version="2.2")
    dataset.delete("id % 17 = 3")
    return dataset


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Generator:
    """Makes conditions that stay clear of the differences that docs/queries.md lists."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def pick(self, *choices: str) -> str:
        return self.rng.choice(choices)

    def keyword(self, word: str) -> str:
        return self.pick(word, word, word.lower(), word.title())

    def relation(self) -> str:
        return self.pick(*RELATIONS)

    def small(self) -> str:
        return str(self.rng.choice(SMALL))

    def number(self) -> str:
        return self.pick(self.small(), "0.1", "0.5", "-0.5", "1.25", "2.5", "-2.5", "3.0", "1e2", "300", "0.0")

    def word(self) -> str:
        return quoted(self.rng.choice(WORDS))

    def part(self) -> str:
        return quoted(self.pick("", "a", "at", "C", "cat", "é", "s", "%", ",", " "))

    def instant(self, column: str) -> str:
        moment = self.rng.choice(FINE_MOMENTS if column in ("ns", "utc", "york") else MOMENTS)
        if column.startswith("day") or self.rng.random() < 0.2:
            return f"{self.keyword('DATE')} '{moment.date()}'"
        offset = self.pick("", "", "Z", "+02:00", "-05:00") if column in ("utc", "york") else ""
        return f"{self.keyword('TIMESTAMP')} '{moment.isoformat(self.pick(' ', 'T'))}{offset}'"

    def integer(self, depth: int) -> str:
        if depth == 0:
            return self.pick("n", "i32", "box.w", "`n`", "id", "length(s)", "counts[1]")
        a, b = self.integer(depth - 1), self.pick(self.integer(0), self.small())
        return self.pick(
            *[f"({a} + {b})", f"({a} - {b})", f"{a} * {b}", f"({a} / {self.pick('2', '-3')})", f"({a} % 3)"],
            *[f"-({a})", f"abs({a})", f"coalesce({a}, {b})", f"nullif({a}, {b})", f"strpos(s, {self.part()})"],
            f"date_part('{self.pick('year', 'month', 'day', 'hour', 'dow', 'doy', 'week')}', {self.pick(*INSTANTS)})",
        )

    def real(self, depth: int) -> str:
        if depth == 0:
            return self.pick("f64", "f64", "f32", "CAST(n AS double)")
        a, b = self.real(depth - 1), self.pick(self.real(0), self.number(), "n")
        function = self.pick("abs", "round", "floor", "ceil")
        return self.pick(f"({a} {self.pick('+', '-', '*', '/')} {b})", f"{function}({a})", f"coalesce({a}, f64)")

    def text(self, depth: int) -> str:
        if depth == 0:
            return self.pick(*TEXTS, "tags[1]", "tags[-1]", "box['Name']")
        a = self.text(depth - 1)
        return self.pick(
            *[f"lower({a})", f"upper({a})", f"({a} || {self.part()})", f"concat({a}, s)", f"btrim({a})"],
            *[f"substr({a}, {self.small()}, 3)", f"left({a}, {self.small()})", f"right({a}, {self.small()})"],
            *[f"replace({a}, 'a', 'o')", f"split_part({a}, ',', {self.pick('1', '2', '-1')})"],
            *[f"coalesce({a}, 'cat')", f"CAST({self.pick('n', 'u64', 'price', 'flag', 'day', 'ns')} AS string)"],
        )

    def subject(self) -> tuple[str, Callable[[], str]]:
        """Gives an expression, and a maker of values to compare it with."""
        depth, instant = self.rng.randrange(3), self.pick(*INSTANTS)
        return self.rng.choice(
            [
                (self.pick(*INTEGERS), lambda: self.pick(self.small(), str(self.rng.choice(BIG)), str(2**64 - 1))),
                (self.pick("i8", "n", "u8", "_rowid", "u64 % 7", "array_length(tags)"), self.small),
                (self.pick("i32", "n", "f16", "f32", "f64", "price", "wide"), self.number),
                (self.pick("price + n", "price * 2", "price / 4", "-price", "round(price, 1)"), self.small),
                (self.integer(depth), lambda: self.pick(self.number(), self.integer(0))),
                (self.real(depth), lambda: self.pick(self.number(), "f64")),
                (self.text(depth), lambda: self.pick(self.word(), self.word(), self.text(0))),
                (instant, lambda: self.instant(instant)),
                (functions.call(self.rng, "text", depth // 2), self.word),
                (functions.call(self.rng, self.pick("int", "int", "size", "decimal"), depth // 2), self.small),
                (functions.call(self.rng, "real", 0), self.small),
                (functions.call(self.rng, "stamp", 0), lambda: f"timestamp '{self.rng.choice(MOMENTS)}'"),
                ("raw", lambda: f"X'{self.rng.choice(BYTES).hex()}'"),
                ("flag", lambda: self.keyword(self.pick("TRUE", "FALSE"))),
            ]
        )

    def comparison(self) -> str:
        (subject, value), negation = self.subject(), self.pick("", "", self.keyword("NOT "))
        items = [self.pick(*[value()] * 9, "NULL") for _ in range(self.rng.choice([1, 2, 3, 12]))]
        items = [i for i in items if i != "f64" and not (subject == "york" and i.upper().startswith("DATE"))]
        items = items or ["NULL"]
        return self.pick(
            *[f"{subject} {self.relation()} {value()}"] * 3,
            f"{value()} {self.relation()} {subject}",
            f"{subject} {negation}{self.keyword('IN')} ({', '.join(items)})",
            f"{subject} {negation}{self.keyword('BETWEEN')} {value()} AND {value()}",
            f"{subject} IS {negation}{self.keyword('NULL')}",
            f"({subject} IS {negation}DISTINCT FROM {value()})",
        )

    def predicate(self) -> str:
        text, negation = self.text(self.rng.randrange(2)), self.pick("", "", "NOT ")
        pieces = self.rng.choices(
            ["%", "%", "_", "a", "c", "C", "at", "é", "b", "\\_", "\\%"], k=self.rng.randint(1, 3)
        )
        regexp = quoted(
            self.pick("^c", "s$", "(?i)cat", r"\d", r"^\w+$", r"\s", "a.b", "[^a-z]", "cat|dog", r"[\w ]{5}")
        )
        tags = ", ".join(quoted(word) for word in self.rng.sample(WORDS[:7], self.rng.randint(1, 3)))
        pair = self.rng.choice([INTEGERS, ["f32", "f64", "n"], ["price", "n", "u64"], INSTANTS, ["clock"], ["took"]])
        return self.pick(
            *[self.comparison()] * 16,
            *[functions.call(self.rng, "bool", 1)] * 4,
            functions.call(self.rng, "condition", 0),
            *[f"{text} {negation}{self.keyword(self.pick('LIKE', 'ILIKE'))} {quoted(''.join(pieces))}"] * 3,
            *[f"{self.pick(*pair)} {self.relation()} {self.pick(*pair)}"] * 2,
            f"{self.pick('starts_with', 'ends_with', 'contains')}({text}, {self.part()})",
            f"{self.pick('regexp_match', 'regexp_like')}({self.pick('s', 'long')}, {regexp})",
            self.pick("flag", f"flag IS {negation}TRUE", f"flag IS {negation}FALSE", "isnan(f32)"),
            f"{self.pick('tags', 'counts', 'box', 'doc', 'clock', 'took')} IS {negation}NULL",
            self.pick(
                f"array_has(tags, {self.word()})", f"array_contains(counts, {self.small()})", "array_has(tags, s)"
            ),
            f"{self.pick('array_has_any', 'array_has_all')}(tags, [{tags}])",
            f"date_trunc('{self.pick('year', 'month', 'week', 'day', 'hour')}', ns) "
            f"{self.relation()} {self.instant('ts')}",
            self.pick(
                *[f"json_get_int(doc, 'n') {self.relation()} 1", "json_get_string(doc, 's') = 'cat'"],
                *[
                    "json_exists(doc, '$.o.k')",
                    "json_extract(doc, '$.a[1]') = '2'",
                    "json_array_contains(doc, '$.a', 2)",
                ],
            ),
        )

    def condition(self, depth: int) -> str:
        if depth == 0:
            return self.predicate()
        a, b = self.condition(depth - 1), self.condition(self.rng.randrange(depth))
        joined = f"{a} {self.keyword(self.pick('AND', 'OR'))} {b}"
        test = self.pick("TRUE", "NOT TRUE", "FALSE", "NOT FALSE", "NULL")
        return self.pick(joined, joined, f"({joined})", f"{self.keyword('NOT')} ({joined})", f"(({a}) IS {test})")

    def filter(self, depth: int) -> tuple[str, dict[str, Any]]:
        """Gives SQL, and the filter that means the same."""
        if depth > 0:
            terms = [self.filter(depth - 1) for _ in range(2)]
            word = self.pick("and", "or", "not")
            if word == "not":
                return f"NOT ({terms[0][0]})", {"not": terms[0][1]}
            return f"({terms[0][0]} {word} {terms[1][0]})", {word: [term for _, term in terms]}
        name = self.pick(*(name for name in SCALARS if name not in ("clock", "took", "york")))
        values = [operand(self.rng.choice([v for v in SCALARS[name][1] if v == v])) for _ in range(3)]
        relation = self.relation()
        choices: list[tuple[str, dict[str, Any]]] = [
            (f"{name} {relation} {values[0][0]}", {RELATIONS[relation]: values[0][1]}),
            (f"({name} >= {values[0][0]} AND {name} < {values[1][0]})", {"ge": values[0][1], "lt": values[1][1]}),
            (f"{name} IN ({', '.join(sql for sql, _ in values)})", {"in": [value for _, value in values]}),
            (f"{name} IS NULL", {"isNull": True}),
        ]
        sql, operators = self.rng.choices(choices, [4, 2, 2, 1])[0]
        return sql, {"column": name, **operators}


def operand(value: object) -> tuple[str, object]:
    """Gives a value as SQL and as JSON."""
    if isinstance(value, bool):
        return str(value), value
    if isinstance(value, int):
        return str(value), value if abs(value) < 2**53 else str(value)
    if isinstance(value, float):
        return (repr(value), value) if math.isfinite(value) else ("0.25", 0.25)
    if isinstance(value, Decimal):
        return (str(value), str(value)) if abs(value) < 10**6 else ("7", "7")
    if isinstance(value, bytes):
        return f"X'{value.hex()}'", base64.b64encode(value).decode()
    if isinstance(value, dt.date):
        return f"{'timestamp' if isinstance(value, dt.datetime) else 'date'} '{value}'", value.isoformat()
    return quoted(str(value)), value


def selected(dataset: lance.LanceDataset, where: str) -> str | None:
    """Gives a hexadecimal number in which bit i is set if id i matches, or None if pylance refuses."""
    try:
        ids = dataset.to_table(columns=["id"], filter=where)["id"].to_pylist()
    except (ValueError, OSError, pa.ArrowException):
        return None
    return f"{sum(1 << i for i in ids):x}"


def ordered(rng: random.Random, dataset: lance.LanceDataset) -> list[dict[str, Any]]:
    cases = []
    for name in [*SCALARS, "box.w"]:
        for descending in (False, True):
            order = [(name, descending), (rng.choice(["n", "s", "flag"]), rng.random() < 0.5)]
            terms = [ColumnOrdering(n, not d, nulls_first=False) for n, d in [*order, ("id", False)]]
            # Lance's sort, unlike its comparisons, tells -0.0 from 0.0.
            where = f"{name} != 0 OR {name} IS NULL" if name in ("f16", "f32", "f64") else "id % 5 != 0"
            ids = dataset.to_table(columns=["id"], filter=where, order_by=terms)["id"].to_pylist()
            cases.append({"where": where, "order": [{"column": n, "descending": d} for n, d in order], "ids": ids})
    return cases


def plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Gives the types that stand for views of text here."""
    kind = values.type
    if pa.types.is_list(kind) and pa.types.is_string_view(kind.value_type):
        return values.cast(pa.list_(pa.string()))
    return values.cast(pa.string()) if pa.types.is_string_view(kind) else values


def computed(rng: random.Random, dataset: lance.LanceDataset, rounds: int) -> pa.Table:
    """Tries each form that many times, and more if pylance refuses it."""
    columns = {}
    for form in functions.every_form():
        for depth in range(rounds):
            for _ in range(5):
                sql = functions.expand(rng, form, min(depth, 1))
                try:
                    columns[sql] = plain(dataset.to_table(columns={"x": sql}, limit=EXPRESSION_ROWS)["x"])
                    break
                except (ValueError, OSError, pa.ArrowException):
                    continue
    return pa.table(columns).combine_chunks()


def write_lines(path: Path, cases: list[dict[str, Any]]) -> None:
    lines = [json.dumps(case, ensure_ascii=False, separators=(",", ":")) + "\n" for case in cases]
    path.write_text("".join(lines), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rows", type=int, default=120)
    parser.add_argument("--conditions", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    dataset = write_table(rng, args.folder / "mixed.lance", args.rows)
    write_lines(args.folder / "orders.jsonl", ordered(rng, dataset))
    values = computed(rng, dataset, args.rounds)
    with (
        pa.output_stream(args.folder / "expressions.arrow.gz") as file,
        pa.ipc.new_stream(file, values.schema) as stream,
    ):
        stream.write_table(values)
    generator = Generator(rng)
    cases: list[dict[str, Any]] = []
    refused = 0
    while len(cases) < args.conditions:
        depth = rng.choice([0, 0, 1, 1, 2])
        where, as_filter = generator.filter(depth) if rng.random() < 0.15 else (generator.condition(depth), None)
        ids = selected(dataset, where)
        if ids is None:
            refused += 1
        else:
            cases.append({"where": where, "ids": ids} | ({"filter": as_filter} if as_filter else {}))
    write_lines(args.folder / "conditions.jsonl", cases)
    print(f"pylance {lance.__version__} answered {len(cases)} conditions and refused {refused}")


if __name__ == "__main__":
    main()
