"""How `tfward diff` grows with a data file in which every other line changed."""

from pathlib import Path

from support.repositories import Folder
from timing import row, side_by_side


def patches(work: Path, given: Path | None) -> None:
    commands = {}
    for size in (1500, 15_000):
        old = "".join(f"row {number}\n" for number in range(size))
        new = "".join(f"row {number}\nchanged {number + 1}\n" for number in range(0, size, 2))
        for side, text in (("old", old), ("new", new)):
            Folder(work / f"{side}{size}").write({"main.tf": "", "data.txt": text})
        commands[f"{size:,} lines"] = ["tfward", "diff", "--patch", f"old{size}", f"new{size}"]
    timings = side_by_side(commands, work, 3)
    smallest = timings["1,500 lines"].seconds
    for name, timing in timings.items():
        row(f"diff, every other line changed, {name}", timing, f"{timing.seconds / smallest:.1f} times")
