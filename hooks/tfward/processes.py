"""Shares a large job among forked processes."""

import math
import os
import signal
import sys
from collections.abc import Callable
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

_inherited_work: Callable[[list[Any]], Any]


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
            return list(pool.map(_work_on, shares))
        except BrokenProcessPool as error:
            raise Failure("a worker process ended early, so not every file was checked") from error


def _start_worker(work: Callable[[list[Any]], Any]) -> None:
    global _inherited_work
    _inherited_work = work
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it silently, and the parent reports that


def _work_on(share: list[Any]) -> Any:
    return _inherited_work(share)
