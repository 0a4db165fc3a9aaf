"""Hands tasks to a Dask cluster. Dask is optional, and imported only here."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..errors import StandwiseError
from .run import Item, Result, Run

_CONNECT_SECONDS = 10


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
    with client:
        yield client


def _unpacked(wrapped: list[Item]) -> Item:
    return wrapped[0]


def _on_worker(task: Callable[[Item, Run], Result], item: Item) -> Result:
    return task(item, Run())


def map_on_dask(
    client: Any, task: Callable[[Item, Run], Result], items: Sequence[Item], run: Run
) -> Iterator[Result]:
    """Results in the items' order. Dask reruns the tasks of a worker that dies."""
    if not client.nthreads():
        run.warn("dask", "The Dask scheduler has no workers.", "Start one: the job waits for it.")
    shared = client.submit(_unpacked, [task], pure=False)  # A large model travels once.
    futures = deque(client.submit(_on_worker, shared, item, pure=False) for item in items)
    while futures:
        run.advance(1 - len(futures) / len(items))
        try:
            result = futures[0].result(timeout=0.2)
        except TimeoutError:
            continue
        except ImportError as error:
            raise StandwiseError(
                f"A Dask worker lacks Standwise or its libraries: {error}"
            ) from error
        futures.popleft()
        yield result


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
