"""Writes tables with text indices of many settings and histories, and what pylance answers on them.

indexed.py FOLDER          the few small tables that are committed in indexed/
indexed.py FOLDER ROWS     every table, at that size
indexed.py FOLDER old      one table, with an earlier release of pylance; 0.38.3 and 10.0.0 wrote those committed
"""

import json
import random
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
from lance.query import MatchQuery, PhraseQuery

WORDS = "the dog of running new york dogs mountains runs a Beach universities added not café Straße x9 don't".split()  # noqa: SIM905
RARE = ["happiness", "mountain", "evening", "Häuser", "haus", "й", "w" * 40, "ＦＵＬＬ", "cat"]
QUERIES = ["dog", "run mountain", "dog dogs york", "the", "university add", "CAFE strasse", "häuser full w", "new york"]
PHRASES = ["new york", "dog of running", "the dog dog", "not dog"]
# Earlier releases treat repeated words, and stop words in phrases, differently.
SAME_IN_OLD_RELEASES = ["dog", "run mountain", "university add", "CAFE strasse", '"new york"']

Rows = Callable[[int], pa.Table]
Step = Callable[[lance.LanceDataset, Rows], object]


def append(dataset: lance.LanceDataset, rows: Rows) -> None:
    dataset.insert(rows(40))


def delete(dataset: lance.LanceDataset, _: Rows) -> None:
    dataset.delete("id % 7 = 2")


def update(dataset: lance.LanceDataset, _: Rows) -> None:
    dataset.update({"body": "'new york cat'"}, "id % 31 = 5")


def rewrite_in_place(dataset: lance.LanceDataset, _: Rows) -> None:
    source = pa.table({"id": [3, 4, 6], "body": ["mountain cat", None, "evening"]})
    dataset.merge_insert("id").when_matched_update_all().execute(source)


def add_segment(dataset: lance.LanceDataset, _: Rows) -> None:
    dataset.optimize.optimize_indices(num_indices_to_merge=0)


def merge_segments(dataset: lance.LanceDataset, _: Rows) -> None:
    dataset.optimize.optimize_indices(num_indices_to_merge=9)


def compact(dataset: lance.LanceDataset, _: Rows) -> None:
    dataset.optimize.compact_files()


def compact_deferred(dataset: lance.LanceDataset, _: Rows) -> None:
    dataset.optimize.compact_files(defer_index_remap=True)


@dataclass
class Variant:
    options: dict[str, Any] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()
    columns: tuple[str, ...] = ("body",)
    stable_ids: bool = False
    many_terms: bool = False


POSITIONS = {"with_position": True}
COMMITTED = {
    "positions": Variant(POSITIONS, (append, add_segment, delete, update, append)),
    "columns": Variant({}, (append,), ("body", "tags")),
    "ngram": Variant({"base_tokenizer": "ngram", "min_ngram_length": 2}, (append,)),
}
OTHERS = {
    "plain": Variant(),
    "partitions": Variant({"num_workers": 2, "memory_limit": 2, **POSITIONS}, many_terms=True),
    "many_terms": Variant({}, (append,), many_terms=True),
    "version1": Variant({"format_version": 1, **POSITIONS}, (append,)),
    "version3": Variant({"format_version": 3, **POSITIONS}, (append,)),
    "lists": Variant(POSITIONS, (append,), ("tags",)),
    "nested": Variant({}, (append,), ("meta.title",)),
    "whitespace": Variant({"base_tokenizer": "whitespace", "max_token_length": None}, (append,)),
    "raw": Variant({"base_tokenizer": "raw", "stem": False}, (append,)),
    "first_grams": Variant({"base_tokenizer": "ngram", "prefix_only": True, "max_ngram_length": 5}, (append,)),
    "as_typed": Variant({"lower_case": False, "ascii_folding": False, "remove_stop_words": False}, (append,)),
    "custom": Variant({"custom_stop_words": ["dog", "new"], "max_token_length": 8}, (append,)),
    "german": Variant({"language": "German"}, (append,)),
    "merged": Variant(POSITIONS, (update, append, merge_segments)),
    "compacted": Variant(POSITIONS, (delete, append, add_segment, compact)),
    "deferred": Variant(POSITIONS, (delete, compact_deferred, append)),
    "in_place": Variant(POSITIONS, (rewrite_in_place,)),
    "in_place_merged": Variant(POSITIONS, (rewrite_in_place, merge_segments)),
    "in_place_segment": Variant(POSITIONS, (rewrite_in_place, add_segment)),
    "in_place_stable": Variant(POSITIONS, (rewrite_in_place, merge_segments), stable_ids=True),
    "stable": Variant(POSITIONS, (update, add_segment, delete, append), stable_ids=True),
    "stable_merged": Variant(POSITIONS, (update, merge_segments, compact), stable_ids=True),
}


