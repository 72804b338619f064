"""Shares a large job among forked processes, and limits the work that they do together."""

import math
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from tfward.model import Failure

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Below this a process costs more than it saves.
_ITEMS_PER_PROCESS = 200
# Past this they add memory for little gain.
_MOST_PROCESSES = 4
# Directories differ in size, so a process that is done early takes another share.
_SHARES_PER_PROCESS = 24

MOST_STEPS = 5_000_000  # of the evaluator, in one check

_inherited_work: Callable[[list[Any]], Any]


class TooMuchWork(Failure):
    """The expressions of a check take more than MOST_STEPS to work out."""


class _Meter:
    """Counts the evaluator's steps.

    Workers each repeat what one process would work out once, so their sum is only an upper bound. Whenever
    it is too high, this process does their work again, and its own count decides.
    """

    def __init__(self) -> None:
        self.limit = math.inf
        self.steps = 0
        self.delegated_steps = 0
        self.delegated_jobs: list[Callable[[], object]] = []
        self.costliest: tuple[int, frozenset[str]] = 0, frozenset()

    def charge(self, steps: int, files: frozenset[str]) -> None:
        """Adds one evaluation, with the files that it drew on."""
        self.steps += steps
        if files and steps > self.costliest[0]:
            self.costliest = steps, files
        if self.steps > self.limit:
            most, paths = self.costliest
            names = sorted(path.removeprefix(f"{os.getcwd()}/") for path in paths)
            raise TooMuchWork(
                f"the expressions take more than the limit of {MOST_STEPS:,} steps for one check, so there "
                f"is no verdict. The costliest value took {most:,}, and draws on {', '.join(names[:5])}. "
                "Fix: simplify the expressions there"
            )


meter = _Meter()


@contextmanager
def work_limit() -> Iterator[None]:
    """Raises TooMuchWork if one process would need more than MOST_STEPS for the block."""
    global meter
    outer, meter = meter, _Meter()
    meter.limit = MOST_STEPS
    try:
        yield
        if meter.steps + meter.delegated_steps > meter.limit:
            for job in meter.delegated_jobs:
                job()
    finally:
        meter = outer


def in_shares(
    work: Callable[[list[_Item]], _Result], items: list[_Item], *, weight: int = 1
) -> list[_Result]:
    """One result for each share of the items. `weight` is an item's cost, counted in directories."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    count = min(cores, _MOST_PROCESSES, len(items), len(items) * weight // _ITEMS_PER_PROCESS)
    if count < 2:
        return [work(items)]
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    # Neighbouring directories share child modules, so they stay together.
    size = math.ceil(len(items) / (count * _SHARES_PER_PROCESS))
    shares = [items[start : start + size] for start in range(0, len(items), size)]
    # A forked process inherits `work` and all that it has read, so none of that is pickled.
    with ProcessPoolExecutor(count, get_context("fork"), _start_worker, (work,)) as pool:
        try:
            done = list(pool.map(_work_on, shares))
        except TooMuchWork:
            done = []
        except BrokenProcessPool as error:
            raise Failure("a worker process ended early, so not every file was checked") from error
    if not done:
        return [work(items)]
    if meter.limit < math.inf:
        meter.delegated_steps += sum(steps for _, steps in done)
        meter.delegated_jobs.append(partial(work, items))
    return [result for result, _ in done]


def _start_worker(work: Callable[[list[Any]], Any]) -> None:
    global _inherited_work
    _inherited_work = work
    # A worker gives up early, so that a refusal takes little longer than in one process.
    meter.steps, meter.limit = 0, meter.limit / _MOST_PROCESSES
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it silently, and the parent reports that


def _work_on(share: list[Any]) -> tuple[Any, int]:
    before = meter.steps
    meter.charge(0, frozenset())  # a worker that has given up takes no more shares
    return _inherited_work(share), meter.steps - before
