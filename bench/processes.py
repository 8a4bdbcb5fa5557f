"""The programs that take part. Servers listen on 127.0.0.1 only."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))
START_SECONDS = 120


class BenchmarkError(Exception):
    """The run cannot give figures that mean anything."""


class Process:
    """A child and its descendants."""

    def __init__(self, command: Sequence[str | Path], **options: Any) -> None:
        self.child = subprocess.Popen(command, start_new_session=True, text=True, **options)

    def stop(self) -> None:
        if self.child.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.child.stdin.close()
        else:
            self.child.terminate()
        try:
            self.child.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()

    def family(self) -> list[tuple[Path, list[str]]]:
        """The /proc folder of each process in the child's session, and its stat from field 3."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if os.getsid(int(folder.name)) == self.child.pid:
                    stat = (folder / "stat").read_text()
                    found.append((folder, stat.rpartition(")")[2].split()))
            except OSError:  # it ended meanwhile
                continue
        return found

    def cpu_seconds(self) -> float:
        ticks = sum(int(stat[11]) + int(stat[12]) for _, stat in self.family())
        return ticks / os.sysconf("SC_CLK_TCK")

    def memory(self, field: str) -> int:
        """Bytes of VmRSS (resident now) or VmHWM (at the peak)."""
        return sum(
            int(line.split()[1]) << 10
            for folder, _ in self.family()
            for line in (folder / "status").read_text().splitlines()
            if line.startswith(field + ":")
        )


class Worker(Process):
    """bench/driver, engine.py or client.py."""

    def __init__(self, *command: str | Path) -> None:
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, **job: Any) -> dict[str, Any]:
        assert self.child.stdin
        assert self.child.stdout
        print(json.dumps(job), file=self.child.stdin, flush=True)
        line = self.child.stdout.readline()
        if not line:
            raise BenchmarkError(f"a worker failed during {job['call']}; its reason is above")
        result: dict[str, Any] = json.loads(line)
        return result


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Server(Process):
    def __init__(self, command: Sequence[str | Path], port: int, scratch: Path, **environment: str) -> None:
        self.port = port
        self.log = scratch / f"{port}.log"
        with self.log.open("w") as log:
            super().__init__(command, stdout=log, stderr=log, env=os.environ | environment)

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self.child.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.001)
        raise BenchmarkError(f"a server did not start:\n{self.log.read_text()}")

    @contextlib.contextmanager
    def open(self, path: str, headers: dict[str, str], body: str | None = None) -> Iterator[http.client.HTTPResponse]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=START_SECONDS)
        try:
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            if response.status not in (http.HTTPStatus.OK, http.HTTPStatus.PARTIAL_CONTENT):
                raise BenchmarkError(f"{path} gave {response.status}: {response.read(500)!r}")
            yield response
        finally:
            connection.close()

    def fetch(self, path: str, headers: dict[str, str], body: str | None = None) -> bytes:
        with self.open(path, headers, body) as response:
            return response.read()

    def query(self, path: str, body: dict[str, Any]) -> Any:
        """The `table` of a query's answer."""
        reply = json.loads(self.fetch(path, {"Content-Type": "application/json"}, json.dumps(body)))
        if reply.get("errors"):
            raise BenchmarkError(f"{body['query']} gave {reply['errors'][:3]}")
        return reply["data"]["table"]


def start_lanceql(binary: Path, database: Path, scratch: Path) -> Server:
    port = free_port()
    # There are few photographs, and each request is to render its own.
    options = ["--listen", f"127.0.0.1:{port}", "--thumbnail-cache-bytes", "0"]
    return Server([binary, "serve", database, *options], port, scratch)


def start_python_server(database: Path, scratch: Path, workers: int) -> Server:
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --workers {workers} --loop uvloop --http httptools"
    command: list[str | Path] = [sys.executable, "-m", "uvicorn", "python_server:app"]
    command += ["--app-dir", HERE, "--no-access-log", *options.split()]
    return Server(command, port, scratch, DATABASE=str(database))


def find_nginx() -> str:
    binary = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not binary:
        raise BenchmarkError("the range workloads need nginx on the PATH")
    return binary


def start_nginx(database: Path, scratch: Path) -> Server:
    port = free_port()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    configuration = scratch / "nginx.conf"
    # Started as root, its workers would become a user that cannot read a private folder.
    configuration.write_text(f"""
        {"user root;" if os.geteuid() == 0 else ""}
        daemon off; worker_processes {CORES}; pid nginx.pid; error_log stderr;
        events {{}}
        http {{
            access_log off; sendfile on; tcp_nopush on; open_file_cache max=100;
            keepalive_requests 1000000;
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{ listen 127.0.0.1:{port} reuseport; root "{database}"; }}
        }}""")
    return Server([find_nginx(), "-e", "stderr", "-p", scratch, "-c", configuration], port, scratch)
