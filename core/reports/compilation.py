"""The report of Compile plots, from which a client can retrace each plot's values."""

from typing import Any

import numpy as np

from ..choices import HEIGHT_MODELS, PALETTE, VOLUME_METHODS
from ..field.compilation import Compilation
from ..field.heights import FEWEST_PER_SPECIES, Heights
from ..field.volumes import COEFFICIENT_NAMES
from ..tables.quantities import QUANTITIES, TREES_COUNTED, titled
from . import figures
from .page import Page, number

_MOST_CURVES = 12


def compilation_report(found: Compilation) -> Page:
    page, trees, columns = Page("Compiled plots"), found.trees, found.columns
    means = ", ".join(
        f"{number(columns[name].mean())} {QUANTITIES[name].unit}"
        for name in ("stems", "basal_area", "volume")
        if name in columns
    )
    page.verdict(
        f"{len(trees.rows):,} of the {trees.source.table.rows:,} rows in the tree list count, on "
        f"{len(trees.ids):,} plots. The plots' means are {means}."
    )
    _tree_section(page, found)
    if found.heights:
        _height_section(page, found, found.heights)
    if found.volume_method != "none":
        _volume_section(page, found)
    _plot_section(page, found)
    return page


def _species_names(found: Compilation) -> list[str]:
    unnamed = "Without a species" if found.trees.source.species else "All trees"
    return [name or unnamed for name in found.species.values()]


def _tree_section(page: Page, found: Compilation) -> None:
    trees = found.trees
    page.heading("Trees")
    fates = {"Counted": len(trees.rows), **found.dropped, "In all": trees.source.table.rows}
    page.table({"Rows of the tree list": list(fates), "Number": list(fates.values())})
    page.text(f"{found.design.describe()}. The diameters are {trees.source.dbh_as_read}.")
    diameters = [trees.dbh[trees.species == code] for code in range(len(found.species))]
    page.table(
        {
            "Species": _species_names(found),
            "Rows counted": list(map(len, diameters)),
            "Thinnest (cm)": list(map(np.min, diameters)),
            "Median (cm)": list(map(np.median, diameters)),
            "Thickest (cm)": list(map(np.max, diameters)),
        }
    )


def _height_section(page: Page, found: Compilation, heights: Heights) -> None:
    trees, names = found.trees, _species_names(found)
    page.heading("Heights")
    filled, is_sample = np.isnan(trees.height), heights.is_sample
    rows, samples = (
        np.bincount(trees.species),
        np.bincount(trees.species, is_sample).astype(np.int64),
    )
    if filled.any():
        page.text(
            f"{filled.sum():,} heights were filled in from curves of the form "
            f"{HEIGHT_MODELS[found.height_model]}, each scaled to the plot's own sample trees. "
            f"{heights.is_broken.sum():,} trees are so short for their diameter that they count as "
            "broken. They keep their own height, but do not shape the curves."
        )
        misses = np.where(is_sample, trees.height - heights.curve, 0) ** 2
        page.table(
            {
                "Species": names,
                "Sample trees": samples,
                "Filled in": np.bincount(trees.species, filled).astype(np.int64),
                "Curve": [
                    "its own" if n >= FEWEST_PER_SPECIES else "of all trees" for n in samples
                ],
                "Typical miss (m)": np.sqrt(
                    np.bincount(trees.species, misses) / np.where(samples, samples, np.nan)
                ),
            }
        )
    else:
        page.text("Every tree has a measured height.")
    shown = np.argsort(-rows, kind="stable")[:_MOST_CURVES]
    figure, every = figures.panels(len(shown), width=3.3 if len(shown) > 1 else 5.5, height=2.8)
    for axes, code in zip(every, shown, strict=True):
        own = trees.species == code
        figures.dots(axes, trees.dbh[own & is_sample], trees.height[own & is_sample])
        broken = own & heights.is_broken
        axes.scatter(trees.dbh[broken], trees.height[broken], 18, PALETTE[5], marker="x")
        diameters, first = np.unique(trees.dbh[own], return_index=True)
        axes.plot(diameters, heights.curve[own][first], color=PALETTE[1])
        axes.set(xlabel="Diameter (cm)", ylabel="Height (m)", xlim=(0, None), ylim=(0, None))
        figures.title(axes, names[code])
    page.figure(
        figure, "Dots are sample trees, crosses are broken trees, and lines are the curves."
    )


def _volume_section(page: Page, found: Compilation) -> None:
    page.heading("Volume")
    if not found.equations:
        page.text("Each tree's volume comes from your own expression.")
        return
    page.text(
        f"The equation is: {VOLUME_METHODS[found.volume_method]}. It takes diameters in cm and "
        "heights in m, and gives m³."
    )
    equations = found.equations.values()
    coefficients = {
        name: [f"{equation.coefficients[position]:.10g}" for equation in equations]
        for position, name in enumerate(COEFFICIENT_NAMES[found.volume_method])
    }
    species = [name or "Without a species" for name in found.equations]
    page.table({"Species": species, **coefficients, "From": [e.source for e in equations]})


def _plot_section(page: Page, found: Compilation) -> None:
    page.heading("Plots")
    quantities = {name: quantity for name, quantity in QUANTITIES.items() if name in found.columns}
    values = {titled(q.label, q.unit): found.columns[name] for name, q in quantities.items()}
    known = [own[np.isfinite(own)] for own in values.values()]
    statistics: dict[str, Any] = {
        "Mean": np.mean,
        "Lowest": np.min,
        "Median": np.median,
        "Highest": np.max,
    }
    summary = {
        title: [number(of(own), own.mean()) if len(own) else "–" for own in known]
        for title, of in statistics.items()
    }
    page.table({"Quantity": list(values), **summary}, "A plot without trees has no sizes")
    page.table({"Plot": found.trees.ids, "Trees": found.columns[TREES_COUNTED], **values})
