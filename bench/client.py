"""The Python client, against the server whose URL is the argument."""

import functools
import sys
from pathlib import Path
from typing import Any

import lanceql
import worker
from answers import table_digests
from inputs import TRAINING_BATCH


@functools.cache
def open_batches(location: str) -> Any:
    table = lanceql.connect(sys.argv[1]).table(Path(location).stem)
    return table.batches(batch_size=TRAINING_BATCH, format="arrow")


def epoch(batches: Any, given: dict[str, Any]) -> Any:
    """Drops each batch as it comes, as training does. The answer reads them again."""
    batches.set_epoch(given["epoch"])
    for _batch in batches:
        pass
    return batches


if __name__ == "__main__":
    worker.serve(open_batches, {"epoch": (epoch, table_digests)})
