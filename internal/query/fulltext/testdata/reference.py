"""Writes a table of text, and what pylance's full-text index answers on it.

    reference.py FOLDER [ROWS QUERIES]

With only the folder, it writes the small copy that is committed beside this script.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa

WORDS = [start + end for start in ("ka", "Lo", "mé", "RU", "да") for end in ("", "n", "tik", "7", "sola", "beru")]
SAYINGS = ["東京タワーの夜景", "我的猫很可爱", "Ein schöner Tag an der Straße", "학교에 간다", "ภาษาไทยง่าย"]


def main(folder: Path, rows: int, queries: int) -> None:
    random = np.random.default_rng(rows)
    weights = 1 / np.arange(1, len(WORDS) + 1)

    def sentence() -> str:
        return ", ".join(random.choice(WORDS, random.integers(0, 20), p=weights / weights.sum()))

    table = pa.table(
        {
            "id": np.arange(rows),
            "body": [None if row % 9 == 8 else sentence() for row in range(rows)],
            "saying": pa.array(SAYINGS + [None] * (rows - len(SAYINGS)), pa.large_string()),
        }
    )
    location = folder / "texts.lance"
    shutil.rmtree(location, ignore_errors=True)
    lance.write_dataset(table, location, max_rows_per_file=rows // 2)

    cases: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as scratch:
        indexed = lance.write_dataset(table, scratch)
        indexed.create_scalar_index("body", "INVERTED", stem=False, remove_stop_words=False)
        for number in range(queries):
            text = " ".join(random.choice(WORDS, 1 + number % 3, replace=False))
            where = "id % 2 = 0" if number % 4 == 3 else None
            found = indexed.to_table(columns=["id", "_score"], full_text_query=text, filter=where, prefilter=True)
            scores = {row["id"]: float(f"{row['_score']:.8g}") for row in found.to_pylist()}
            cases.append({"text": text, "where": where, "scores": scores})
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    (folder / "answers.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    sizes = sys.argv[2:] or ["60", "12"]
    main(Path(sys.argv[1]), int(sizes[0]), int(sizes[1]))
