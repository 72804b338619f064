"""Times whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

TFLINT = [
    "tflint",
    "--call-module-type=none",
    "--only=terraform_module_pinned_source",
    "--only=terraform_module_version",
]


class Timing(NamedTuple):
    seconds: float
    # Of the largest process. It is never below this script's own size, so it is an upper bound.
    megabytes: float
    cpu_seconds: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:8.3f} s {self.megabytes:5.0f} MB"


def once(command: list[str], directory: os.PathLike[str], codes: tuple[int, ...] = (0,)) -> Timing:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=directory, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read().decode(errors="replace")
    # Python exits with 1 after a crash, as tfward does after a finding.
    if process.returncode not in codes or "Traceback (most recent call last)" in printed:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}:\n{printed[-2000:]}")
    return Timing(
        seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), usage.ru_utime + usage.ru_stime
    )


def side_by_side(commands: dict[str, list[str]], directory: os.PathLike[str], runs: int) -> dict[str, Timing]:
    """Medians. The commands take turns, so that a busy machine slows them all alike."""
    codes = {"tflint": (0, 1, 2)}
    rounds = [
        {name: once(command, directory, codes.get(command[0], (0, 1))) for name, command in commands.items()}
        for _ in range(runs + 1)
    ][1:]  # the first round warms the caches
    return {name: median([times[name] for times in rounds]) for name in commands}


def check_in(directory: os.PathLike[str]) -> list[str]:
    """From a directory above it, `check` would also search its siblings for callers."""
    return ["sh", "-c", 'cd "$0" && exec tfward check', os.fspath(directory)]


def median(timings: list[Timing]) -> Timing:
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def total(timings: list[Timing]) -> Timing:
    """Of commands that ran one after another."""
    seconds, megabytes, cpu_seconds = zip(*timings, strict=True)
    return Timing(sum(seconds), max(megabytes), sum(cpu_seconds))


def row(label: str, timing: Timing, remark: str = "") -> None:
    print(f"  {label:46}{timing}  {remark}".rstrip(), flush=True)
