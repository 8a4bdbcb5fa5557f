"""Which rows are in which batch. Every process works that out alone, from the seed and the epoch."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

_ROUNDS = 8
# A Feistel network mixes poorly when its halves have very few values.
_LEAST_SIDE = 8


class Permutation:
    """A random order of range(size), in memory that grows as the square root of the size.

    It is a Feistel network over a square, with a table of random numbers for each round. A result that falls beyond
    the size goes through the network again.
    """

    def __init__(self, size: int, seed: str) -> None:
        self._size, self._side = size, max(math.isqrt(size) + 1, _LEAST_SIDE)
        draw = random.Random(seed).random  # the one method whose results no version of Python may change
        self._rounds = [[int(draw() * self._side) for _ in range(self._side)] for _ in range(_ROUNDS)]

    def __getitem__(self, position: int) -> int:
        if not 0 <= position < self._size:
            raise IndexError(position)
        side = self._side
        left, right = divmod(position, side)
        while True:
            for shifts in self._rounds:
                left, right = right, (left + shifts[right]) % side
            if left * side + right < self._size:
                return left * side + right


_permutation = lru_cache(maxsize=4)(Permutation)


@dataclass(frozen=True)
class Shard:
    """One rank's batches. At each step, the ranks deal out the next `batch_size * world_size` rows between them."""

    offsets: Sequence[int]
    batch_size: int
    seed: int | None  # None keeps the table's order
    rank: int
    world_size: int
    drop_last: bool

    def __post_init__(self) -> None:
        if self.batch_size < 1:
            raise ValueError("batch_size must be at least 1")
        if not 0 <= self.rank < self.world_size:
            raise ValueError(f"rank is {self.rank}, and must be at least 0 and below world_size, {self.world_size}")

    def __len__(self) -> int:
        steps, rest = divmod(len(self.offsets), self.batch_size * self.world_size)
        return steps + (rest > 0 and not self.drop_last)

    def batch(self, epoch: int, step: int) -> list[int]:
        rows, stride = len(self.offsets), self.batch_size * self.world_size
        positions: Sequence[int] = range(step * stride + self.rank, min((step + 1) * stride, rows), self.world_size)
        # A rank without a last batch would leave the others waiting for its gradients, so it repeats a row.
        positions = positions or [self.rank % rows]
        if self.seed is not None:
            order = _permutation(rows, f"{self.seed}/{epoch}")
            positions = [order[position] for position in positions]
        return [self.offsets[position] for position in positions]
