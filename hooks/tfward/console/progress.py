"""A progress bar on a terminal, and nothing elsewhere."""

import sys
from types import TracebackType

from tqdm import tqdm


class Progress:
    def __init__(self, what: str) -> None:
        self._bytes = 0
        is_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._bar = tqdm(desc=what, unit="", leave=False, disable=not is_terminal, miniters=0)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._bar.close()

    def advance(self, done: int, total: int) -> None:
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def received(self, size: int) -> None:
        self._bytes += size
        self._bar.set_postfix_str(tqdm.format_sizeof(self._bytes, "B"), refresh=False)
        self._bar.update(0)
