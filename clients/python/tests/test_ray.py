import os
import tempfile
import uuid

import lanceql
import pyarrow as pa
import pytest
from conftest import cells, stored


@pytest.fixture
def local_ray(monkeypatch):
    """A real instance that listens on 127.0.0.1, and contacts nothing else."""
    # Otherwise Ray finds its node's address by the route to a public DNS server, and listens there.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    ray = pytest.importorskip("ray")
    assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before its settings were made"
    with pytest.raises(RuntimeError, match="ray.init"):
        lanceql.RayExecutor()
    # Even with the dashboard and the statistics off, this process would ask the clouds' metadata services where it is.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *arguments, **keywords: None)
    with tempfile.TemporaryDirectory(prefix="ray") as scratch:  # pytest's own paths are too long for a socket
        ray.init(
            address="local",
            num_cpus=2,
            resources={"TPU": 0},  # Looking into a TPU asks a metadata service too.
            include_dashboard=False,
            object_store_memory=100 << 20,
            _node_ip_address="127.0.0.1",
            _temp_dir=scratch,
        )
        try:
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
            yield
        finally:
            ray.shutdown()


def test_a_backfill_runs_on_ray(writable, tmp_path, local_ray):
    @lanceql.udf(data_type=pa.struct([lanceql.blob_field("data"), ("process", pa.int64()), ("instance", pa.string())]))
    class Model:
        def __init__(self, broken):
            self.broken, self.instance = broken, uuid.uuid4().hex

        def __call__(self, id):
            if id == self.broken:
                raise KeyError(id)
            return {"data": bytes([id]) * 70_000, "process": os.getpid(), "instance": self.instance}

    table = writable.create_table("t", {"id": list(range(40))})
    table.add_columns({"out": Model(broken=4)})
    with pytest.raises(lanceql.UDFError, match="row 4: Model raised KeyError") as caught:
        table.backfill("out", executor="ray", concurrency=1)
    assert (caught.value.row, "in __call__" in caught.value.traceback) == (4, True)
    result = table.backfill("out", udf=Model(broken=None), executor=lanceql.RayExecutor(num_cpus=1), batch_size=3)
    rows = cells(stored(tmp_path, "t"), "out")
    assert (result.resumed, result.computed) == (4, 36)
    assert [row["data"] for row in rows] == [bytes([id]) * 70_000 for id in range(40)]
    processes = {row["process"] for row in rows[4:]}
    assert os.getpid() not in processes
    assert len({row["instance"] for row in rows[4:]}) == len(processes)
