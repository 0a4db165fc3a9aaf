"""What a check found, in the one form that logs, reports, dialogs and Python all show."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Severity: TypeAlias = Literal["note", "warning"]
Subject: TypeAlias = Literal[
    "lidar", "plots", "trees", "points", "predictors", "stands", "model", "table", "dask"
]
NOTE: Severity = "note"  # It was dealt with, and the result stands.
WARNING: Severity = "warning"  # It may change what the result means.


@dataclass(frozen=True)
class Finding:
    """Whatever is graver than a warning stops the job, as a StandwiseError.

    >>> print(Finding(WARNING, "lidar", "a.laz holds no points.", "Ask for it again."))
    a.laz holds no points. Ask for it again.
    """

    severity: Severity
    subject: Subject
    cause: str
    advice: str = ""  # what to do, if anything
    items: tuple[str, ...] = ()  # all the files, plots or rows, of which `cause` may list a few

    def __str__(self) -> str:
        return f"{self.cause} {self.advice}".strip()


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.severity != WARNING)
