"""What the workbook and the atlas add to aoivariance, on the 632 stands of Romeo Malette."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import train_model
from .harness import SHARED, algorithm, print_table

_DATA = SHARED / "data/romeo_malette"


def _rows(folder: Path) -> Iterator[list[Any]]:
    train_model(
        _DATA / "plots.csv",
        responses=["V_ha", "ba_ha", "dens"],
        predictors=["avg", "p95", "cov"],
        model=folder / "model.swm",
    )
    job: dict[str, Any] = {
        "MODEL": folder / "model.swm",
        "RASTERS": _DATA / "metrics_20m.tif",
        "AREAS": _DATA / "stands.gpkg",
        "OUTPUT": folder / "stands.gpkg",
    }
    alone = algorithm("aoivariance", **job).seconds
    for name, file, repeats in (("WORKBOOK", "book.xlsx", 3), ("ATLAS", "atlas.pdf", 1)):
        seconds = algorithm("aoivariance", repeats, **job | {name: folder / file}).seconds
        yield [name, seconds - alone, (folder / file).stat().st_size / 1e6]


def main(_arguments: list[str]) -> None:
    if not _DATA.exists():
        print(f"Skipped, since {_DATA} is not there.")
        return
    with tempfile.TemporaryDirectory() as folder:
        print_table("Added to aoivariance", ["output", "seconds", "MB"], _rows(Path(folder)))
