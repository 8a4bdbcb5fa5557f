import ast
from graphlib import TopologicalSorter
from pathlib import Path

import lanceql


def test_imports_run_one_way():
    """Imports inside functions, and those made only for type checking, count too."""
    imports = {}
    for file in Path(lanceql.__file__).parent.glob("_[a-z]*.py"):
        imports[file.stem] = set()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module == "lanceql":
                imports[file.stem].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("lanceql."):
                imports[file.stem].add(node.module.removeprefix("lanceql."))
    order = list(TopologicalSorter(imports).static_order())  # raises CycleError, which names the circle
    assert order.index("_http") < order.index("_blob") < order.index("_table") < order.index("_client")
