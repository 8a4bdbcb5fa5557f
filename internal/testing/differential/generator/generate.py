"""Writes random tables with pylance's answers about them, a folder for each seed. See docs/testing.md."""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import history
from case import Case

SECONDS_PER_TURN = 60


def take_turn(folder: Path, work: Callable[[Case], None]) -> None:
    os.chdir(folder)
    with Path("log.txt").open("a") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())  # Rust prints each panic
    case = Case.load(folder)
    work(case)
    case.save(folder)


def each_case(folders: list[Path], work: Callable[[Case], None]) -> None:
    """Works on each case in a process of its own, and drops the cases on which pylance crashes or hangs."""
    for folder in filter(Path.exists, folders):
        process = multiprocessing.get_context("fork").Process(target=take_turn, args=(folder, work))
        process.start()
        process.join(SECONDS_PER_TURN)
        if process.exitcode != 0:
            process.kill()
            process.join()
            last_words = (folder / "log.txt").read_text(errors="replace").strip().rpartition("\n")[2]
            print(f"dropped {folder.name}: exit {process.exitcode}: {last_words[:200]}", flush=True)
            shutil.rmtree(folder)


def answer(case: Case) -> None:
    import answers  # it needs the current release

    answers.answer(case)


def main(write: Callable[..., None], *finish: Callable[[Case], None]) -> None:
    """Each writer takes a turn with `write`, and the current release then takes the `finish` steps."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--small", action="store_true", help="small tables with no absolute path, fit to commit")
    parser.add_argument(
        "--writer",
        action="append",
        metavar="PYTHON",
        help="a Python with another release of pylance; several take turns at each table (default: this one)",
    )
    parser.add_argument("--turn", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # pylance warns of fork, which is safe here: the parent never uses it
    seeds = range(options.first, options.first + options.count)
    folders = [options.out.resolve() / str(seed) for seed in seeds]
    if options.turn:
        each_case(folders, partial(write, small=options.small))
        return

    for seed, folder in zip(seeds, folders, strict=True):
        folder.mkdir(parents=True)
        Case(seed).save(folder)
    for python in options.writer or [sys.executable]:
        subprocess.run([python, *sys.argv, "--turn"], check=True)
    for step in finish:
        each_case(folders, step)
    for folder in filter(Path.exists, folders):
        if not (case := Case.load(folder)).snapshots:
            print(f"dropped {folder.name}: {case.refused[-1]}")
            shutil.rmtree(folder)
    print(f"{sum(map(Path.exists, folders))} of {len(folders)} tables written and read by pylance")


if __name__ == "__main__":
    main(history.History.take_turn, history.drop_key, answer)
