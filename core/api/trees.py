"""From a tree list to values per hectare."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..choices import EXPANSION_UNITS
from ..errors import StandwiseError
from ..field.compilation import Compilation, compile_trees
from ..field.expansion import PlotDesign
from ..field.treelist import TreeList
from ..field.yields import equations as named_equations
from ..field.yields import products as log_products
from ..field.yields.carbon import FACTORS
from ..field.yields.pertree import VolumeRule, YieldRules
from ..field.yields.volumes import COEFFICIENT_NAMES
from ..geo.arrays import Array
from ..runtime.run import Run
from ..tables import Table
from ..tables.conditions import Condition, flags_and_fields
from ..tables.layer import Layer
from ..tables.names import words_of
from ..tables.quantities import TREE_COLUMNS, TREE_ROWS, TREES_COUNTED, quantity_of, titled
from ..tables.rows import Rows, one_number_each
from .results import CompiledResult
from .support.call import Call
from .support.function import public
from .support.inputs import (
    Names,
    PathLike,
    TableInput,
    names,
    radii,
    require_function,
    several,
    wanted,
)
from .support.places import PlotReader
from .support.shared import PLACE_OPTIONS
from .support.treelists import trees_and_plots

if TYPE_CHECKING:
    from ..reports.page import Page


@public(PLACE_OPTIONS)
def compile_plots(
    trees: TableInput,
    plots: TableInput,
    *,
    plot_id: str,
    dbh: str,
    tree_plot_id: str | None = None,
    dbh_unit: str = "cm",
    min_dbh: float = 0,
    height: str | None = None,
    species: str | None = None,
    radius: float | None = None,
    radius_field: str | None = None,
    volume: str = "none",
    coefficients: str | float | Sequence[float] = (),
    coefficient_table: TableInput | None = None,
    expression: Callable[[Rows, Array, Array], Any] | None = None,
    filter: Condition | None = None,
    count: str | None = None,
    height_unit: str = "m",
    height_model: str = "log",
    area_field: str | None = None,
    nested: str | Mapping[float, float] | None = None,
    baf: float | None = None,
    expansion: str | None = None,
    expansion_unit: str = "ha",
    slope_field: str | None = None,
    slope_unit: str = "degrees",
    stand_field: str | None = None,
    keep: Names = (),
    species_groups: TableInput | None = None,
    equations: TableInput | None = None,
    products: TableInput | None = None,
    stump_height: float = 0.2,
    density: float | None = None,
    biomass_expansion: float | None = None,
    carbon_fraction: float | None = None,
    output: PathLike | None = None,
    tree_table: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> CompiledResult:
    """Turn a tree list into stems, basal area, diameters, heights and volume for each plot.

    The result's `output` is the plot table with these columns, per hectare, in all and by species.
    Give the plots' size in one way: `radius`, `radius_field`, `area_field`, `nested`, `baf` or
    `expansion`. The result's `tree_table` has a row for each tree, and is what `inventory` takes
    as `trees`.

    Args:
        trees: The tree list. A path or a DataFrame.
        plots: The plot table. A path, a DataFrame or a GeoDataFrame.
        plot_id: The plots' field of ids.
        dbh: The trees' field of diameters at breast height.
        tree_plot_id: The trees' field of plot ids. By default the one named like `plot_id`.
        dbh_unit: The unit of diameters.
        min_dbh: The smallest diameter to count (cm).
        height: The trees' field of heights, which is empty or 0 where none was measured.
        species: The trees' field of species.
        volume: The kind of volume equation.
        coefficients: The equation's, for all species: f; or b0, b1, b2; or c1, c2, c3.
        coefficient_table: The same by species, with the field species. * serves all others.
        expression: With volume="expression", a function that gives m³ from the trees' columns,
            their diameters (cm) and their heights (m): `lambda trees, dbh, height: ...`.
        filter: Which trees count: "alive = 1", or `lambda trees: trees["alive"] == 1`.
        count: The field with the number of trees in a row, for tallies by diameter class.
        height_unit: The unit of heights.
        height_model: The curve that fills in missing heights.
        area_field: The field with each plot's area (m²).
        nested: Radii (m) by the diameter (cm) from which each applies: `{7: 5.64, 20: 12.62}`.
        baf: The prism factor (m²/ha per tree).
        expansion: The trees' field with the stems per hectare or acre that each stands for.
        expansion_unit: The land for which `expansion` is given.
        keep: Plots whose trees pass though they look like slips. "*" vouches for them all.
        slope_field: The plots' slope, if they were laid out along it without correction.
        slope_unit: The unit of slopes.
        stand_field: Plots with one value in this field share a tariff.
        species_groups: A table with the field species, and any of group, density, expansion and
            carbon_fraction. The species * serves all others.
        equations: A table of more equations, with the fields name, unit, equation and species.
        products: A table of log products, best first, with the fields name, top (cm), length (m)
            and species.
        stump_height: The height at which the first log starts (m).
        density: Dry mass per fresh volume (t/m³ or kg/m³). With it, you get biomass and carbon.
        biomass_expansion: Above-ground biomass over that of the stem. By default 1.3.
        carbon_fraction: The share of carbon in dry biomass. By default 0.47.
        tree_table: Where to save the table of trees.
    """
    require_function(expression, "EXPRESSION", "lambda trees, dbh, height: dbh**2 * height / 25e3")
    with Call(
        run, tables={"output": output, "tree_table": tree_table}, files={"report": report}
    ) as call:
        tree_plot = tree_plot_id or plot_id
        tree_rows, layer = trees_and_plots(
            PlotReader.taking(options, call),
            trees,
            [tree_plot, dbh, height, species, count, expansion],
            plots,
            [plot_id, radius_field, area_field, slope_field, stand_field],
        )
        passing, fields = flags_and_fields(filter, tree_rows, "FILTER") if filter else (None, [])
        tree_list = TreeList(
            tree_rows,
            tree_plot,
            dbh,
            height=height,
            species=species,
            count=count,
            dbh_unit=dbh_unit,
            height_unit=height_unit,
            min_dbh=min_dbh,
            wanted=passing,
            filter_fields=fields,
        )
        land = EXPANSION_UNITS[expansion_unit]
        if expansion_unit == "ha" and {"tpa", "acre"} & set(words_of(expansion)):
            raise StandwiseError(f"{expansion} seems to be per acre. Set EXPANSION_UNIT to acre.")
        design = PlotDesign(
            layer.table,
            plot_id,
            radii=radii(layer, radius, radius_field),
            areas=layer.table.measurements(area_field) if area_field else None,
            nested=_nested_circles(nested),
            baf=baf,
            expansion=tree_rows.numbers(expansion) / land if expansion else None,
            slopes=layer.table.numbers(slope_field) if slope_field else None,
            slope_unit=slope_unit,
            stand=stand_field,
            is_selection=layer.is_selection,
        )

        def table(value: TableInput | None, name: str, *fields: Any) -> Table | None:
            found = call.optional_layer(value, name, wanted(*fields))
            return None if found is None else found.table

        by_species = table(
            coefficient_table, "COEFFICIENT_TABLE", "species", COEFFICIENT_NAMES.get(volume)
        )
        numbers = _numbers(coefficients, "COEFFICIENTS")
        rules = YieldRules(
            _volume_rule(volume, numbers, by_species, expression, tree_rows),
            table(species_groups, "SPECIES_GROUPS", "species", "group", *FACTORS),
            table(equations, "EQUATIONS", named_equations.FIELDS),
            table(products, "PRODUCTS", log_products.FIELDS),
            stump_height,
            dict(zip(FACTORS, (density, biomass_expansion, carbon_fraction), strict=True)),
        )
        found = compile_trees(tree_list, design, rules, height_model, names(keep), call.run)

        def page() -> Page:
            from ..reports.compilation import compilation_report

            return compilation_report(found)

        aliases = _aliases(found)
        compiled = layer.with_columns(found.columns, call.run, aliases)
        of_each = replace(
            Layer.of("the trees", found.tree_columns()), aliases=aliases | TREE_COLUMNS
        )
        return call.done(CompiledResult(compiled, of_each), page)


def _aliases(found: Compilation) -> dict[str, str]:
    table = Table("", dict(found.columns), len(found.trees.ids))
    aliases = {TREES_COUNTED: "Trees counted", TREE_ROWS: "Rows in the tree list"}
    aliases |= {name: titled(name, f"{unit}/ha") for name, unit in found.yields.units.items()}
    quantities = ((name, quantity_of(name, table)) for name in found.columns)
    return aliases | {name: titled(q.label, q.unit) for name, q in quantities if q}


def _numbers(value: Any, parameter: str) -> list[float]:
    try:
        numbers = [float(w) for part in several(value) for w in re.findall(r"[^\s,;:]+", str(part))]
    except ValueError as error:
        raise StandwiseError(
            f"{parameter} must hold numbers with decimal points: {error}."
        ) from error
    if not np.isfinite(numbers).all():
        raise StandwiseError(f"{parameter} must hold finite numbers.")
    return numbers


def _nested_circles(nested: str | Mapping[float, float] | None) -> list[tuple[float, float]]:
    pairs = nested.items() if isinstance(nested, Mapping) else ()
    text = ",".join(f"{dbh}:{radius}" for dbh, radius in pairs) or str(nested or "")
    numbers = _numbers(text, "NESTED")
    if len(numbers) != 2 * text.count(":"):
        raise StandwiseError(
            "NESTED must be pairs of a diameter in cm and a radius in m, such as 7:5.64, 20:12.62."
        )
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _volume_rule(
    method: str,
    coefficients: list[float],
    by_species: Table | None,
    expression: Callable[[Rows, Array, Array], Any] | None,
    trees: Table,
) -> VolumeRule:
    if method == "none" and (by_species or coefficients or expression):
        raise StandwiseError(
            "Coefficients or an expression are given, but VOLUME is none. Choose its method."
        )
    if method != "expression":
        return VolumeRule(method, coefficients, by_species)
    if expression is None:
        raise StandwiseError("VOLUME is expression, but EXPRESSION is empty.")

    def volumes(rows: Array, dbh: Array, height: Array) -> Array:
        values = expression(Rows(trees, rows), dbh.copy(), height.copy())
        return one_number_each(values, len(rows), "EXPRESSION")

    return VolumeRule(method, expression=volumes)
