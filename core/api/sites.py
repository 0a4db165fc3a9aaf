"""Kriging and site index."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .. import limits
from ..basics import allowed
from ..errors import StandwiseError
from ..field import sitecurves
from ..geo.arrays import Array
from ..geostat.titles import base_age_of, site_index_label, unit_of_field
from ..rasters.reading import RasterFile
from ..rasters.stack import Stack
from ..runtime.run import Run
from ..tables.layer import Layer
from ..tables.quantities import titled
from ..tables.rows import one_number_each
from .results import HeightSiteIndexResult, KrigingResult, SiteIndexResult
from .support.call import Call
from .support.function import public
from .support.inputs import (
    MaskInput,
    Names,
    PathLike,
    RasterInput,
    Rasters,
    TableInput,
    names,
    require_function,
)
from .support.places import Footprint, PlotReader
from .support.shared import PLACE_OPTIONS

if TYPE_CHECKING:
    from ..reports.page import Page


def _points(
    call: Call,
    points: TableInput,
    fields: Sequence[Any],
    rasters: Sequence[RasterFile | None],
    options: dict[str, Any],
) -> Layer:
    reader, on = PlotReader.taking(options, call), Footprint.of_rasters(rasters)
    return reader.read(points, fields, on, name="POINTS", limit=limits.POINTS)


@public(PLACE_OPTIONS, cell_size=allowed.KRIGING_CELL_SIZE)
def krige(
    points: TableInput,
    response: str,
    *,
    rasters: Rasters = (),
    trend: str | None = None,
    snap: RasterInput | None = None,
    cell_size: float | None = None,
    mask: MaskInput | None = None,
    neighbours: int = 100,
    variogram: str = "auto",
    nugget: float | None = None,
    psill: float | None = None,
    range: float | None = None,
    kappa: float = 0.5,
    n_trees: int | None = None,
    categories: Names = (),
    group: str | None = None,
    keep: Names = (),
    seed: int = 1,
    scheduler: str | None = None,
    output: PathLike | None = None,
    extrapolation: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> KrigingResult:
    """Map a value from points by ordinary kriging, or by a trend plus kriging of its residuals.

    The result's `output` is a raster with the bands prediction and sd.

    Args:
        points: The points, or a table with their coordinates.
        response: The field to map.
        trend: The trend's learner. By default "none" without rasters, and "auto" with them.
        snap: A raster with the output's grid. By default the first of `rasters`.
        cell_size: The side of a cell (m). By default the grid's, or about 500 across the points.
        neighbours: How many of the nearest points to use. 0 uses all, of which there may be 5,000.
        variogram: The variogram's model. It is fitted, unless you give `psill` and `range`.
        nugget: Your own variogram's nugget.
        psill: Its partial sill.
        range: Its range (m), as in gstat: an exponential model levels off at three times this.
        kappa: The smoothness of the stein model.
        extrapolation: Where to save a raster that is 1 in cells unlike any point.
    """
    from ..geostat.krige import krige_map
    from ..geostat.kriging import VariogramChoice
    from ..geostat.sites import prepare_sites

    maps = {"output": output, "extrapolation": extrapolation}
    with Call(run, rasters=maps, files={"report": report}) as call:
        files, like = call.rasters(rasters), call.raster(snap, "SNAP")
        layer = _points(call, points, [response, group], [like, *files], options)
        choice, method = VariogramChoice(variogram, nugget, psill, range, kappa), None
        if (learner := trend or ("auto" if files else "none")) != "none":
            from ..models.method import Method

            method = Method(learner, n_trees=n_trees, seed=seed)
        sites = prepare_sites(
            layer.table,
            layer.shapes,
            response,
            files,
            as_predictors=method is not None,
            snap=like,
            cell_size=cell_size,
            mask=call.mask(mask),
            categories=names(categories),
            group=group,
            keep=names(keep),
            unit=unit_of_field(layer, response),
            run=call.run.part(0, 0.05),
        )
        mapped = call.raster_output("output")
        flags = call.raster_output("extrapolation") if extrapolation or not output else None
        members = krige_map(
            sites,
            mapped.path,
            method,
            choice,
            neighbours,
            flags.path if flags else None,
            scheduler or "",
            call.run.part(0.05, 0.97),
        )

        def page() -> Page:
            from ..reports.geostat import kriging_report

            return kriging_report(sites, members, mapped.path)

        return call.done(KrigingResult(mapped, flags), page)


@public(PLACE_OPTIONS)
def site_index(
    points: TableInput,
    response: str,
    rasters: Rasters,
    *,
    height_unit: str | None = None,
    base_age: float | None = None,
    ensemble: str = "stack",
    mask: MaskInput | None = None,
    categories: Names = (),
    group: str | None = None,
    keep: Names = (),
    seed: int = 1,
    scheduler: str | None = None,
    output: PathLike | None = None,
    members: PathLike | None = None,
    choice: PathLike | None = None,
    scores: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> SiteIndexResult:
    """Map site index from plots and environmental rasters, by an ensemble of learners and kriging.

    The result's `output` is a raster with the bands prediction, sd and extrapolation. It also has
    the rasters `members` and `choice`, and the table `scores`.

    Args:
        points: The plots, as points or as a table with their coordinates.
        response: Their field of site index.
        rasters: The environmental rasters.
        height_unit: The site index's unit, for the maps and the report. By default its field tells.
        base_age: The age for which it is given (years), for the report.
        ensemble: How the members are combined.
        members: Where to save each member's prediction.
        choice: Where to save the raster of the leading member.
    """
    from ..geostat.siteindex import FEWEST_POINTS, fit_site_index, map_site_index
    from ..geostat.sites import prepare_sites

    maps = {"output": output, "members": members, "choice": choice}
    with Call(run, tables={"scores": scores}, rasters=maps, files={"report": report}) as call:
        files = call.rasters(rasters)
        layer = _points(call, points, [response, group], files, options)
        sites = prepare_sites(
            layer.table,
            layer.shapes,
            response,
            files,
            mask=call.mask(mask),
            categories=names(categories),
            group=group,
            keep=names(keep),
            fewest=FEWEST_POINTS,
            label=site_index_label(base_age or base_age_of(layer, response)),
            unit=height_unit or unit_of_field(layer, response),
            run=call.run.part(0, 0.02),
        )
        found = fit_site_index(sites, ensemble, seed, call.run.part(0.02, 0.8))
        mapped, each, leading = map(call.raster_output, maps)
        mapping = call.run.part(0.8, 0.98)
        map_site_index(found, mapped.path, each.path, leading.path, scheduler or "", mapping)

        def page() -> Page:
            from ..reports.geostat import site_index_report

            return site_index_report(found, mapped.path, each.path, leading.path)

        table = Layer.of("the scores", found.scores())
        result = SiteIndexResult(mapped, each, leading, table, list(found.ensemble.names))
        return call.done(result, page)


@public(PLACE_OPTIONS, count=allowed.SAMPLED_POINTS)
def site_index_from_height(
    plots: TableInput,
    *,
    age: str,
    height: str | None = None,
    height_unit: str = "m",
    height_raster: RasterInput | None = None,
    height_band: str | None = None,
    curve: str = "chapman-richards",
    b: float | None = None,
    c: float | None = None,
    base_age: float = 20,
    expression: Callable[[Array, Array, float], Any] | None = None,
    min_age: float = 5,
    count: int = 500,
    seed: int = 1,
    output: PathLike | None = None,
    map: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> HeightSiteIndexResult:
    """Convert top height and age to site index, the top height at a base age, by your own curve.

    With `height`, the result's `output` is the plots with site_index. With `height_raster`, it has
    a `map`, and its `output` is a random sample of the map's cells.

    Args:
        plots: Plots, or with `height_raster` the stands. A path, a DataFrame or a GeoDataFrame.
        age: Their field of ages (years).
        height: The plots' field of top heights.
        height_unit: The unit of top heights. The site index is in metres.
        height_raster: A raster of top height, instead of `height`.
        height_band: The name of its band, if it has several.
        curve: The shape of the growth curve.
        b: The curve's coefficient B.
        c: The curve's coefficient C. For "schumacher", 1 by default.
        base_age: The age at which top height is the site index (years).
        expression: With curve="expression", a function of arrays that gives the site index:
            `lambda height, age, base_age: ...`.
        min_age: The youngest age to use (years).
        count: How many cells of the map to sample.
        map: Where to save the map.
    """
    require_function(expression, "EXPRESSION", "lambda height, age, base_age: height")
    shape = _own_curve(expression, base_age) if curve == "expression" else curve
    site_curve = sitecurves.SiteCurve(shape, b, c, base_age, min_age, height_unit)
    if (height_raster is None) == (height is None) or (map and height):
        raise StandwiseError(
            "Give top height either as a field (HEIGHT), or as HEIGHT_RASTER, which MAP needs."
        )
    aliases = {sitecurves.SITE_INDEX: titled(site_index_label(base_age), "m")}
    with Call(run, tables={"output": output}, rasters={"map": map}) as call:
        layer = PlotReader.taking(options, call).read(
            plots, [age, height], limit=limits.FEATURES, needs_places=False
        )
        if height is not None:
            values = sitecurves.plot_site_index(layer.table, height, age, site_curve, call.run)
            table = layer.with_columns({sitecurves.SITE_INDEX: values}, call.run, aliases)
            return call.done(HeightSiteIndexResult(table, None))
        mapped = call.raster_output("map")
        points, columns = sitecurves.map_site_index_from_height(
            Stack(call.rasters(height_raster)),
            height_band,
            layer.shapes,
            layer.table.numbers(age),
            site_curve,
            mapped.path,
            count,
            seed,
            call.run,
        )
        sample = replace(Layer.of("the sample", columns, points), aliases=aliases)
        return call.done(HeightSiteIndexResult(sample, mapped))


def _own_curve(
    expression: Callable[[Array, Array, float], Any] | None, base_age: float
) -> Callable[[Array, Array], Array]:
    if expression is None:
        raise StandwiseError("CURVE is expression, but EXPRESSION is empty.")
    return lambda height, age: one_number_each(
        expression(height, age, base_age), len(age), "EXPRESSION"
    )
