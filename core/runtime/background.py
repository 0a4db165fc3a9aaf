"""Work on a thread of its own, so that a cancel never waits for a compiler or a library call."""

import atexit
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from typing import Any

from ..errors import Cancelled
from .run import Result, Run
from .threads import fulfil, start

_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 0.8


_unfinished: list[threading.Event] = []


@atexit.register
def wait_for_unfinished(seconds: float = 30) -> bool:
    """Whether all work that was left behind has ended. Exiting under a compiler crashes."""
    return all(ended.wait(seconds) for ended in _unfinished)


class BackgroundWork:
    """The work reports to `run`, and the caller hears of it on its own thread."""

    def __init__(self, caller: Run, while_waiting: Callable[[], None] = lambda: None) -> None:
        self._caller, self._while_waiting = caller, while_waiting
        self._reports: deque[Callable[[], None]] = deque()
        self._left_behind = threading.Event()
        self.run = replace(
            caller,
            on_progress=self._queued(caller.on_progress),
            on_info=self._queued(caller.on_info),
            on_finding=self._queued(caller.on_finding),
            # Work that was left behind must not touch the caller, which may be gone.
            is_cancelled=lambda: self._left_behind.is_set() or caller.is_cancelled(),
        )

    def by_caller(self, work: Callable[[], Result]) -> Result:
        """Has the caller's thread do it, and waits."""
        future: Future[Result] = Future()
        self._reports.append(partial(fulfil, future, work))
        while not wait([future], _POLL_SECONDS).done:
            if self._left_behind.is_set():
                raise Cancelled
        return future.result()

    def direct(self, run: Run) -> Run:
        """For work `by_caller`, during which queued progress would not be heard."""
        return replace(run, on_progress=self._caller.on_progress)

    def _queued(self, report: Callable[[Any], None]) -> Callable[[Any], None]:
        return lambda value: self._reports.append(partial(report, value))

    def call(self, work: Callable[[], Result], tidy: Callable[[], None] = lambda: None) -> Result:
        """Work that is slow to notice a cancel is left to end alone, and then calls `tidy`."""
        future: Future[Result] = Future()
        ended = threading.Event()

        def attempt() -> None:
            fulfil(future, work)
            if self._left_behind.is_set():
                tidy()

        start(attempt, ended)
        try:
            self._wait_for(ended)
        except BaseException:
            self._left_behind.set()
            _unfinished.append(ended)
            raise
        self._caller.stop_if_cancelled()
        return future.result()

    def _wait_for(self, ended: threading.Event) -> None:
        last_wanted = time.monotonic()
        while True:
            done = ended.wait(_POLL_SECONDS)
            while self._reports:
                self._reports.popleft()()
            if done:
                return
            self._while_waiting()
            if not self._caller.is_cancelled():
                last_wanted = time.monotonic()
            elif time.monotonic() - last_wanted > _PATIENCE_SECONDS:
                raise Cancelled
