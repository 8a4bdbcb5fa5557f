import shutil
from pathlib import Path

import nbformat
from conftest import TESTDATA, cells, stored
from nbclient import NotebookClient


def test_the_example_notebook_runs_and_shows_media(demo, monkeypatch):
    monkeypatch.setenv("LANCEQL_URL", demo.url)
    notebook = nbformat.read(Path(__file__).parent.parent / "examples/tour.ipynb", as_version=4)
    NotebookClient(notebook, timeout=60).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    html = "".join(output.get("text/html", "") for output in outputs)
    assert [html.count(f"<{tag} src=") for tag in ("img", "video", "audio")] == [31, 6, 3]
    assert "client.query" not in "".join(cell.source for cell in notebook.cells)
    assert any("image/png" in output for output in outputs)


def test_the_backfill_notebook_adds_its_columns_to_a_copy_of_the_demo(serve, tmp_path, monkeypatch):
    shutil.copytree(TESTDATA / "demo", tmp_path / "demo")
    monkeypatch.setenv("LANCEQL_URL", serve(tmp_path / "demo", "--allow-writes"))
    notebook = nbformat.read(Path(__file__).parent.parent / "examples/backfill.ipynb", as_version=4)
    NotebookClient(notebook, timeout=60).execute()
    pictures = stored(tmp_path / "demo", "pictures")
    assert all(value.startswith(b"\xff\xd8") for value in cells(pictures, "preview"))
    fetched = cells(stored(tmp_path / "demo", "links"), "download")
    assert [row["image_bytes"] for row in fetched] == [*cells(pictures, "image")[:6], None]
    assert [row["error"] for row in fetched] == [None] * 6 + ["HTTP Error 404: Not Found"]
