"""Writes random indexed tables with pylance's answers to searches, a folder for each seed. See docs/testing.md."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "differential" / "generator"))

import generate
import indexing
import searches

if __name__ == "__main__":
    generate.main(indexing.IndexedHistory.take_turn, searches.answer)
