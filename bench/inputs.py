"""Draws the random rows, ranges, conditions and vectors that contestants are asked for."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import synthetic
from lanceql._shuffle import Shard
from tables import DIMENSION, INDEXED_LABELS, LABELS, Size

RANGE_BYTES = 256 << 10
PAGE_ROWS = 100
TRAINING_BATCH = 64

# Draws one input, given the data's size and the table's rows.
Draw = Callable[[random.Random, Size, int], Any]


def offsets(count: int) -> Draw:
    return lambda source, _, rows: source.sample(range(rows), count)


def page_start(source: random.Random, _: Size, rows: int) -> int:
    return source.randrange(rows - PAGE_ROWS)


def segment_range(source: random.Random, size: Size, _: int) -> tuple[int, int]:
    return source.randrange(size.segments), source.randrange(size.segment_bytes - RANGE_BYTES)


def condition(source: random.Random, *_: object) -> str:
    """The threshold's last digits vary, so that no two requests are the same."""
    return f"label = '{source.choice(LABELS)}' AND score > 0.500{source.randrange(10**6):06}"


def vector(source: random.Random, *_: object) -> list[float]:
    return [round(source.gauss(0, 1), 6) for _ in range(DIMENSION)]


def word(source: random.Random) -> str:
    """Neither a common word nor a rare one: about 0.1 to 2% of the indexed table's rows have a form of it."""
    return synthetic.stems()[source.randrange(100, 2000)]


def has_label(source: random.Random, *_: object) -> str:
    return f"label = '{source.choice(INDEXED_LABELS)}'"


def embedding(labelled: bool) -> Draw:
    def draw(source: random.Random, size: Size, _: int) -> dict[str, Any]:
        drawn = synthetic.embeddings(np.random.default_rng(source.getrandbits(64)), 1, size.clusters)
        return {"input": drawn[0].astype(float).round(6).tolist(), "where": has_label(source) if labelled else None}

    return draw


def shuffled_epoch(source: random.Random, _: Size, rows: int) -> dict[str, Any]:
    """An epoch's number, and for the engine the rows that the client will work out from it."""
    epoch = source.randrange(10**6)
    shard = Shard(range(rows), TRAINING_BATCH, seed=0, rank=0, world_size=1, drop_last=False)
    return {"epoch": epoch, "batches": [shard.batch(epoch, step) for step in range(len(shard))]}
