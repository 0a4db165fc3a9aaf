"""GDAL, with errors that raise in our code, whatever other plugins have chosen for theirs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from osgeo import gdal, ogr, osr

from ..errors import StandwiseError

__all__ = ["close", "explained", "gdal", "ogr", "osr", "quiet", "raising", "watched"]

if not hasattr(gdal, "ExceptionMgr"):  # Before 3.7, all threads and callers share one mode.
    for _module in (gdal, ogr, osr):
        _module.UseExceptions()


@contextmanager
def raising() -> Iterator[None]:
    """For this thread and this block alone."""
    with ExitStack() as stack:
        for module in (gdal, ogr, osr) if hasattr(gdal, "ExceptionMgr") else ():
            stack.enter_context(module.ExceptionMgr())
        yield


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn GDAL's errors into a message that starts with what failed."""
    try:
        with raising():
            yield
    except RuntimeError as error:
        raise StandwiseError(f"{failure}: {error}") from error


@contextmanager
def quiet() -> Iterator[None]:
    """Keep warnings about things that we handle off the console."""
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        with raising():
            yield
    finally:
        gdal.PopErrorHandler()


@contextmanager
def watched(failure: str) -> Iterator[None]:
    """Raise errors that GDAL reports to other code, which may pass over them."""
    errors: list[str] = []
    gdal.PushErrorHandler(
        lambda level, _code, text: errors.extend([text] * (level >= gdal.CE_Failure))
    )
    try:
        yield
    finally:
        gdal.PopErrorHandler()
    if errors:
        raise StandwiseError(f"{failure}: {errors[0]}")


def close(opened: list[Any]) -> None:
    """The one dataset in the list, though a traceback may still refer to it. Raises nothing."""
    dataset = opened.pop()
    if hasattr(dataset, "Close"):  # from GDAL 3.8
        # If Close raises, GDAL 3.10 frees the dataset a second time, and crashes.
        with gdal.ExceptionMgr(useExceptions=False):
            dataset.Close()


def memory_layer() -> tuple[Any, Any]:
    """An empty vector layer, after the dataset that must be kept for as long as it is used."""
    driver = gdal.GetDriverByName("MEM" if gdal.VersionInfo() >= "3110000" else "Memory")
    dataset = driver.Create("", 0, 0, 0, gdal.GDT_Unknown)
    return dataset, dataset.CreateLayer("layer")
