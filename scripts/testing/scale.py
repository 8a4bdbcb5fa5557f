"""Measures how filters, sorts, statistics and exports grow from 1 to 10 million rows.

    scale.py LANCEQL FOLDER [--rounds N] [--only TEXT]

It writes the two tables into FOLDER unless they are there. Each measurement is the first request to a new server,
so no cache of the server's helps. It prints the medians of time and the highest peak of resident memory. Linux only.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lance
import numpy as np
import pyarrow as pa

SIZES = (1_000_000, 10_000_000)
FIGURES = "{ min max mean histogram { count } topValues { value count } }"
PAGE = "{ nodes { rowId } }"
# DEEP stands for nine tenths of the rows.
CASES = {
    "count, two comparisons": """rows(first: 0, where: "label = 'label 7' AND score > 0.5") { totalCount }""",
    "count, `ILIKE`": """rows(first: 0, where: "name ILIKE '%ABC%'") { totalCount }""",
    "last tenth, no order": f"rows(first: 100, offset: DEEP) {PAGE}",
    "first page by a float": f'rows(first: 100, orderBy: {{column: "score"}}) {PAGE}',
    "first page by text": f'rows(first: 100, orderBy: {{column: "name", descending: true}}) {PAGE}',
    "last tenth by a float": f'rows(first: 100, offset: DEEP, orderBy: {{column: "score"}}) {PAGE}',
    "statistics, 20 labels": f'column(path: "label") {{ statistics {FIGURES} }}',
    "statistics, distinct floats": f'column(path: "score") {{ statistics {FIGURES} }}',
    "statistics, distinct text": f'column(path: "name") {{ statistics {FIGURES} }}',
    "export": 'exportUrl(columns: ["id", "score"])',
    "export, ordered": 'exportUrl(columns: ["id", "score"], orderBy: {column: "score"})',
}


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def batches(rows: int) -> Iterator[pa.RecordBatch]:
    rng, size = np.random.default_rng(1), 250_000
    labels = pa.array([f"label {i}" for i in range(20)])
    for start in range(0, rows, size):
        yield pa.record_batch(
            {
                "id": np.arange(start, start + size),
                "label": labels.take(rng.integers(0, len(labels), size)),
                "score": rng.random(size),
                "name": [f"item {n:016x}" for n in rng.integers(0, 2**63, size).tolist()],
            }
        )


def request(base: str, query: str) -> None:
    body = json.dumps({"query": query}).encode()
    with urllib.request.urlopen(
        urllib.request.Request(f"{base}/graphql", body, {"Content-Type": "application/json"})
    ) as reply:
        answer: dict[str, Any] = json.load(reply)
    if "errors" in answer:
        raise RuntimeError(answer["errors"])
    if url := answer["data"]["table"].get("exportUrl"):
        with urllib.request.urlopen(url) as stream:
            while stream.read(1 << 20):
                pass


def wait_for(port: int) -> None:
    for _ in range(1000):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    raise TimeoutError("the server did not start")


def cpu_seconds(pid: int) -> float:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure(binary: str, folder: Path, rows: int, field: str) -> Measurement:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [binary, "serve", os.fspath(folder), "--listen", f"127.0.0.1:{port}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(port)
            query = f'{{ table(name: "rows_{rows}") {{ {field.replace("DEEP", str(rows * 9 // 10))} }} }}'
            started, cpu_before = time.perf_counter(), cpu_seconds(server.pid)
            request(f"http://127.0.0.1:{port}", query)
            seconds = time.perf_counter() - started
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
            return Measurement(seconds, cpu_seconds(server.pid) - cpu_before, int(peak) * 1024 / 1e6)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the cases whose names hold this text")
    args = parser.parse_args()
    for rows in SIZES:
        if not (path := args.folder / f"rows_{rows}.lance").exists():
            lance.write_dataset(batches(rows), path, schema=next(batches(rows)).schema)
    print("| Work | 1M rows: time, CPU | 10M rows: time, CPU | Ratio of CPU | Peak resident, 1M and 10M |")
    print("| --- | --- | --- | --- | --- |")
    for name, field in CASES.items():
        if args.only not in name:
            continue
        rounds = [[measure(args.binary, args.folder, rows, field) for rows in SIZES] for _ in range(args.rounds)]
        by_size = list(zip(*rounds, strict=True))
        times = [
            f"{statistics.median(m.seconds for m in runs) * 1e3:,.0f} ms, "
            f"{statistics.median(m.cpu_seconds for m in runs) * 1e3:,.0f} ms"
            for runs in by_size
        ]
        ratio = statistics.median(large.cpu_seconds / small.cpu_seconds for small, large in rounds)
        peaks = ", ".join(f"{max(m.megabytes for m in runs):.0f} MB" for runs in by_size)
        print(f"| {name} | {' | '.join(times)} | {ratio:.1f} | {peaks} |", flush=True)


if __name__ == "__main__":
    main()
