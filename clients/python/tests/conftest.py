"""Starts the real server, which LANCEQL_BIN names, on the repository's test tables."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import lance
import lanceql
import pytest

TESTDATA = Path(__file__).resolve().parents[3] / "testdata"


def official(name):
    return lance.dataset(TESTDATA / "tables" / f"{name}.lance")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()


@contextmanager
def running(database, *flags):
    with server_process(database, *flags) as (url, _):
        yield url


@contextmanager
def server_process(database, *flags):
    if "LANCEQL_BIN" not in os.environ:
        pytest.fail("set LANCEQL_BIN to a built lanceql")
    address = free_address()
    url = "{}:{}".format(*address)
    with subprocess.Popen([os.environ["LANCEQL_BIN"], "serve", database, "--listen", url, *flags]) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(address) == 0:
                        break
                time.sleep(0.02)
            yield f"http://{url}", server
        finally:
            server.kill()


@pytest.fixture
def serve():
    """Starts a server of the test's own, and gives its URL."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(running(*arguments))


@pytest.fixture(scope="session")
def fixtures():
    with running(TESTDATA / "tables") as url:
        yield lanceql.connect(url)


@pytest.fixture(scope="session")
def demo():
    with running(TESTDATA / "demo") as url:
        yield lanceql.connect(url)


@pytest.fixture
def writable(serve, tmp_path):
    """A client of a server that writes to tmp_path."""
    return lanceql.connect(serve(tmp_path, "--allow-writes"))


def stored(folder, name):
    """The latest version as pylance reads it, once pylance has validated it."""
    dataset = lance.dataset(folder / f"{name}.lance")
    dataset.validate()
    return dataset


def cells(dataset, column):
    return dataset.scanner(columns=[column], blob_handling="all_binary").to_table()[0].to_pylist()
