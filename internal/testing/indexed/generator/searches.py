"""Describes a case's columns, and records what pylance's indices answer to random searches."""

import tempfile
from random import Random
from typing import Any

import lance
import pyarrow.compute as pc
from case import Case, attempt
from columns import SCALAR_KINDS, VECTOR_KINDS, Column, columns_of, zipf
from indexing import SMALL

NEIGHBOURS = 10


def condition(rng: Random) -> str:
    return rng.choice(["", "", "", f"label = {rng.randrange(30)}", f"label > {rng.randrange(10)}", "id % 2 = 1"])


def text_matches(dataset: Any, query: Any, where: str) -> Any:
    """The condition applies afterwards. As a prefilter, it would change the scores of rows that are not indexed."""
    found = dataset.to_table(["id", "_score"], full_text_query=query, limit=dataset.count_rows())
    return found.filter(pc.is_in(found["id"], dataset.to_table(["id"], where or None, use_scalar_index=False)["id"]))


def text_searches(case: Case, dataset: Any, column: Column, rng: Random, count: int) -> list[dict[str, Any]]:
    """pylance has faults of its own with stale indices. Where a new index finds other rows, it gives the answer."""
    searches = []
    with tempfile.TemporaryDirectory() as folder, attempt(case.refused, f"indexing {column.name} anew"):
        rows = dataset.to_table(["id", "label", column.name])
        fresh = lance.write_dataset(rows, folder)
        fresh.create_scalar_index(column.name, "INVERTED", **column.options)
        cells = rows[column.name].drop_null()
        texts = (cells.combine_chunks().flatten() if column.is_list else cells).to_pylist()
        for _ in range(count):
            words = (zipf(rng, column.pool, 4) + rng.sample(column.pool, 4))[rng.randrange(8) :][: rng.randint(1, 4)]
            text, where = " ".join(words), condition(rng)
            query: Any = lance.query.MatchQuery(text, column.name)
            if column.options.get("with_position") and rng.random() < 0.4:
                phrase = " ".join(rng.choice(texts).split()[rng.randrange(3) :][: rng.randint(2, 3)]) or text
                text, query = f'"{phrase}"', lance.query.PhraseQuery(phrase, column.name)
            with attempt(case.refused, f"searching {column.name} for {text}"):
                found, ids = text_matches(dataset, query, where), text_matches(fresh, query, where)["id"].to_pylist()
                search = {"column": column.name, "text": text, "where": where, "ids": ids}
                if sorted(found["id"].to_pylist()) == sorted(ids):
                    scores = [float(f"{score:.6g}") for score in found["_score"].to_pylist()]
                    search |= {"ids": found["id"].to_pylist(), "scores": scores}
                else:
                    search["staleIds"] = sorted(set(found["id"].to_pylist()))
                searches.append(search)
    return searches


def vector_searches(case: Case, dataset: Any, column: Column, rng: Random, count: int) -> list[dict[str, Any]]:
    searches = []
    for vector in column.vectors(rng, count):
        probes, refine, where = rng.choice([1, 2, 5, 20]), rng.choice([1, 2, 5]), condition(rng)
        nearest = {"column": column.name, "q": vector, "k": NEIGHBOURS, "metric": column.options["metric"]}
        with attempt(case.refused, f"searching {column.name}"):
            found = dataset.to_table(
                ["id", "_distance"],
                nearest=nearest | {"nprobes": probes, "refine_factor": refine},
                filter=where or None,
                prefilter=True,
            )
            asked = {"column": column.name, "vector": [round(float(x), 4) for x in vector], "where": where}
            searches.append(asked | {"probes": probes, "refine": refine, "ids": found["id"].to_pylist()})
    return searches


def describe(column: Column, index: str) -> dict[str, Any]:
    literals = column.literals() if column.kind in (*SCALAR_KINDS, "BLOOMFILTER") else []
    described = {"name": column.name, "type": str(column.type), "literals": literals}
    return described | {"index": index, "kind": column.kind, "options": column.options}


def answer(case: Case) -> None:
    from answers import views  # it needs the current release

    rng, small = Random(case.seed), SMALL in case.features
    for at, dataset in views(case, rng):
        with attempt(case.refused, f"reading {at}"):
            indices = {index.field_names[0]: index.name for index in dataset.describe_indices() if index.field_names}
            columns = [column for column in columns_of(case.seed, small=small) if column.name in dataset.schema.names]
            texts, vectors = [], []
            for column in columns:
                if column.name in indices and column.kind == "INVERTED" and dataset.count_rows():
                    texts += text_searches(case, dataset, column, rng, 6 if small else 16)
                if column.name in indices and column.kind in VECTOR_KINDS:
                    vectors += vector_searches(case, dataset, column, rng, 12 if small else 30)
            described = [describe(column, indices.get(column.name, "")) for column in columns]
            answers = {"reader": lance.__version__, "texts": texts, "vectors": vectors}
            case.snapshots.append({"at": at, "columns": described, **answers})
