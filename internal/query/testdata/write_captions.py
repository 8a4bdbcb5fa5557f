"""Writes captions.lance beside this script. Its last row is newer than its text indices."""

import shutil
from pathlib import Path

import lance
import pyarrow as pa

TEXTS = [
    "two dogs running on a beach",
    "a dog runs home",
    "the cat and the hat",
    "new york at night",
    "york has a new bridge",
    "the king of spain in the mountains",
    "東京タワーの夜景 🎉",
    "new yorkers like beaches",
]

location = Path(__file__).resolve().parent / "captions.lance"
shutil.rmtree(location, ignore_errors=True)
table = pa.table({"id": range(len(TEXTS)), "positions": TEXTS, "plain": TEXTS, "dutch": TEXTS, "unindexed": TEXTS})
dataset = lance.write_dataset(table[:-1], location)
dataset.create_scalar_index("positions", "INVERTED", with_position=True)
dataset.create_scalar_index("plain", "INVERTED")
dataset.create_scalar_index("dutch", "INVERTED", language="Dutch")
dataset.insert(table[-1:])
shutil.rmtree(location / "_transactions")
