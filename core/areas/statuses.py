"""Each area's status. `ok` means that we vouch for its numbers and its interval."""

import numpy as np

from ..rasters.flags import DOUBTFUL, names_of
from ..runtime.run import Run
from .estate import Estate

NOT_FOREST = "not forest"
_COVERED_ENOUGH, _MOST_IN_DOUBT = 0.99, 2.0  # a share, and a percent
_ADVICE = {
    "no geometry": "They have no estimate. Mend their polygons.",
    NOT_FOREST: "They hold no timber, and are not in net_ha.",
    "outside": "They have no data, and are in no total.",
    DOUBTFUL: "Their estimates may be far off, so they have no interval.",
    "partial": "Their means and totals are for net_ha, the part that has data and is not masked.",
    "repaired": "Their polygons were invalid. Check their hectares.",
    "overlap": "The totals count their shared land once.",
    "tiny": "They are smaller than a cell.",
}


class Statuses:
    """By row of the estate."""

    def __init__(self, estate: Estate) -> None:
        self._estate, land = estate, estate.land
        gross, forest, covered = estate.square_metres, estate.forest_metres, estate.covered
        self.covered_pct = np.minimum(100 * covered / np.where(gross > 0, gross, np.inf), 100)
        self.doubtful_pct = 100 * estate.in_doubt / np.where(covered > 0, covered, np.nan)
        self._lacks_data = covered < _COVERED_ENOUGH * forest
        # A level is not partial for the stands in it that are no forest at all.
        polygons = len(land.polygons)
        wooded = estate.with_groups((gross * (forest > 0))[:polygons])
        rest = np.zeros(len(gross) - land.count, bool)
        self.flags = {
            "no geometry": gross == 0,
            NOT_FOREST: (gross > 0) & (forest == 0),
            "outside": (forest > 0) & (covered == 0),
            DOUBTFUL: self.doubtful_pct > _MOST_IN_DOUBT,
            "partial": (covered > 0) & (covered < _COVERED_ENOUGH * wooded),
            "repaired": np.append(land.repaired, rest) & (gross > 0),
            "overlap": np.append(land.overlapping, rest),
            "tiny": (forest > 0) & (gross < estate.cell_areas * (1 - 1e-6)),
        }

    def texts(self) -> list[str]:
        return [
            ", ".join(name for name, raised in zip(self.flags, row, strict=True) if raised) or "ok"
            for row in np.column_stack(list(self.flags.values())).tolist()
        ]

    def report(self, run: Run) -> None:
        count = self._estate.land.count
        for status, advice in _ADVICE.items():
            if not len(rows := np.flatnonzero(self.flags[status][:count])):
                continue
            cause = f"{len(rows):,} of {count:,} areas have the status '{status}'"
            if status == DOUBTFUL:
                doubts = np.bitwise_or.reduce(self._estate.predictions.doubts[rows])
                cause += f" ({names_of(int(doubts))})"
            is_grave = status in ("no geometry", "outside", DOUBTFUL)
            is_grave |= status == "partial" and bool(self._lacks_data[rows].any())
            items = [f"row {row + 1}" for row in rows]
            (run.warn if is_grave else run.note)("stands", f"{cause}.", advice, items)
