import pickle
from datetime import datetime, timezone

import lanceql
import pytest
from conftest import TESTDATA, free_address


def test_query_takes_variables(fixtures):
    data = fixtures.query("query($name: String!) { table(name: $name) { rowCount } }", {"name": "names v1.2 #猫"})
    assert data == {"table": {"rowCount": 1}}
    assert "items" in fixtures.table_names()


def test_query_raises_what_execute_returns(fixtures):
    query = '{ good: table(name: "items") { rowCount } bad: table(name: "itmes") { rowCount } }'
    response = fixtures.execute(query)
    assert response.data == {"good": {"rowCount": 300}, "bad": None}
    assert response.cost["blobBytesRead"] == 0
    with pytest.raises(lanceql.Error, match="itmes") as raised:
        fixtures.query(query)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, copy.errors) == ("NOT_FOUND", response.errors)


def test_invalid_query(fixtures):
    with pytest.raises(lanceql.Error, match="tablez"):
        fixtures.query("{ tablez }")


@pytest.mark.parametrize("spelling", ["http://{}/", "http://{}/graphql", "{}"])
def test_urls_as_people_type_them(fixtures, spelling):
    assert lanceql.connect(spelling.format(fixtures.url.removeprefix("http://"))).table_names()


def test_no_server():
    with pytest.raises(lanceql.Error, match=r"connection to http://127\.0\.0\.1") as raised:
        lanceql.connect("{}:{}".format(*free_address())).table_names()
    assert raised.value.code == "UNAVAILABLE"


def test_token(serve, monkeypatch):
    url = serve(TESTDATA / "tables", "--token", "a-token-for-this-test")
    monkeypatch.setenv("LANCEQL_URL", url)
    monkeypatch.setenv("LANCEQL_TOKEN", "a-token-for-this-test")
    table = lanceql.connect().table("png_v2")
    assert len(table.to_pandas()["image"][0].read()) == 208
    # The environment's token is only for the environment's server.
    with pytest.raises(lanceql.Error) as raised:
        lanceql.connect(url).table_names()
    assert raised.value.code == "UNAUTHENTICATED"


@pytest.mark.parametrize(
    ("at", "ids"),
    [
        ({}, [0, 2, 3, 4, 5]),
        ({"version": 2}, [0, 1, 2, 3, 4, 5]),
        ({"tag": "first"}, [0, 1, 2]),
        ({"tag": "tried"}, [0, 1, 2, 3, 4, 5, 100, 101]),
        ({"branch": "experiment"}, [0, 1, 2, 3, 4, 5, 100, 101]),
        ({"as_of": datetime(2100, 1, 1, tzinfo=timezone.utc)}, [0, 2, 3, 4, 5]),
    ],
)
def test_versions(fixtures, at, ids):
    table = fixtures.table("history", **at)
    assert table.to_arrow()["id"].to_pylist() == ids
    assert table.row_count == len(ids)
