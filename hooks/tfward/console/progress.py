"""How far a run has got: bars on a terminal, and a line now and then elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import TracebackType

from tqdm import tqdm

from tfward.console.terminal import complain, printable

BAR_SECONDS, LINE_SECONDS = 0.5, 15.0
_meters: ContextVar[list[Callable[[], int]]] = ContextVar("meters")


def _is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


class Progress:
    """Counts lookups."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._told_at = time.monotonic()
        self._bar = tqdm(desc=what, unit="", leave=False, disable=not _is_terminal(), miniters=0)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._bar.close()

    def advance(self, done: int, total: int) -> None:
        self._bar.total = total
        self._bar.update(done - self._bar.n)
        if not _is_terminal() and time.monotonic() >= self._told_at + LINE_SECONDS:
            self._told_at = time.monotonic()
            complain(f"{self._what}: {done:,} of {total:,}")


@contextmanager
def downloading(name: str) -> Iterator[None]:
    """Shows a download that takes long, also while it stalls. Inside it, `measure` says how large it is."""
    meters: list[Callable[[], int]] = []
    has_ended, token = threading.Event(), _meters.set(meters)
    watcher = threading.Thread(target=_watch, args=(name, meters, has_ended), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        _meters.reset(token)
        has_ended.set()
        watcher.join()


def measure(size: Callable[[], int]) -> None:
    _meters.get([]).append(size)


def _watch(name: str, meters: list[Callable[[], int]], has_ended: threading.Event) -> None:
    size, bar = 0, None
    while not has_ended.wait(BAR_SECONDS if _is_terminal() else LINE_SECONDS):
        with suppress(IndexError, OSError, ValueError):  # There is no file yet, or no longer.
            size = meters[-1]() or size
        if not _is_terminal():
            complain(f"downloading {name}: {tqdm.format_sizeof(size, 'B')} so far")
            continue
        if bar is None:
            bar = tqdm(desc=printable(name), unit="B", unit_scale=True, leave=False, miniters=0)
        bar.update(size - bar.n)
    if bar is not None:
        bar.close()
