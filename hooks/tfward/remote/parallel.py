"""Runs lookups side by side, and each of them only once."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

from tfward.model import Failure

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_WORKERS = 8


def attempt(work: Callable[[_Item], _Result], item: _Item) -> _Result | Failure:
    try:
        return work(item)
    except Failure as failure:
        return failure
    except OSError as error:
        return Failure(f"{error.filename or 'a temporary file'}: {error.strerror}")


def each(
    work: Callable[[_Item], _Result], items: Iterable[_Item]
) -> Iterator[tuple[_Item, _Result | Failure]]:
    """Each item with its result, as they finish. One failure does not stop the rest."""
    # Unlike an executor's, these threads do not hold up the exit after Ctrl-C.
    with ThreadPool(_WORKERS) as pool:
        yield from pool.imap_unordered(lambda item: (item, attempt(work, item)), items)


class Once:
    """Remembers results and failures. A thread that asks for work in progress waits for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcomes: dict[Hashable, Future[Any]] = {}

    def __call__(self, key: Hashable, work: Callable[[], _Result], seconds: float | None = None) -> _Result:
        """Raises TimeoutError if another thread's work takes longer than `seconds`."""
        mine: Future[_Result] = Future()
        with self._lock:
            outcome: Future[_Result] = self._outcomes.setdefault(key, mine)
        if outcome is mine:
            try:
                mine.set_result(work())
            except BaseException as error:
                mine.set_exception(error)
        return outcome.result(seconds)
