"""Streams one large blob to many clients at once, checks every byte, and prints the server's peak memory.

It needs testdata/requirements.txt, and Linux.
"""

import argparse
import json
import random
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lance
import pyarrow as pa
from soak_server import DIRECT, serve

CHUNK = 1 << 20
QUERY = '{ table(name: "large") { take(offsets: [0]) { blob(column: "blob") { ... on Media { url } } } } }'


def download(url: str, content: bytes) -> bool:
    """Whether the URL gives exactly this content."""
    with DIRECT.open(url, timeout=120) as reply:
        position = 0
        while chunk := reply.read(CHUNK):
            if not content.startswith(chunk, position):
                return False
            position += len(chunk)
    return position == len(content)


def main() -> None:
    """Exit with a message if any client got wrong bytes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mebibytes", type=int, default=1024)
    parser.add_argument("--clients", type=int, default=20)
    options = parser.parse_args()
    noise = random.Random(1)
    content = b"".join(noise.randbytes(CHUNK) for _ in range(options.mebibytes))

    with tempfile.TemporaryDirectory() as database:
        rows = pa.table([lance.blob_array([content])], schema=pa.schema([lance.blob_field("blob")]))
        lance.write_dataset(rows, f"{database}/large.lance", data_storage_version="2.2")
        with serve(Path(database)) as server, ThreadPoolExecutor(options.clients) as clients:
            body = json.dumps({"query": QUERY}).encode()
            request = urllib.request.Request(server.url + "/graphql", body, {"Content-Type": "application/json"})
            with DIRECT.open(request, timeout=60) as reply:
                url = json.load(reply)["data"]["table"]["take"][0]["blob"]["url"]
            start = time.monotonic()
            right = sum(clients.map(lambda _: download(url, content), range(options.clients)))
            seconds = time.monotonic() - start
            peak = server.peak_resident_bytes()
            cpu_seconds = server.metrics()["process_cpu_seconds_total"]

    print(f"{options.mebibytes} MiB to {options.clients} clients in {seconds:.1f} s")
    print(f"server: {peak / 1e6:.0f} MB resident at its peak, {cpu_seconds:.1f} s of CPU")
    if right != options.clients:
        raise SystemExit(f"{options.clients - right} clients got wrong bytes")


if __name__ == "__main__":
    main()
