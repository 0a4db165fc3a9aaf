"""Threads that are used again and never end: GDAL 3.10 keeps using a dead thread's PROJ context."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeAlias

_Tasks: TypeAlias = SimpleQueue[tuple[Callable[[], None], threading.Event]]
_idle: deque[_Tasks] = deque()
if hasattr(os, "register_at_fork"):  # A forked child has none of them.
    os.register_at_fork(after_in_child=_idle.clear)


def start(task: Callable[[], None], ended: threading.Event) -> None:
    """Run a task that raises nothing on an idle thread, or on a new one."""
    try:
        tasks = _idle.pop()
    except IndexError:
        tasks = SimpleQueue()
        threading.Thread(target=_serve, args=[tasks], name="standwise", daemon=True).start()
    tasks.put((task, ended))


def _serve(tasks: _Tasks) -> None:
    while True:
        task, ended = tasks.get()
        task()
        del task
        _idle.append(tasks)  # First, so that whoever waits finds this thread free.
        ended.set()


def fulfil(future: "Future[Any]", work: Callable[[], Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            from ..geo.gdal import raising

            with raising():
                result = work()
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)


class Pool(Executor):
    """Runs tasks in their order, on at most `size` of those threads."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._waiting: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._ends: list[threading.Event] = []
        self._closing = False
        self._own = threading.local()

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Future[Any]":
        future: Future[Any] = Future()
        self._waiting.put(partial(fulfil, future, partial(task, *args, **kwargs)))
        if len(self._ends) < self._size:
            ended = threading.Event()
            start(partial(self._drain, ended), ended)
            self._ends.append(ended)
        return future

    def _drain(self, ended: threading.Event) -> None:
        self._own.ended = ended
        while (task := self._waiting.get()) and not self._closing:
            task()
            del task  # Its arrays must not wait for the next one.

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Drop the tasks that have not begun, and wait for the others."""
        self._closing = True
        for _ in self._ends:
            self._waiting.put(None)
        for ended in self._ends:
            # The garbage collector may close a pool from one of its own threads.
            if ended is not getattr(self._own, "ended", None):
                ended.wait()
