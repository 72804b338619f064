"""Shares out a large job among processes, where they can be forked.

It forks directly, because importing `multiprocessing` would take a fifth of a hook's whole run.
"""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from io import BufferedReader

from tfward.hints import TypeVar
from tfward.model import Failure

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# Below this a process costs more than it saves, and past four they add memory for little gain.
ITEMS_PER_PROCESS, _MOST = 200, 4


def in_shares(work: Callable[[list[_Item]], _Result], items: list[_Item]) -> list[_Result]:
    """One result for each share of the items."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    count = min(cores, _MOST, len(items) // ITEMS_PER_PROCESS)
    if count < 2:
        return [work(items)]
    import pickle

    def answer(share: list[_Item]) -> bytes:
        try:
            return pickle.dumps(work(share))
        except (Failure, OSError) as error:
            return pickle.dumps(Failure(str(error)))

    # Dealt in short runs: neighbours share child modules, and heavy and light directories often alternate.
    shares = [[item for at, item in enumerate(items) if at // 15 % count == turn] for turn in range(count)]
    with ExitStack() as workers:
        pipes = [_fork(answer, share, workers) for share in shares[1:]]
        results = [work(shares[0])]
        for pipe in pipes:
            try:
                results.append(pickle.load(pipe))
            except (EOFError, pickle.UnpicklingError) as error:
                raise Failure("a worker process ended early, so not every file was checked") from error
            if isinstance(results[-1], Failure):
                raise results[-1]
    return results


def _fork(answer: Callable[[_Item], bytes], question: _Item, workers: ExitStack) -> BufferedReader:
    """The pipe on which a new process answers. Closing `workers` ends that process."""
    read_end, write_end = os.pipe()
    if (process := os.fork()) == 0:
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
            os.close(read_end)  # or this process would wait for ever on a parent that was killed
            with suppress(BrokenPipeError), open(write_end, "wb") as pipe:
                pipe.write(answer(question))
        except Exception as error:  # a fault in tfward, whose cause must not be lost
            sys.excepthook(type(error), error, error.__traceback__)
        finally:
            os._exit(0)
    os.close(write_end)
    workers.callback(_end, process)
    return workers.enter_context(open(read_end, "rb"))


def _end(process: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored, it may be gone
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)
