"""Shares out a large check among processes, where they can be forked."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from tfward.model import Failure

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# Below this a process costs more than it saves, and past four they add memory for little gain.
ITEMS_PER_PROCESS, _MOST = 200, 4


def in_shares(work: Callable[[list[_Item]], _Result], items: list[_Item]) -> list[_Result]:
    """The first result is this process's own."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    count = min(cores, _MOST, len(items) // ITEMS_PER_PROCESS)
    if count < 2:
        return [work(items)]
    from multiprocessing import get_context

    def serve(share: list[_Item], parent: "Connection") -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it, and ends its children
        for inherited in pipes:  # or this process would wait for ever on a parent that was killed
            inherited.close()
        with suppress(BrokenPipeError):
            try:
                parent.send(work(share))
            except (Failure, OSError) as error:
                parent.send(Failure(str(error)))

    # Dealt in short runs: neighbours share child modules, and heavy and light directories often alternate.
    shares = [[item for at, item in enumerate(items) if at // 15 % count == turn] for turn in range(count)]
    context = get_context("fork")
    pipes: list[Connection] = []
    for share in shares[1:]:
        ours, theirs = context.Pipe(duplex=False)
        pipes.append(ours)
        context.Process(target=serve, args=(share, theirs), daemon=True).start()
        theirs.close()
    results = [work(shares[0])]
    for pipe in pipes:
        try:
            results.append(pipe.recv())
        except EOFError as error:
            raise Failure("a worker process ended early, so not every file was checked") from error
        if isinstance(results[-1], Failure):
            raise results[-1]
    return results
