"""Hands tasks to a Dask cluster. Dask is optional, and imported only here."""

import threading
import time
from asyncio import CancelledError
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ..errors import StandwiseError
from ..geo.gdal import raising
from .run import Item, Result, Run

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 60
_REPLACEMENT_SECONDS = 60  # for new workers to come, once all have gone
_CHECK_SECONDS = 1
_WHY_KILLED = "Most often they lack memory: give each more, or leave SCHEDULER empty."


@contextmanager
def dask_client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise StandwiseError(
            "SCHEDULER needs the Python package 'distributed'. Install it, or leave SCHEDULER "
            "empty."
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StandwiseError(f"No Dask scheduler answers at {address}: {error}") from error
    try:
        yield client
    finally:
        with suppress(OSError, TimeoutError):  # A lost scheduler has been reported already.
            client.close(timeout=_CONNECT_SECONDS)


def _unpacked(wrapped: list[Item]) -> Item:
    return wrapped[0]


def _on_worker(task: Callable[[Item, Run], Result], item: Item) -> Result:
    with raising():
        return task(item, Run())


def worker_count(client: Any) -> int:
    try:
        return len(client.sync(client.scheduler.ncores, callback_timeout=_ANSWER_SECONDS))
    except Exception as error:  # Dask has a different one for each way of losing the connection.
        raise _scheduler_lost() from error


def _scheduler_lost() -> StandwiseError:
    return StandwiseError(
        "The Dask scheduler no longer answers, and nothing was written. Start it again, or leave "
        "SCHEDULER empty to work on this computer."
    )


def _wait_for(future: Any, client: Any, on_poll: Callable[[], None], had_workers: bool) -> None:
    """Until the first worker comes, which may be in a queue, there is no time limit."""
    checked = seen = time.monotonic()
    done = threading.Event()
    future.add_done_callback(lambda _future: done.set())
    while not future.done() and not done.wait(0.2):
        on_poll()
        if time.monotonic() - checked < _CHECK_SECONDS:
            continue
        checked = time.monotonic()
        if worker_count(client):
            seen, had_workers = checked, True
        elif had_workers and checked - seen > _REPLACEMENT_SECONDS:
            raise StandwiseError(f"All Dask workers have gone, and no new one came. {_WHY_KILLED}")


def _result(future: Any, client: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except StandwiseError:
        raise
    except ImportError as error:
        raise StandwiseError(f"A Dask worker lacks Standwise or its libraries: {error}") from error
    except KilledWorker as error:
        raise StandwiseError(
            f"Every Dask worker that took one part of the job died. {_WHY_KILLED}"
        ) from error
    except (Exception, CancelledError) as error:
        worker_count(client)
        raise StandwiseError(
            f"A part of the job failed on a Dask worker: {type(error).__name__}: {error}"
        ) from error


def map_on_dask(
    client: Any, task: Callable[[Item, Run], Result], items: Sequence[Item], run: Run
) -> Iterator[Result]:
    """Results in the items' order. Dask reruns the tasks of a worker that dies."""
    if not (had_workers := worker_count(client) > 0):
        run.warn("dask", "The Dask scheduler has no workers.", "Start one: the job waits for it.")
    try:
        shared = client.submit(_unpacked, [task], pure=False)  # A large model travels once.
        futures = deque(client.submit(_on_worker, shared, item, pure=False) for item in items)
    except Exception:
        worker_count(client)
        raise
    while futures:
        advance = partial(run.advance, 1 - len(futures) / len(items))
        advance()
        _wait_for(futures[0], client, advance, had_workers)
        had_workers = True
        yield _result(futures.popleft(), client)


def map_anywhere(
    task: Callable[[Item, Run], Result], items: Sequence[Item], scheduler: str, run: Run
) -> Iterator[Result]:
    """On the cluster if there is a scheduler, else on this machine's threads."""
    if scheduler:
        with dask_client(scheduler) as client:
            yield from map_on_dask(client, task, items, run)
    else:
        inner = run.within_task()
        yield from run.map(lambda item: task(item, inner), items)
