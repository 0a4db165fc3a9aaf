"""The report of Compile plots, from which a client can retrace each plot's values."""

from typing import Any

import numpy as np

from ..basics.colours import PALETTE
from ..choices import HEIGHT_MODELS, VOLUME_METHODS
from ..client.rounding import number
from ..errors import listing
from ..field.compilation import Compilation
from ..field.heights import FEWEST_PER_SPECIES, Heights
from ..field.yields.volumes import COEFFICIENT_NAMES
from ..tables.quantities import CARBON_QUANTITIES, QUANTITIES, RESIDUE, TREES_COUNTED, titled
from . import figures
from .page import Page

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
    if found.rules.volume.method != "none":
        _volume_section(page, found)
    if found.rules.equations:
        table = found.rules.equations
        page.heading("Your equations")
        page.table({field: table.texts(field) for field in table.columns})
    if found.yields.products:
        _product_section(page, found)
    if found.yields.factors:
        _carbon_section(page, found)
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
            **({"Group": found.groups} if found.groups else {}),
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
    if not found.yields.volume_equations:
        page.text("Each tree's volume comes from your own expression.")
        return
    page.text(
        f"The equation is: {VOLUME_METHODS[found.rules.volume.method]}. It takes diameters in cm "
        "and heights in m, and gives m³."
    )
    equations = found.yields.volume_equations.values()
    coefficients = {
        name: [f"{equation.coefficients[position]:.10g}" for equation in equations]
        for position, name in enumerate(COEFFICIENT_NAMES[found.rules.volume.method])
    }
    species = [name or "Without a species" for name in found.yields.volume_equations]
    page.table({"Species": species, **coefficients, "From": [e.source for e in equations]})


def _product_section(page: Page, found: Compilation) -> None:
    page.heading("Log products")
    products, names = found.yields.products, np.array(_species_names(found))
    page.text(
        f"Each stem is cut from a stump of {found.rules.stump:g} m upwards, along a taper curve "
        "that passes through its diameter and holds its volume. The products take their logs in "
        "this order, and what is left is residue. Defects are not deducted."
    )
    page.table(
        {
            "Product": [product.name for product in products],
            "Smallest top (cm)": [f"{product.top:g}" for product in products],
            "Length (m)": [f"{p.length:g}" if p.length else "any" for p in products],
            "Species": ["all" if p.species.all() else listing(names[p.species]) for p in products],
        }
    )
    kinds = [*dict.fromkeys(product.name for product in products), RESIDUE]
    means = np.array([found.columns[f"volume_{name}"].mean() for name in kinds])
    page.table(
        {
            "Product": kinds,
            "Mean of the plots (m³/ha)": means,
            "Share (%)": 100 * means / means.sum(),
        }
    )


def _carbon_section(page: Page, found: Compilation) -> None:
    page.heading("Biomass and carbon")
    factors = found.yields.factors
    biomass = "volume × density × expansion" if "density" in factors else "from your own equation"
    page.text(
        f"Above-ground biomass is {biomass}. Carbon is biomass × carbon fraction, and CO₂ "
        "equivalent is carbon × 44/12. Roots, dead wood and soil are not counted."
    )
    titles = {
        "density": "Density (t/m³)",
        "expansion": "Expansion",
        "carbon_fraction": "Carbon fraction",
    }
    columns = {titles[name]: [f"{v:g}" for v in each.values] for name, each in factors.items()}
    page.table({"Species": _species_names(found), **columns})
    page.items(
        f"{titles[name]}: from {' and '.join(dict.fromkeys(each.sources))}."
        for name, each in factors.items()
    )


def _plot_section(page: Page, found: Compilation) -> None:
    page.heading("Plots")
    quantities = {n: q for n, q in (QUANTITIES | CARBON_QUANTITIES).items() if n in found.columns}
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
