"""Reads a table from many connections while pylance appends, deletes, compacts and cleans up.

It fails on any wrong answer, and if the server's memory, goroutines or open files keep growing.
It needs testdata/requirements.txt, and Linux or macOS.
"""

import argparse
import asyncio
import statistics
import tempfile
import threading
from pathlib import Path

from soak_client import Client, Shared
from soak_server import Server, serve
from soak_table import Writer

# What is watched: its title, its series, its unit, and how much it may rise whatever its size.
GAUGES = (
    ("resident MB", "process_resident_memory_bytes", 1e6, 20),
    ("goroutines", "go_goroutines", 1, 100),
    ("open files", "process_open_fds", 1, 30),
)
PARTS = 5
SAMPLES = 300
ALLOWED_GROWTH = 1.2
# A shorter run is all warm-up, so its growth is not judged.
SETTLED_SECONDS = 120


async def load(
    server: Server, writer: Writer, seconds: float, connections: int
) -> tuple[Shared, list[dict[str, float]]]:
    """Run the writer and the clients, and sample the server's metrics meanwhile."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    shared = Shared(server.url, writer)
    stop = threading.Event()
    writing = asyncio.create_task(asyncio.to_thread(writer.run, stop))
    reading = asyncio.gather(*(Client(shared, seed).run(deadline) for seed in range(connections)))
    samples: list[dict[str, float]] = []
    try:
        while len(samples) < PARTS or (loop.time() < deadline and not writing.done()):
            samples.append(await asyncio.to_thread(server.metrics))
            await asyncio.sleep(seconds / SAMPLES)
    finally:
        stop.set()
    await writing
    await reading
    return shared, samples


def report_gauges(samples: list[dict[str, float]], idle: dict[str, float]) -> list[str]:
    """Print each gauge's median over each fifth of the run. Return those that grew after the first, the warm-up."""
    print(f"{'':12}{'median of each fifth':^{8 * PARTS}}{'peak':>8}{'after':>8}")
    growing = []
    for title, series, unit, slack in GAUGES:
        values = [sample[series] / unit for sample in samples]
        fifths = [
            statistics.median(values[len(values) * i // PARTS : len(values) * (i + 1) // PARTS]) for i in range(PARTS)
        ]
        print(f"{title:12}" + "".join(f"{value:8.0f}" for value in (*fifths, max(values), idle[series] / unit)))
        if fifths[-1] > max(fifths[1:3]) * ALLOWED_GROWTH + slack:
            growing.append(f"{title} kept growing")
    return growing


async def soak(seconds: float, connections: int) -> list[str]:
    """Run the test, print its figures, and return its faults."""
    with tempfile.TemporaryDirectory() as database:
        writer = Writer(Path(database, "soak.lance"))
        with serve(Path(database)) as server:
            before = server.metrics()
            shared, samples = await load(server, writer, seconds, connections)
            await asyncio.sleep(2)
            idle = server.metrics()

    requests = sum(count for name, count in idle.items() if name.startswith("lanceql_http_requests_total"))
    print(f"{seconds:.0f} s, {connections} connections, {requests:.0f} requests, {len(shared.wrong)} wrong answers")
    print("checked:", dict(shared.outcomes))
    print("written:", dict(writer.operations))
    growing = report_gauges(samples, idle)
    faults = shared.wrong[:20] + (growing if seconds >= SETTLED_SECONDS else [])
    if idle["go_goroutines"] > before["go_goroutines"] + 10:
        faults.append(f"goroutines went from {before['go_goroutines']:.0f} to {idle['go_goroutines']:.0f}")
    if idle["lanceql_reserved_memory_bytes"]:
        faults.append("memory is still reserved")
    if not shared.outcomes["ranges"] or not shared.outcomes["pages"]:
        faults.append("no range or no page was checked")
    return faults


def main() -> None:
    """Exit with the faults, if there are any."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--connections", type=int, default=200)
    options = parser.parse_args()
    if faults := asyncio.run(soak(options.seconds, options.connections)):
        raise SystemExit("\n".join(faults))


if __name__ == "__main__":
    main()
