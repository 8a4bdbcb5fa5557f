"""Adds cases that generate.py --small wrote to testdata/corpus. See docs/testing.md."""

import argparse
import shutil
from pathlib import Path

from case import Case

CORPUS = Path(__file__).resolve().parents[4] / "testdata" / "corpus"


def features(folder: Path) -> set[str]:
    """What a case holds. An old release counts anew for each format and encoding, since it wrote them its own way."""
    case = Case.load(folder)
    found = {feature.split(" ", 1)[1] if " type " in feature else feature for feature in case.features}
    writers = " then ".join(case.writers)
    own = [feature for feature in found if "deletions ." in feature or feature.endswith(("Fsst", "Rle", "packing"))]
    return found | {f"{writers} {feature}" for feature in [case.format, *own]}


def cost(folder: Path) -> int:
    """Bytes, and something for each file."""
    return sum(path.stat().st_size + 500 for path in folder.rglob("*") if path.is_file())


def keep(folder: Path, name: str) -> None:
    shutil.copytree(folder, CORPUS / name, ignore=shutil.ignore_patterns("log.txt", "_transactions"))
    case = Case.load(folder)
    case.refused = []  # pylance's messages name the folders of the machine that it ran on
    case.save(CORPUS / name)
    print(f"kept {name}: {cost(CORPUS / name)} bytes")


def cover(folders: list[Path], most_bytes: int) -> None:
    """Keeps cheap cases, greedily, until the corpus has every feature that the candidates have."""
    covered = {feature for described in CORPUS.glob("*/case.json") for feature in features(described.parent)}
    candidates = {folder: (features(folder), size) for folder in folders if (size := cost(folder)) <= most_bytes}
    while candidates:
        best = max(candidates, key=lambda folder: len(candidates[folder][0] - covered) / candidates[folder][1])
        if candidates[best][0] <= covered:
            break
        covered |= candidates.pop(best)[0]
        case = Case.load(best)
        keep(best, f"{case.format}-by-{'-'.join(case.writers)}-seed-{case.seed}")
    print("only in larger cases:", sorted({feature for folder in folders for feature in features(folder)} - covered))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--name", help="keep the one case given, under this name, whatever it covers")
    parser.add_argument("--most-bytes", type=int, default=150_000, help="pass over cases larger than this")
    options = parser.parse_args()
    if options.name:
        (folder,) = options.cases
        keep(folder, options.name)
    else:
        cover(options.cases, options.most_bytes)


if __name__ == "__main__":
    main()
