"""Runs LanceQL and its peers in turn, checks that they agree, and prints Markdown tables.

docs/benchmarks.md gives the method. A missed target is reported; only a wrong answer or a failure
makes the exit status non-zero.
"""

import argparse
import math
import os
import random
import re
import signal
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import backfill
import lance
import tables
from answers import look_alike
from contestants import Field, Round
from processes import CORES, BenchmarkError
from queries import ONE_ROW
from recall import exact_distances, recall
from report import Report, duration, mebibytes
from workloads import BASIC, ENGINE, LANCEQL, PYTHON, WORKLOADS, Workload

START_TARGET = 5
MEMORY_TARGET = 3


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def same(a: Any, b: Any) -> bool:
    """Equality, but for distances, whose sums are taken in different orders, and for pictures. Cells are exact."""
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict) and "means" in a:
        return look_alike(a, b)
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-4)
    return bool(a == b)


@dataclass
class Benchmark:
    field: Field
    rounds: int
    seconds: float
    source: random.Random
    report: Report

    def draw(self, work: Workload, table: str, count: int) -> list[Any]:
        size = self.field.size
        return [work.draw(self.source, size, size.rows_of(table)) for _ in range(count)]

    def check(self, work: Workload, table: str, peers: list[str]) -> None:
        for given in self.draw(work, table, work.checks):
            ours = self.field.answer(work.ours, work, table, given)
            for peer in peers:
                theirs = self.field.answer(peer, work, table, given)
                if not same(ours, theirs):
                    raise BenchmarkError(
                        f"{work.name} on {table}: {work.ours} and {peer} disagree\n"
                        f"input:  {given!r:.300}\nours:   {ours!r:.600}\ntheirs: {theirs!r:.600}"
                    )

    def recalls(self, work: Workload, names: list[str]) -> dict[str, float]:
        queries = self.draw(work, work.table, work.checks)
        distances = exact_distances(self.field.database / f"{work.table}.lance", queries)
        answers = {name: [self.field.answer(name, work, work.table, query) for query in queries] for name in names}
        return {name: recall(name, answers[name], distances) for name in names}

    def alternate(self, work: Workload, turns: list[tuple[str, str]]) -> list[list[Round]]:
        """Time each (contestant, table) once a round, reversing the order every time.

        A first round only warms up. Within a round, those who read one table get the same inputs.
        """
        for table in sorted({table for _, table in turns}, reverse=True):
            settle(self.field.database / f"{table}.lance")
        count = max(math.ceil(work.most_per_second * self.seconds), work.connections)
        results: dict[tuple[str, str], list[Round]] = {turn: [] for turn in turns}
        for number in range(1 + self.rounds):
            inputs = {table: self.draw(work, table, count) for table in sorted({t for _, t in turns})}
            for name, table in turns if number % 2 else reversed(turns):
                timed = self.field.time(name, work, table, inputs[table], self.seconds)
                results[name, table].append(timed)
        return [results[turn][1:] for turn in turns]

    def against_peers(self, work: Workload) -> None:
        log(work.name)
        names = [work.ours, *work.peers]
        recalls = {}
        if work.approximate:
            recalls = self.recalls(work, names)
        else:
            self.check(work, work.table, list(work.peers))
        rounds = self.alternate(work, [(name, work.table) for name in names])
        self.report.add_workload(work, dict(zip(names, rounds, strict=True)), recalls)
        if work.memory_limit:
            inputs = self.draw(work, work.table, self.rounds)
            self.report.add_peaks(work, {name: self.field.peak_memory(name, work, inputs) for name in names})

    def at_ten_times(self, work: Workload) -> None:
        assert work.growth
        log(f"{work.name} at 10 times the {work.growth.of}")
        self.check(work, work.growth.large, [ENGINE if work.call else PYTHON])
        turns = [(work.ours, work.growth.small), (work.ours, work.growth.large)]
        self.report.add_growth(work, *self.alternate(work, turns))

    def memory(self) -> None:
        running = self.field.running
        resident = {name: process.memory("VmRSS") for name, process in running.items()}
        for name, process in running.items():
            peak = process.memory("VmHWM")
            self.report.memory.rows.append([name, mebibytes(resident[name]), mebibytes(peak)])
        if LANCEQL in running and PYTHON in running:
            ours, theirs = mebibytes(resident[LANCEQL]), mebibytes(resident[PYTHON])
            ratios = [resident[PYTHON] / resident[LANCEQL]]
            title = "Resident memory after the run"
            self.report.compare(title, ours, PYTHON, theirs, ratios, MEMORY_TARGET)

    def first_answer(self, name: str, offset: int) -> tuple[float, Any]:
        began = time.perf_counter()
        server = self.field.start_server(name)
        try:
            server.wait_until_listening()
            answer = server.query(*ONE_ROW.request("photos", [offset]))
            return time.perf_counter() - began, answer
        finally:
            server.stop()

    def start(self) -> None:
        log("start")
        ours, theirs = [], []
        for _ in range(self.rounds):
            offset = self.source.randrange(self.field.size.rows)
            our_time, our_answer = self.first_answer(LANCEQL, offset)
            their_time, their_answer = self.first_answer(PYTHON, offset)
            if our_answer != their_answer:
                raise BenchmarkError(f"first answers differ: {our_answer} and {their_answer}")
            ours.append(our_time)
            theirs.append(their_time)
        ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
        our_text, their_text = (duration(statistics.median(times)) for times in (ours, theirs))
        title = "Start to first answer"
        self.report.compare(title, our_text, PYTHON, their_text, ratios, START_TARGET)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    names = [*(work.name for work in WORKLOADS), "start", "backfill"]
    add("--size", choices=tables.SIZES, default="full", help="full needs 13 GB of disk")
    add("--only", choices=names, action="append", help="run just this workload (repeatable)")
    add("--no-growth", action="store_true", help="leave out the tables of ten times the rows or cell size")
    add("--data", type=Path, help="keep the tables in this folder, and reuse those already there")
    add("--rounds", type=int, default=9, help="rounds for each comparison (default: 9)")
    add("--seconds", type=float, default=0.5, help="a contestant's turn in a round (default: 0.5)")
    add("--seed", type=int, help="repeat an earlier run's random rows")
    add("--profile", type=Path, help="write a CPU profile of the lance/ workloads to this file")
    add("--lanceql", type=Path, required=True, help=argparse.SUPPRESS)
    add("--driver", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not 0 < arguments.seconds <= 60:
        parser.error("--rounds must be at least 1, and --seconds above 0 and at most 60")
    arguments.only = arguments.only or names
    return arguments


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{CORES} vCPU {model[1] if model else os.uname().machine}, Linux"


def run(arguments: argparse.Namespace, stack: ExitStack) -> str:
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lanceql-bench-")))
    size = tables.SIZES[arguments.size]
    database = (arguments.data or scratch).resolve() / arguments.size
    database.mkdir(parents=True, exist_ok=True)
    chosen = [work for work in WORKLOADS if work.name in arguments.only]
    growing = [work for work in chosen if work.growth and not arguments.no_growth]
    needed = {work.table for work in chosen}
    needed |= {"photos"} if "start" in arguments.only else set()
    needed |= {table for work in growing if work.growth for table in (work.growth.small, work.growth.large)}
    for table in sorted(needed):
        tables.ensure(database, table, size, log)

    seed = random.randrange(10**6) if arguments.seed is None else arguments.seed
    field = Field(stack, database, size, scratch, arguments.lanceql, arguments.driver, arguments.profile)
    bench = Benchmark(field, arguments.rounds, arguments.seconds, random.Random(seed), Report())
    for work in chosen:
        if work in BASIC:
            bench.against_peers(work)
    if "start" in arguments.only:
        bench.start()
    bench.memory()  # before the tables that the Python server never reads
    for work in chosen:
        if work not in BASIC:
            bench.against_peers(work)
    for work in growing:
        bench.at_ten_times(work)
    if "backfill" in arguments.only:
        log("backfill")
        backfill.compare(bench.report, arguments.lanceql, size.rows // 50, arguments.rounds, scratch)
    return (
        f"{size.rows:,} rows; {hardware()}; pylance {lance.__version__}; "
        f"rounds: {arguments.rounds} × {arguments.seconds:g} s; seed {seed}.\n\n{bench.report}"
    )


def settle(table: Path) -> None:
    """Get a table written out and into the page cache, so that no turn waits for the disk.

    It comes before each workload, because some hosts take back pages that have been idle for a minute.
    """
    buffer = bytearray(1 << 20)
    for path in table.rglob("*"):
        if path.is_file():
            with path.open("rb", buffering=0) as file:
                os.fsync(file.fileno())
                while file.readinto(buffer):
                    pass


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            print(run(arguments, stack))
    except BenchmarkError as error:
        log(f"bench: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
