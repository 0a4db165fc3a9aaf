"""Each area's status. `ok` means that we vouch for its numbers and its interval."""

from collections.abc import Sequence

import numpy as np

from ..errors import listing
from ..geo.arrays import Array
from ..models.validity.flight import ADVICE
from ..rasters.flags import DOUBTFUL, names_of
from ..runtime.run import Run
from .estate import Estate
from .intervals.beyond import other_flight
from .statuswords import EXTRAPOLATED, GRAVE, MEANINGS, NOT_FOREST, WEAK

_MOST_UNLIKE = 40.0  # percent
_COVERED_ENOUGH, _MOST_IN_DOUBT = 0.99, 2.0  # a share, and a percent


class Statuses:
    """By row of the estate."""

    def __init__(self, estate: Estate) -> None:
        self._estate, land = estate, estate.land
        gross, forest, covered = estate.square_metres, estate.forest_metres, estate.covered
        self.covered_pct = np.minimum(100 * covered / np.where(gross > 0, gross, np.inf), 100)
        self.doubtful_pct = 100 * estate.in_doubt / np.where(covered > 0, covered, np.nan)
        self.extrapolated_pct = 100 * estate.everywhere.mean(estate.predictions.extrapolated)
        self._other_flight, self._departures = other_flight(estate)
        other_metres = estate.with_groups((self._other_flight * covered)[: len(land.polygons)])
        self.doubtful_pct = np.maximum(
            self.doubtful_pct, 100 * other_metres / np.where(covered > 0, covered, np.nan)
        )
        model, is_doubtful = estate.model, self.doubtful_pct > _MOST_IN_DOUBT
        # The interval of a part that we added is made wide enough instead.
        pairs = zip(model.responses, model.is_weak, strict=True)
        self.weak = [is_weak and not response.is_added_part for response, is_weak in pairs]
        self._lacks_data = covered < _COVERED_ENOUGH * forest
        # A level is not partial for the stands in it that are no forest at all.
        polygons = len(land.polygons)
        wooded = estate.with_groups((gross * (forest > 0))[:polygons])
        rest = np.zeros(len(gross) - land.count, bool)
        self.flags = {
            "no geometry": gross == 0,
            NOT_FOREST: (gross > 0) & (forest == 0),
            "outside": (forest > 0) & (covered == 0),
            DOUBTFUL: is_doubtful,
            EXTRAPOLATED: (self.extrapolated_pct > _MOST_UNLIKE) & ~is_doubtful,
            WEAK: (covered > 0) & any(self.weak),
            "partial": (covered > 0) & (covered < _COVERED_ENOUGH * wooded),
            "repaired": np.append(land.repaired, rest) & (gross > 0),
            "overlap": np.append(land.overlapping, rest),
            "tiny": (forest > 0) & (gross < estate.cell_areas * (1 - 1e-6)),
        }

    def lack_interval(self, response: int) -> Array:
        return self.flags[DOUBTFUL] | self.flags[EXTRAPOLATED] | self.weak[response]

    def texts(self) -> list[str]:
        return [
            ", ".join(name for name, raised in zip(self.flags, row, strict=True) if raised) or "ok"
            for row in np.column_stack(list(self.flags.values())).tolist()
        ]

    def report(self, names: Sequence[str], run: Run) -> None:
        count = self._estate.land.count
        if (flight := self._estate.flight) and len(
            rows := np.flatnonzero(self._other_flight[:count])
        ):
            run.warn(
                "lidar",
                f"In {len(rows):,} of {count:,} areas, the lidar is from another kind of flight "
                f"than the model's. {flight.describe(self._departures)}",
                ADVICE,
                [f"row {row + 1}" for row in rows],
            )
        for status, flags in self.flags.items():
            if not len(rows := np.flatnonzero(flags[:count])):
                continue
            cause = f"{len(rows):,} of {count:,} areas have the status '{status}'"
            if status == DOUBTFUL:
                doubts = np.bitwise_or.reduce(self._estate.predictions.doubts[rows])
                causes = [names_of(int(doubts)), "another flight" * self._other_flight.any().item()]
                cause += f" ({', '.join(filter(None, causes))})"
            if status == WEAK:
                responses = zip(self._estate.model.responses, self.weak, strict=True)
                cause += f" ({listing(response.name for response, weak in responses if weak)})"
            is_grave = status in GRAVE
            is_grave |= status == "partial" and bool(self._lacks_data[rows].any())
            items = [f"row {row + 1}" for row in rows]
            (run.warn if is_grave else run.note)(
                "stands",
                f"{cause}. They are: {listing(names[row] for row in rows.tolist())}.",
                MEANINGS[status],
                items,
            )
