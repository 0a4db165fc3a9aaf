"""The areas' estimates against the means of independent plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import stdtrit

from ..errors import StandwiseError, listing
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..plotchecks.responses import checked_response
from ..runtime.run import Run
from ..shapes import Shapes
from ..tables import Table
from .designbased import sample_mean
from .estimates import Estimates
from .land.polygons import points_by_area

_SAME_PLACE = 1.0  # metres


@dataclass(frozen=True)
class Agreement:
    """For one response, by area. NaN where an area has too few plots."""

    response: str
    hectares: Array
    estimate: Array
    plots: Array
    field_mean: Array
    field_se: Array
    agrees: Array  # 1 or 0

    @property
    def error_pct(self) -> Array:
        return (
            100
            * (self.estimate - self.field_mean)
            / np.where(self.field_mean, np.abs(self.field_mean), np.nan)
        )

    def columns(self) -> dict[str, Any]:
        agrees = [None if np.isnan(value) else int(value) for value in self.agrees]
        values = {"plots": self.plots, "field_mean": self.field_mean, "field_se": self.field_se}
        endings = {**values, "error_pct": self.error_pct, "agrees": agrees}
        return {f"{self.response}_{ending}": column for ending, column in endings.items()}

    def verdict(self) -> str:
        tested = np.isfinite(self.agrees)
        return (
            f"{self.response}: {self.agrees[tested].sum():.0f} of {tested.sum()} areas "
            f"({self.agrees[tested].mean():.0%}) agree with their plots once both errors are "
            f"counted; about 95% should. {np.mean(np.abs(self.error_pct[tested]) <= 20):.0%} lie "
            "within 20% of the plots' mean."
        )


def _independent_places(found: Estimates, shapes: Shapes, run: Run) -> Array:
    """The plots' centres; NaN for those that the model was trained on."""
    training, xy = found.estate.model.plots, shapes.centres()
    if np.isnan(xy).all():
        raise StandwiseError("The validation plots have no geometry. Give points or polygons.")
    known = crs_tools.transform(training.xy, training.crs, shapes.crs)
    known = crs_tools.in_metres(known[np.isfinite(known).all(axis=1)], shapes.crs, xy)
    if len(known):
        distances = cKDTree(known).query(
            np.nan_to_num(crs_tools.in_metres(xy, shapes.crs), nan=1e12)
        )[0]
        if reused := np.count_nonzero(distances < _SAME_PLACE):
            run.warn(
                "plots",
                f"Left out {reused} plots that the model was trained on: they are not independent.",
                "Validate with plots that had no part in the model.",
            )
            xy[distances < _SAME_PLACE] = np.nan
    return xy


def agreements_with_plots(
    found: Estimates,
    table: Table,
    shapes: Shapes,
    fields: Sequence[str] = (),
    fewest: int = 10,
    group: str | None = None,
    run: Run | None = None,
) -> list[Agreement]:
    """`fields` hold the model's responses in its order; by default those of the same names."""
    run, land = run or Run(), found.estate.land
    names = [response.name for response in found.estate.model.responses]
    if fields and len(fields) != len(names):
        raise StandwiseError(
            f"Give one field for each of the model's responses, in order: {listing(names)}."
        )
    pairs = zip(names, fields or names, strict=True)
    measured = {name: field for name, field in pairs if fields or table.find(field)} or {
        names[0]: names[0]
    }
    xy = _independent_places(found, shapes, run)
    labels = table.texts(group) if group else [""] * table.rows
    clusters = np.array([label or f"row {row}" for row, label in enumerate(labels)])
    inside = points_by_area(land.areas_holding(xy, shapes.crs), land.count)
    agreements = []
    for name, field in measured.items():
        response, everyone = (
            found.estate.model.responses[names.index(name)],
            np.ones(table.rows, bool),
        )
        declared = {field: response.unit} if response.unit else {}
        values = checked_response(
            table, table.field(field), response.is_size, declared, everyone, ~everyone
        ).values
        estimate, se = (found.areas[f"{name}_{end}"] for end in ("mean", "se"))
        counts = np.zeros(land.count, np.int64)
        means, errors, agrees = np.full((3, land.count), np.nan)
        for area, plots in enumerate(inside):
            rows = np.array(plots, np.int64)[np.isfinite(values[plots])]
            counts[area], units = len(rows), len(set(clusters[rows]))
            if len(rows) >= fewest and units > 1 and np.isfinite(se[area]):
                means[area], errors[area] = sample_mean(
                    values[rows], np.ones(len(rows)), clusters[rows]
                )
                limit = np.hypot(1.96 * se[area], stdtrit(units - 1, 0.975) * errors[area])
                agrees[area] = abs(estimate[area] - means[area]) <= limit
        if np.isnan(agrees).all():
            raise StandwiseError(
                f"No covered area has {fewest} independent plots with {field}; the most is "
                f"{counts.max()}. Use larger areas, or lower MIN_PLOTS."
            )
        agreements.append(
            Agreement(name, found.areas["area_ha"], estimate, counts, means, errors, agrees)
        )
        run.info(agreements[-1].verdict())
    return agreements
