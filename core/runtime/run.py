"""What a job needs from its caller: progress, a log, findings, cancelling and threads."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, wait
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import Cancelled
from ..findings import NOTE, WARNING, Finding, Subject
from .globalstate import fit_for_threads
from .outputs import Outputs
from .threads import Pool

if TYPE_CHECKING:
    from ..geo.crs import Operations

Item = TypeVar("Item")
Result = TypeVar("Result")


_logger = logging.getLogger("standwise")


def _log_finding(finding: Finding) -> None:
    _logger.log(logging.WARNING if finding.severity == WARNING else logging.INFO, "%s", finding)


@dataclass(frozen=True)
class Run:
    """One run of a job. The default uses every core, and reports to the logger "standwise".

    >>> list(Run(threads=2).map(abs, [-1, -2, 3]))
    [1, 2, 3]
    """

    on_progress: Callable[[float], None] = lambda _share: None
    on_info: Callable[[str], None] = _logger.info
    on_finding: Callable[[Finding], None] = _log_finding
    is_cancelled: Callable[[], bool] = lambda: False
    threads: int = os.cpu_count() or 1
    # What the caller wants said in the report, under "Versions and settings"
    settings: dict[str, str] = field(default_factory=dict)
    # A caller that has more to write gives its own, and publishes them all together.
    outputs: Outputs | None = None
    # The datum transformations that the user chose, as in a QGIS project
    operations: "Operations" = ()
    # Given by QGIS, which alone can print: it takes the atlas, a layout's name, the path and a run.
    print_atlas: "Callable[[Any, str, Path, Run], None] | None" = None
    log: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    span: tuple[float, float] = (0.0, 1.0)

    def _overall(self, share: float) -> float:
        start, end = self.span
        return start + share * (end - start)

    def part(self, start: float, end: float) -> "Run":
        """The same run, for a step that fills only this share of the progress bar."""
        return replace(self, span=(self._overall(start), self._overall(end)))

    def share(self, number: int, count: int) -> "Run":
        """The part for one of several equal steps."""
        return self.part(number / count, (number + 1) / count)

    def silent(self) -> "Run":
        """The same run, for a step too small to move the progress bar."""
        return replace(self, on_progress=lambda _share: None)

    def within_task(self) -> "Run":
        """For work that already runs on one of the pool's threads."""
        return replace(self.silent(), threads=1)

    def advance(self, share: float) -> None:
        self.on_progress(self._overall(share))
        self.stop_if_cancelled()

    def stop_if_cancelled(self) -> None:
        if self.is_cancelled():
            raise Cancelled

    def slices(self, count: int, size: int = 8192) -> Iterator[slice]:
        """Parts of a long array, with a look at the cancel button before each."""
        for start in range(0, count, size):
            self.stop_if_cancelled()
            yield slice(start, start + size)

    def info(self, message: str) -> None:
        self.log.append(message)
        self.on_info(message)

    def note(
        self, subject: Subject, cause: str, advice: str = "", items: Iterable[object] = ()
    ) -> None:
        """A check found something, and dealt with it."""
        self._found(Finding(NOTE, subject, cause, advice, tuple(map(str, items))))

    def warn(self, subject: Subject, cause: str, advice: str, items: Iterable[object] = ()) -> None:
        """A check found something that may change what the result means."""
        self._found(Finding(WARNING, subject, cause, advice, tuple(map(str, items))))

    def _found(self, finding: Finding) -> None:
        self.log.append(str(finding))
        self.findings.append(finding)
        self.on_finding(finding)

    def pool(self) -> Pool:
        """Threads, never processes: a child of QGIS can be another QGIS."""
        return Pool(max(1, self.threads))

    def result(self, future: "Future[Result]") -> Result:
        while not wait([future], timeout=0.1).done:
            self.stop_if_cancelled()
        return future.result()

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in the items' order, with few of them in memory at a time."""
        total = len(items) if isinstance(items, Sized) else 0
        if self.threads == 1 or total == 1:
            for number, item in enumerate(items, 1):
                # BLAS rounds differently on several threads.
                with fit_for_threads() if total != 1 else nullcontext():
                    result = task(item)
                yield result
                self.advance(number / total if total else 0)
            return
        running: deque[Future[Result]] = deque()
        finished = 0

        def oldest() -> Result:
            nonlocal finished
            result = self.result(running.popleft())
            finished += 1
            self.advance(finished / total if total else 0)
            return result

        with fit_for_threads(), self.pool() as executor:
            for item in items:
                running.append(executor.submit(task, item))
                if len(running) > 2 * self.threads:
                    yield oldest()
            while running:
                yield oldest()