def build(location: Path, variant: Variant, size: int, **options: Any) -> lance.LanceDataset:
    draw, written = random.Random(size), 0

    def sentence() -> str:
        words = draw.choices(WORDS, [1 / (rank + 2) for rank in range(len(WORDS))], k=draw.randrange(9))
        return " ".join(words + [draw.choice(RARE)] * (draw.random() < 0.2))

    def rows(count: int) -> pa.Table:
        nonlocal written
        ids = range(written, written := written + count)
        columns: dict[str, Any] = {"id": ids, "body": [None if i % 23 == 22 else sentence() for i in ids]}
        if rewrite_in_place in variant.steps:
            columns["untouched"] = ids
        if variant.many_terms:
            columns["body"] = [f"{sentence()} {' '.join(f'q{i}x{n}' for n in range(5))}" for i in ids]
        if "tags" in variant.columns:
            columns["tags"] = [[sentence(), None, draw.choice(WORDS)][: i % 4] if i % 9 else None for i in ids]
        if "meta.title" in variant.columns:
            columns["meta"] = [{"title": sentence()} for _ in ids]
        return pa.table(columns)

    shutil.rmtree(location, ignore_errors=True)
    dataset = lance.write_dataset(
        rows(size), str(location), max_rows_per_file=size // 2, enable_stable_row_ids=variant.stable_ids
    )
    for column in variant.columns:
        dataset.create_scalar_index(column, "INVERTED", **(variant.options | options))
    for step in variant.steps:
        step(lance.dataset(str(location)), rows)
    return lance.dataset(str(location))


def scores(dataset: lance.LanceDataset, query: Any) -> dict[int, float]:
    found = dataset.to_table(columns=["id", "_score"], full_text_query=query)
    return {row["id"]: float(f"{row['_score']:.8g}") for row in found.to_pylist()}


def answers(dataset: lance.LanceDataset, positioned: lance.LanceDataset | None, variant: Variant) -> dict[str, Any]:
    """pylance finds a phrase only by positions, so a twin of the table that has them answers for one that does not."""
    column = variant.columns[0]
    found = {text: scores(dataset, {"query": text, "columns": list(variant.columns)}) for text in QUERIES}
    if positioned is not None:
        found |= {f'"{text}"': scores(positioned, PhraseQuery(text, column)) for text in PHRASES}
        phrase, word = found['"new york"'], scores(dataset, MatchQuery("cat york", column))
        found['cat "new york" york'] = {row: phrase.get(row, 0) + word.get(row, 0) for row in phrase | word}
    return found


def main(folder: Path, mode: str) -> None:
    variants, size = (COMMITTED | OTHERS, int(mode)) if mode.isdigit() else (COMMITTED, 330)
    if mode == "old":
        variants = {f"pylance-{lance.__version__}": Variant(POSITIONS)}
    for name, variant in variants.items():
        with tempfile.TemporaryDirectory() as scratch:
            dataset = build(folder / f"{name}.lance", variant, size)
            positioned = None
            if variant.options.get("with_position"):
                positioned = dataset
            elif len(variant.columns) == 1 and variant.options.get("base_tokenizer") not in ("ngram", "raw"):
                positioned = build(Path(scratch) / "twin", variant, size, **POSITIONS)
            found = answers(dataset, positioned, variant)
            if mode == "old":
                found = {text: found[text] for text in SAME_IN_OLD_RELEASES}
            recorded = json.dumps({"columns": variant.columns, "scores": found}, separators=(",", ":"))
            (folder / f"{name}.json").write_text(recorded + "\n")
        shutil.rmtree(folder / f"{name}.lance" / "_transactions", ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), "".join(sys.argv[2:]))
