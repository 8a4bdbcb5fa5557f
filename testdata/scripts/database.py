"""What the scripts that write a database of tables share."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

TESTDATA = Path(__file__).resolve().parent.parent
LEGACY_BLOB = {"lance-encoding:blob": "true"}

Writer = Callable[[str], object]


def vectors(rows: Any, dimension: int, element: pa.DataType) -> pa.Array:
    """A vector column from a matrix."""
    return pa.FixedSizeListArray.from_arrays(pa.array(rows.reshape(-1).astype(element.to_pandas_dtype())), dimension)


def write_database(folder: str, writers: Mapping[str, Writer]) -> None:
    """Replaces the tables named on the command line, or all of them."""
    unknown = set(sys.argv[1:]) - set(writers)
    if unknown:
        sys.exit(f"no such table: {', '.join(sorted(unknown))}; there are {', '.join(writers)}")
    (TESTDATA / folder).mkdir(exist_ok=True)
    # Lance records paths as they were spelled, so relative ones keep this machine's out of the tables.
    os.chdir(TESTDATA / folder)
    for name in sys.argv[1:] or writers:
        shutil.rmtree(f"{name}.lance", ignore_errors=True)
        writers[name](f"{name}.lance")
