"""Fills a Blob v2 column from one function, through LanceQL and with pylance's own `add_columns`.

Each turn has a new table, a new server and a new process, which runs this file, so that its peak memory is its own.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
from processes import BenchmarkError, Server, free_port

if TYPE_CHECKING:
    from report import Report

BLOB_BYTES = 1_000_000
FRAGMENTS = 4
# pylance holds a batch's values in memory, and its default batch would be a whole fragment.
ENGINE_BATCH_ROWS = 16
MOST_ROUNDS = 3
SLOWDOWN_TARGET = 1.5
MEMORY_TARGET = 300e6


def payload(id: int) -> bytes:
    """It costs next to nothing, so that the time is that of writing."""
    return id.to_bytes(8, "little") * (BLOB_BYTES // 8)


def fill_through_server(url: str) -> float:
    import lanceql

    began = time.perf_counter()
    table = lanceql.connect(url).table("filled")
    table.add_columns({"blob": lanceql.udf(data_type=lanceql.BlobType())(payload)})
    table.backfill("blob")
    return time.perf_counter() - began


def fill_with_engine(location: str) -> float:
    import lance

    schema = pa.schema([lance.blob_field("blob")])

    def payloads(batch: pa.RecordBatch) -> pa.RecordBatch:
        return pa.record_batch([lance.blob_array([payload(id) for id in batch["id"].to_pylist()])], schema=schema)

    began = time.perf_counter()
    function = lance.batch_udf(output_schema=schema)(payloads)
    lance.dataset(location).add_columns(function, read_columns=["id"], batch_size=ENGINE_BATCH_ROWS)
    return time.perf_counter() - began


def in_new_process(target: str | Path) -> tuple[float, int]:
    """The seconds, and the peak resident bytes."""
    done = subprocess.run([sys.executable, __file__, target], stdout=subprocess.PIPE, check=False)
    if done.returncode:
        raise BenchmarkError("a backfill failed; its reason is above")
    seconds, peak = json.loads(done.stdout)
    return seconds, peak


class Turn(NamedTuple):
    seconds: float
    # What the disk then still took to write. The engine returns before its files are durable.
    syncing: float
    peaks: list[int]


def turn(binary: Path | None, rows: int, scratch: Path) -> Turn:
    """Without a binary it is the engine's turn."""
    import lance

    location = scratch / "backfill" / "filled.lance"
    ids = pa.table({"id": range(rows)})
    lance.write_dataset(ids, location, max_rows_per_file=-(-rows // FRAGMENTS), data_storage_version="2.2")
    os.sync()
    if binary is None:
        seconds, *peaks = in_new_process(location)
    else:
        port = free_port()
        server = Server([binary, "serve", location.parent, "--listen", str(port), "--allow-writes"], port, scratch)
        try:
            server.wait_until_listening()
            seconds, *peaks = *in_new_process(f"http://127.0.0.1:{port}"), server.memory("VmHWM")
        finally:
            server.stop()
    began = time.perf_counter()
    os.sync()
    syncing = time.perf_counter() - began
    for id, blob in enumerate(lance.dataset(location).take_blobs("blob", indices=list(range(rows)))):
        if blob is None or blob.read() != payload(id):
            raise BenchmarkError(f"a backfill left a wrong value in row {id}")
    shutil.rmtree(location.parent)
    return Turn(seconds, syncing, [int(peak) for peak in peaks])


def compare(report: "Report", binary: Path, rows: int, rounds: int, scratch: Path) -> None:
    from report import duration, mebibytes, verdict
    from workloads import ENGINE

    turns: dict[Path | None, list[Turn]] = {binary: [], None: []}
    for number in range(min(rounds, MOST_ROUNDS)):
        for who in reversed(turns) if number % 2 else turns:
            turns[who].append(turn(who, rows, scratch))
    title = f"Backfill {rows * BLOB_BYTES / 1e9:g} GB of blobs"
    for peer, synced, aim in (ENGINE, 0, round(1 / SLOWDOWN_TARGET, 3)), (f"{ENGINE}, then `sync`", 1, None):
        ours, theirs = ([done.seconds + synced * done.syncing for done in results] for results in turns.values())
        ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
        our_text, their_text = (duration(statistics.median(times)) for times in (ours, theirs))
        report.compare(title, our_text, peer, their_text, ratios, aim)
    engine = mebibytes(max(done.peaks[0] for done in turns[None]))
    for i, side in enumerate(("client", "server")):
        peak = max(done.peaks[i] for done in turns[binary])
        target = verdict(f"under {MEMORY_TARGET / 1e6:g} MB", peak < MEMORY_TARGET)
        report.peaks.rows.append([f"{title}: the {side}", mebibytes(peak), ENGINE, engine, target])


if __name__ == "__main__":
    pa.array([0])  # The first use imports pandas, for either side.
    took = (fill_through_server if sys.argv[1].startswith("http://") else fill_with_engine)(sys.argv[1])
    # getrusage would count the parent's memory before the exec.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(json.dumps([took, int(kibibytes) << 10]))
