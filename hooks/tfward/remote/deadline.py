"""One time limit for all the steps of a request.

A socket's timeout starts again with each byte, so a server that sends slowly never reaches it. Here the
work runs in a thread of its own, and the caller stops waiting for that thread when the time is up.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

_Result = TypeVar("_Result")


class Expired(Exception):
    pass


class Deadline:
    def __init__(self, seconds: float, cause: str) -> None:
        self._end = time.monotonic() + seconds
        self._cause = cause

    def check(self) -> None:
        if time.monotonic() >= self._end:
            raise Expired(self._cause)

    def postpone(self, seconds: float) -> None:
        self.check()
        self._end += seconds

    def restart(self, seconds: float, cause: str) -> None:
        self.check()
        self._end = time.monotonic() + seconds
        self._cause = cause

    def run(self, work: Callable[[], _Result]) -> _Result:
        """The work should call `check` where it can, so that it ends once nobody waits for it."""
        outcome: Future[_Result] = Future()

        def settle() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=settle, daemon=True).start()
        while not outcome.done():
            self.check()
            wait([outcome], timeout=self._end - time.monotonic())
        return outcome.result()
