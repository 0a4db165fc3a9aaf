"""GDAL, set to raise its errors as QGIS's own Processing tools set it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from osgeo import gdal, ogr, osr

from ..errors import StandwiseError

__all__ = ["explained", "gdal", "ogr", "osr", "quiet", "watched"]

for _module in (gdal, ogr, osr):
    _module.UseExceptions()


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn GDAL's errors into a message that starts with what failed."""
    try:
        yield
    except RuntimeError as error:
        raise StandwiseError(f"{failure}: {error}") from error


@contextmanager
def quiet() -> Iterator[None]:
    """Keep warnings about things that we handle off the console."""
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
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


def memory_layer() -> tuple[Any, Any]:
    """An empty vector layer, after the dataset that must be kept for as long as it is used."""
    driver = gdal.GetDriverByName("MEM" if gdal.VersionInfo() >= "3110000" else "Memory")
    dataset = driver.Create("", 0, 0, 0, gdal.GDT_Unknown)
    return dataset, dataset.CreateLayer("layer")
