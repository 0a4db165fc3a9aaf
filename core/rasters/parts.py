"""The parts into which stands' borders cut cells, each with lidar metrics of its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..tables import Table

# The cell's centre and the stand's, which together tell a part from all others
_PLACES = ("x", "y", "stand_x", "stand_y")
_SHARE, _COVERED, _GRID = "cell_pct", "lidar_pct", "grid"


@dataclass(frozen=True)
class CellParts:
    places: Array  # of shape (parts, 4), in the raster's CRS
    shares: Array  # of the cell
    covered: Array  # the share of the part that has lidar
    metrics: dict[str, Array]
    grid: str  # a checksum of the raster's values, which its covered band has too

    def columns(self) -> dict[str, Any]:
        return {
            **dict(zip(_PLACES, self.places.T, strict=True)),
            _SHARE: 100 * self.shares,
            _COVERED: 100 * self.covered,
            **self.metrics,
            _GRID: [self.grid] * len(self.shares),
        }

    @classmethod
    def from_table(cls, table: Table) -> "CellParts":
        if missing := [n for n in (*_PLACES, _SHARE, _COVERED, _GRID) if not table.find(n)]:
            raise StandwiseError(
                f"{table.name} is not the table of cell parts that Grid metrics writes: it lacks "
                f"{listing(missing)}."
            )
        places = np.column_stack([table.numbers(name) for name in _PLACES])
        shares, covered = table.numbers(_SHARE) / 100, table.numbers(_COVERED) / 100
        if not (np.isfinite(places).all() and np.isfinite(shares + covered).all()):
            raise StandwiseError(f"{table.name} has been edited. Run Grid metrics again.")
        ours = {table.field(name) for name in (*_PLACES, _SHARE, _COVERED, _GRID)}
        values = {
            name.lower(): table.numbers(name)
            for name in table.columns
            if name not in ours and not table.holds_words(name)
        }
        return cls(places, shares, covered, values, "/".join(set(table.texts(_GRID))))
