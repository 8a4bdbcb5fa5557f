from pathlib import Path

import nbformat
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
