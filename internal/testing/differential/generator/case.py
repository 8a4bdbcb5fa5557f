"""A case is a folder: a table, whatever it refers to, pylance's answers, and case.json, which describes them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

TABLE = "table.lance"
SOURCE = "source.lance"  # what the table is a shallow clone of


@dataclass
class Case:
    seed: int
    table: str = TABLE
    format: str = ""
    branch: str = ""  # the one being written
    writers: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    snapshots: list[dict[str, Any]] = field(default_factory=list)

    def has_two_layer_blobs(self) -> bool:
        """Releases before 9 give a Blob v2 page a second layer, and pylance then reads its nulls as empty."""
        return self.format == "2.2" and int(self.writers[0].split(".")[0]) < 9

    @classmethod
    def load(cls, folder: Path) -> "Case":
        return cls(**json.loads((folder / "case.json").read_text()))

    def save(self, folder: Path) -> None:
        (folder / "case.json").write_text(json.dumps(asdict(self)) + "\n")


@contextmanager
def attempt(log: list[str], what: str) -> Iterator[None]:
    """Logs a failure of the block and carries on."""
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a Rust panic is no Exception
        log.append(f"{what[:200]}: {type(error).__name__}: {str(error)[:200]}")
