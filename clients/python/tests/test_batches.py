import multiprocessing
import pickle
import sys
from collections import Counter
from types import SimpleNamespace

import lanceql
import numpy as np
import pytest
from conftest import official
from lanceql._shuffle import Permutation


def ids(batches):
    return [batch["id"].tolist() for batch in batches]


@pytest.mark.parametrize("size", [0, 1, 2, 63, 64, 65, 10_007])
def test_a_permutation_has_every_number_once(size):
    assert sorted(Permutation(size, "seed")) == list(range(size))


def test_every_order_is_about_as_likely():
    orders = Counter(tuple(Permutation(4, str(seed))) for seed in range(4800))
    assert len(orders) == 24
    assert 150 < min(orders.values()) <= max(orders.values()) < 250
    order = np.array(list(Permutation(100_000, "seed")))
    assert abs(np.corrcoef(order[:-1], order[1:])[0, 1]) < 0.02


@pytest.mark.parametrize(("world_size", "drop_last", "rows"), [(1, False, 150), (4, False, 150), (4, True, 128)])
def test_ranks_share_the_rows_and_take_equal_steps(fixtures, world_size, drop_last, rows):
    options = {"where": "even", "batch_size": 16, "world_size": world_size, "drop_last": drop_last}
    shards = [ids(fixtures.table("items").batches(["id"], rank=rank, **options)) for rank in range(world_size)]
    seen = [row for shard in shards for batch in shard for row in batch]
    assert len({len(shard) for shard in shards}) == 1
    assert len(seen) == len(set(seen) & set(range(0, 300, 2))) == rows
    assert seen != sorted(seen)


def test_no_rank_gets_an_empty_batch(fixtures):
    options = {"where": "id < 5", "batch_size": 1, "world_size": 4, "shuffle": False}
    shards = [ids(fixtures.table("items").batches(["id"], rank=rank, **options)) for rank in range(4)]
    assert shards == [[[0], [4]], [[1], [1]], [[2], [2]], [[3], [3]]]
    assert list(fixtures.table("items").batches(where="id < 0")) == []


def test_the_seed_and_the_epoch_decide_the_order(fixtures):
    table = fixtures.table("items")
    batches = table.batches(["id"], seed=5)
    first = ids(batches)
    assert first == ids(batches[i] for i in range(5)) == ids(table.batches(["id"], seed=5, prefetch=0))
    assert first != ids(table.batches(["id"], seed=6))
    batches.set_epoch(1)
    assert first != ids(batches) == ids(pickle.loads(pickle.dumps(batches)))
    with pytest.raises(IndexError):
        batches[5]


def test_a_batch_has_arrays_of_numbers_and_the_bytes_of_blobs(fixtures):
    batch = fixtures.table("items").batches(["id", "vector", "label"], batch_size=7)[0]
    want = official("items").take(batch["id"].tolist())
    assert (batch["vector"].shape, batch["vector"].dtype, batch["vector"].flags.writeable) == ((7, 8), "float32", True)
    assert (batch["vector"].tolist(), batch["label"]) == (want["vector"].to_pylist(), want["label"].to_pylist())
    for name in ("png_v2", "png_legacy", "png_binary"):
        table = fixtures.table(name)
        (rows,) = table.batches(["image", "_rowoffset"], format="arrow")
        assert rows["image"].to_pylist() == table.read_blobs("image", offsets=rows["_rowoffset"])


def test_mistakes_fail_at_once(fixtures):
    with pytest.raises(lanceql.Error, match="NOT_FOUND"):
        fixtures.table("items").batches(["lable"])
    for options in ({"batch_size": 0}, {"rank": 1}, {"format": "torch"}, {"prefetch": -1}):
        with pytest.raises(ValueError, match=next(iter(options))):
            fixtures.table("items").batches(**options)


def work(batches, pipe):
    for step in iter(pipe.recv, None):
        pipe.send(batches[step]["id"].tolist())


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_worker_that_is_kept_follows_the_epoch(fixtures, start):
    batches, context = fixtures.table("items").batches(["id"]), multiprocessing.get_context(start)
    ours, theirs = context.Pipe()
    worker = context.Process(target=work, args=(batches, theirs), daemon=True)
    worker.start()
    theirs.close()
    for epoch in range(2):
        batches.set_epoch(epoch)
        ours.send(2)
        assert batches[2]["id"].tolist() == ours.recv()
    ours.send(None)
    worker.join()


def test_workers_that_iterate_take_their_share(fixtures, monkeypatch):
    batches = fixtures.table("items").batches(["id"])
    whole = ids(batches)
    data = SimpleNamespace(get_worker_info=lambda: SimpleNamespace(id=1, num_workers=2))
    monkeypatch.setitem(sys.modules, "torch.utils.data", data)
    assert ids(batches) == whole[1::2]
