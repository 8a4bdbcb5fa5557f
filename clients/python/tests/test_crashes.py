"""Kills the client or the server at each request of a backfill, and then finishes it through a new server."""

import itertools
import os
import random
import resource
import signal
import sys
import threading
from collections import Counter

import lance
import lanceql
import pyarrow as pa
import pytest
from conftest import cells, server_process, stored

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork and prlimit"),
    pytest.mark.filterwarnings("ignore:lance is not fork-safe"),  # No child uses it.
]

ROWS, FRAGMENT_ROWS, BATCH_ROWS = 12, 6, 3
# addColumns and startBackfill, and for each fragment stagedRows, its batches and commitFragment.
STEPS = 2 + ROWS // FRAGMENT_ROWS * (2 + FRAGMENT_ROWS // BATCH_ROWS)


def payload(id):
    return bytes([id]) * (100_000 if id % 2 else 10)


def fill(client, folder):
    @lanceql.udf(data_type=lanceql.BlobType())
    def logged(id: int) -> bytes:
        with open(folder / "calls", "a") as calls:
            print(id, file=calls)
        return payload(id)

    table = client.table("t")
    if len(table.columns) == 1:
        table.add_columns({"out": logged})
    table.backfill("out", udf=logged, batch_size=BATCH_ROWS, concurrency=1)


@pytest.fixture
def folder(tmp_path):
    rows = pa.table({"id": range(ROWS)})
    lance.write_dataset(rows, tmp_path / "t.lance", max_rows_per_file=FRAGMENT_ROWS, data_storage_version="2.2")
    return tmp_path


def check_and_finish(folder):
    dataset = stored(folder, "t")
    assert cells(dataset, "id") == list(range(ROWS))
    values = cells(dataset, "out") if "out" in dataset.schema.names else []
    for start in range(0, len(values), FRAGMENT_ROWS):
        whole = [payload(id) for id in range(start, start + FRAGMENT_ROWS)]
        assert values[start : start + FRAGMENT_ROWS] in (whole, [None] * FRAGMENT_ROWS)
    with server_process(folder, "--allow-writes") as (url, _):
        fill(lanceql.connect(url), folder)
    assert cells(stored(folder, "t"), "out") == [payload(id) for id in range(ROWS)]
    repeated = [int(id) for id, calls in Counter((folder / "calls").read_text().split()).items() if calls > 1]
    assert len({id // BATCH_ROWS for id in repeated}) <= 1


# Every case ends by killing the server, so the first also stands for a server that dies between two requests.
@pytest.mark.parametrize(("victim", "during"), [("client", False), ("client", True), ("server", True)])
@pytest.mark.parametrize("step", range(STEPS))
def test_a_kill_at_each_step(folder, victim, step, during):
    with server_process(folder, "--allow-writes") as (url, server):
        if (child := os.fork()) == 0:
            try:
                lanceql._http._RETRY = lanceql._http._RETRY_UNSENT = False  # The server will not come back.
                kill = (os.getpid() if victim == "client" else server.pid, signal.SIGKILL)
                steps, mutate = itertools.count(), lanceql.Client._mutate

                def killing(*arguments, **keywords):
                    if next(steps) != step:
                        return mutate(*arguments, **keywords)
                    timer = threading.Timer(random.Random(step).uniform(0.001, 0.008) if during else 0, os.kill, kill)
                    timer.start()
                    try:
                        if not during:
                            timer.join()
                        return mutate(*arguments, **keywords)
                    finally:
                        timer.join()

                lanceql.Client._mutate = killing
                fill(lanceql.connect(url), folder)
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert (status if victim == "client" else server.wait(30)) == -signal.SIGKILL
    check_and_finish(folder)


@pytest.mark.parametrize("most_bytes", [0, 150, 150_000])
def test_a_disk_that_takes_no_more(folder, most_bytes, monkeypatch):
    monkeypatch.setattr(lanceql._mutations, "PAUSES_WHEN_BUSY", ())
    with server_process(folder, "--allow-writes") as (url, server):
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        with pytest.raises(lanceql.Error):
            fill(lanceql.connect(url), folder)
    check_and_finish(folder)
