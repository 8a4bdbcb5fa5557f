"""One way to ask any contestant for an answer, or to time it for a round."""

import json
import statistics
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import processes
import tables
import workloads
from answers import digest
from inputs import RANGE_BYTES
from processes import Process, Server, Worker
from queries import SEGMENT_URLS
from workloads import Workload


@dataclass(frozen=True)
class Round:
    """One contestant's turn. Times are in seconds."""

    latencies: list[float]
    seconds: float
    cpu_seconds: float
    generator_cpu_seconds: float | None

    @property
    def median(self) -> float:
        return statistics.median(self.latencies)

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds


@dataclass
class Field:
    """Starts each contestant when it is first needed, and has `stack` stop it."""

    stack: ExitStack
    database: Path
    size: tables.Size
    scratch: Path
    lanceql: Path
    driver: Path
    profile: Path | None

    def __post_init__(self) -> None:
        self.running: dict[str, Process] = {}
        self.generator = Worker(self.driver)
        self.stack.callback(self.generator.stop)

    def start_server(self, name: str) -> Server:
        if name == workloads.LANCEQL:
            return processes.start_lanceql(self.lanceql, self.database, self.scratch)
        if name == workloads.NGINX:
            return processes.start_nginx(self.database, self.scratch)
        workers = processes.CORES if name == workloads.PYTHON_WORKERS else 1
        return processes.start_python_server(self.database, self.scratch, workers)

    def peak_memory(self, name: str, work: Workload, inputs: list[Any]) -> int:
        """The most that a new process has resident while it answers these."""
        with ExitStack() as stack:
            alone = replace(self, stack=stack, profile=None)
            for given in inputs:
                alone.answer(name, work, work.table, given)
            return alone.process(name).memory("VmHWM")

    def process(self, name: str) -> Process:
        if name == workloads.TYPED:
            return self.process(workloads.LANCEQL)
        if name not in self.running:
            started: Process
            if name == workloads.LIBRARY:
                started = Worker(self.driver, f"-cpuprofile={self.profile or ''}")
            elif name == workloads.ENGINE:
                started = Worker(sys.executable, processes.HERE / "engine.py")
            elif name == workloads.VIPS:
                started = Worker(sys.executable, processes.HERE / "vips.py")
            elif name == workloads.CLIENT:
                server = self.process(workloads.LANCEQL)
                assert isinstance(server, Server)
                started = Worker(sys.executable, processes.HERE / "client.py", f"http://127.0.0.1:{server.port}")
            else:
                started = self.start_server(name)
            self.stack.callback(started.stop)
            if isinstance(started, Server):
                started.wait_until_listening()
            self.running[name] = started
        return self.running[name]

    def segment_paths(self, name: str, server: Server) -> list[str]:
        if name == workloads.NGINX:
            return ["/" + path for path in tables.side_files(self.database)]
        request = SEGMENT_URLS.request("segments", list(range(self.size.segments)))
        paths: list[str] = SEGMENT_URLS.answer(server, server.query(*request))
        return paths

    def answer(self, name: str, work: Workload, table: str, given: Any) -> Any:
        process = self.process(name)
        if isinstance(process, Worker):
            location = str(self.database / f"{table}.lance")
            return process.ask(call=work.call, table=location, inputs=[given], seconds=0)["answer"]
        assert isinstance(process, Server)
        if query := work.query_for(name):
            return query.answer(process, process.query(*query.request(table, given)))
        path = self.segment_paths(name, process)[given[0]]
        return digest(process.fetch(path, {"Range": byte_range(given[1])}))

    def time(self, name: str, work: Workload, table: str, inputs: list[Any], seconds: float) -> Round:
        process = self.process(name)
        if isinstance(process, Worker):
            location = str(self.database / f"{table}.lance")
            result = process.ask(call=work.call, table=location, inputs=inputs, seconds=seconds)
            return Round(result["latencies"], result["seconds"], result["cpu_seconds"], None)
        assert isinstance(process, Server)
        host = f"HTTP/1.1\r\nHost: 127.0.0.1:{process.port}\r\n"
        if query := work.query_for(name):
            head = f"{host}Content-Type: application/json\r\n"
            posts = ((path, json.dumps(body)) for path, body in (query.request(table, i) for i in inputs))
            requests = [f"POST {path} {head}Content-Length: {len(body)}\r\n\r\n{body}" for path, body in posts]
        else:
            paths = self.segment_paths(name, process)
            requests = [f"GET {paths[i]} {host}Range: {byte_range(at)}\r\n\r\n" for i, at in inputs]
        cpu = process.cpu_seconds()
        result = self.generator.ask(
            call="http",
            port=process.port,
            connections=work.connections,
            inputs=requests,
            seconds=seconds,
            **work.load,
        )
        cpu = process.cpu_seconds() - cpu
        return Round(result["latencies"], result["seconds"], cpu, result["cpu_seconds"])


def byte_range(start: int) -> str:
    return f"bytes={start}-{start + RANGE_BYTES - 1}"
