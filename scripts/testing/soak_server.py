"""Starts `lanceql serve` on loopback for a measurement, and reads its metrics."""

import contextlib
import os
import re
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Server:
    """A running server."""

    url: str
    pid: int

    def metrics(self) -> dict[str, float]:
        """Every series, by its name and labels."""
        with DIRECT.open(self.url + "/metrics", timeout=60) as reply:
            lines = reply.read().decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def peak_resident_bytes(self) -> int:
        """The most memory that it has had, on Linux."""
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0])


@contextlib.contextmanager
def serve(database: Path, *flags: str) -> Iterator[Server]:
    """Serve with $LANCEQL_BIN, or else with a build of this clone."""
    with tempfile.TemporaryDirectory() as scratch:
        binary = os.environ.get("LANCEQL_BIN") or str(Path(scratch, "lanceql"))
        if not os.environ.get("LANCEQL_BIN"):
            subprocess.run(["go", "build", "-o", binary, "./cmd/lanceql"], cwd=ROOT, check=True)
        # An expected 410 is logged at the level below this one.
        command = [binary, "serve", str(database), "--listen", "127.0.0.1:0", "--log-level", "warn", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                started = process.stdout.readline() if process.stdout else ""
                if not started:
                    raise SystemExit("the server did not start")
                yield Server(started.split()[-1], process.pid)
            finally:
                process.terminate()
