"""The exceptions whose messages are meant for users."""

from collections.abc import Iterable


class StandwiseError(Exception):
    """A job cannot go on, for a reason that the user can mend. The message names it."""


class Cancelled(StandwiseError):
    """The user stopped the job."""

    def __init__(self) -> None:
        super().__init__("Cancelled. Nothing was written.")


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items for a message, cut short when there are many.

    >>> listing("abcd", most=2)
    'a, b and 2 more'
    """
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, thing: str) -> str:
    """
    >>> counted(1, "plot"), counted(1200, "plot")
    ('1 plot', '1,200 plots')
    """
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
