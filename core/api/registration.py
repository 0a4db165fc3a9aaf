"""Moving plots to their true places."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import limits
from ..errors import StandwiseError, counted, listing
from ..field import stemmaps
from ..field.matching import plot_of_each_tree
from ..field.treelist import TreeList
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..lidar.canopy.windows import Window, canopy_windows
from ..lidar.metrics.clips import clips
from ..plotoutlines import refuse_area_as_radius
from ..registration.commonshift import REACH
from ..registration.moving import moved_layer
from ..registration.register import DOUBTFUL, MOVED, NO_MAP, WITH_ALL, Plot, Registration, register
from ..runtime.run import Run
from ..shapes import boxes
from ..tables import Table
from ..tables.conditions import Condition, flags_and_fields
from ..tables.coordinates import coordinate_pairs
from ..tables.layer import Layer
from ..tables.waypoints import DEGREE_LABELS, degree_columns
from .results import TableResult
from .support.call import Call
from .support.function import public
from .support.inputs import Lidar, PathLike, TableInput, radii
from .support.nearby import NearbyLidar
from .support.places import Footprint, PlotReader
from .support.shared import LIDAR_OPTIONS, PLACE_OPTIONS
from .support.treelists import trees_and_plots

if TYPE_CHECKING:
    from ..reports.page import Page

_LABELS = {
    "shift": "Moved by (m)",
    "shift_east": "Moved east (m)",
    "shift_north": "Moved north (m)",
    "fit": "Fit to the canopy (0 to 1)",
    "confidence": "Confidence (0 to 1)",
    "registration": "Outcome",
}


@public(PLACE_OPTIONS | LIDAR_OPTIONS)
def register_plots(
    lidar: Lidar,
    plots: TableInput,
    trees: TableInput,
    *,
    plot_id: str,
    dbh: str,
    azimuth: str | None = None,
    distance: str | None = None,
    tree_x: str | None = None,
    tree_y: str | None = None,
    radius: float | None = None,
    radius_field: str | None = None,
    height: str | None = None,
    search: float = 12,
    angle_unit: str = "degrees",
    declination: float = 0,
    slope: str | None = None,
    tree_plot_id: str | None = None,
    dbh_unit: str = "cm",
    height_unit: str = "m",
    distance_unit: str = "m",
    filter: Condition | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> TableResult:
    """Move each plot to where its stem map fits the canopy. A doubtful plot stays where it is.

    The result's `output` is the plots in their new places, with `shift`, `fit`, `confidence` and
    `registration`. Without stem maps, it looks for a shift of up to 300 m that all plots share.

    Args:
        trees: The tree list. A path or a DataFrame.
        plot_id: The plots' field of ids.
        dbh: The trees' field of diameters at breast height.
        azimuth: The trees' field of bearings from the plot's centre, clockwise from north.
        distance: The trees' field of distances from the plot's centre.
        tree_x: Or the trees' eastings: in the plots' CRS, or in metres from the plot's centre.
        tree_y: The same for northings.
        radius: The radius of plots that are points (m). By default the stem map's.
        height: The trees' field of heights, which is empty or 0 where none was measured.
        search: How far a plot may be from its true place (m).
        angle_unit: The unit of `azimuth` and `slope`.
        declination: How many degrees the compass's north lies east of grid north.
        slope: The trees' field with the slope to each, if `distance` was measured along it.
        tree_plot_id: The trees' field of plot ids. By default the one named like `plot_id`.
        dbh_unit: The unit of diameters.
        height_unit: The unit of heights.
        distance_unit: The unit of `distance`.
        filter: Which trees have crowns: "alive = 1", or `lambda trees: trees["alive"] == 1`.
    """
    if bool(azimuth) != bool(distance) or bool(tree_x) != bool(tree_y) or (azimuth and tree_x):
        raise StandwiseError("Give either both AZIMUTH and DISTANCE, or both TREE_X and TREE_Y.")
    with Call(run, tables={"output": output}, files={"report": report}) as call:
        reader, tree_plot = PlotReader.taking(options, call), tree_plot_id or plot_id
        tiles = NearbyLidar(call, lidar, options)
        of_trees = [tree_plot, dbh, height, azimuth, distance, slope, tree_x, tree_y]
        rows, layer = trees_and_plots(
            reader, trees, of_trees, plots, [plot_id, radius_field], tiles.footprint
        )
        limits.PLOTS_TO_MOVE.check(len(layer))
        rows.require_rows()
        delivery, lidar_options = tiles.around([layer.shapes])
        delivery = delivery.placed_by(boxes(layer.shapes.geometries()), layer.shapes.crs, call.run)
        crs, ids = delivery.crs, np.array(layer.table.texts(plot_id))
        plot = plot_of_each_tree(rows, tree_plot, layer.table, plot_id, layer.is_selection)
        spans = boxes(layer.shapes.geometries(crs))
        centres, offsets = (spans[:, :2] + spans[:, 2:]) / 2, np.full((rows.rows, 2), np.nan)
        if azimuth and distance:
            offsets = stemmaps.from_bearings(
                rows, azimuth, distance, slope, (angle_unit, distance_unit), declination
            )
        elif tree_x and tree_y:
            offsets = _from_coordinates(
                rows,
                (tree_x, tree_y),
                layer,
                crs,
                np.where(plot[:, None] >= 0, centres[plot], np.nan),
            )
        passing = flags_and_fields(filter, rows, "FILTER")[0] if filter else None
        source = TreeList(
            rows, tree_plot, dbh, height, dbh_unit=dbh_unit, height_unit=height_unit, wanted=passing
        )
        stems = stemmaps.stems_of(source, plot, ids, offsets)
        each_radius = radii(layer, radius, radius_field)
        if each_radius is None and np.isfinite(stems.offsets).any():
            each_radius = max(float(np.nanquantile(np.hypot(*stems.offsets.T), 0.98)), 1)
        refuse_area_as_radius(each_radius)
        outlines = clips(layer.shapes, each_radius, crs)
        given = [Plot(*pair) for pair in zip(stems.by_plot(len(ids)), outlines, strict=True)]
        refuse_area_as_radius(np.array([each.radius for each in given]))
        stemmaps.refuse_wider_than_plots(stems, np.array([each.radius for each in given]))
        _refuse_far_plots(delivery.boxes, centres, crs)

        def windows(
            chosen: Array, shift: Array, reaches: Array, step: int, run: Run
        ) -> list[Window]:
            places = centres[chosen] + shift / delivery.unit
            return canopy_windows(delivery, places, reaches, step, lidar_options, run)

        found = register(given, windows, search, call.run.part(0, 0.9))
        verdict = _report(found, ids, call.run)
        moved = moved_layer(
            layer, found.shifts / delivery.unit, crs, (reader.x_field, reader.y_field)
        )

        def page() -> Page:
            from ..reports.registration import registration_report

            return registration_report(found, ids, verdict)

        columns, shapes = found.columns(), moved.shapes
        if not any(pair.is_geographic for pair in coordinate_pairs(moved.columns)):
            columns |= degree_columns(shapes.centres(), shapes.crs, shapes.operations)
        moved = moved.with_columns(columns, call.run, _LABELS | DEGREE_LABELS)
        return call.done(TableResult(moved), page)


def _from_coordinates(
    trees: Table, fields: tuple[str, str], plots: Layer, crs: str, centres: Array
) -> Array:
    xy, shapes = np.column_stack([trees.numbers(field) for field in fields]), plots.shapes
    if stemmaps.are_offsets(xy):
        return xy
    places = crs_tools.transform(xy, shapes.crs, crs, shapes.operations)
    offsets = (places - centres) * crs_tools.metres_per_unit(crs)
    offsets[np.isfinite(xy).all(axis=1) & ~np.isfinite(places).all(axis=1)] = np.inf
    stemmaps.refuse_far_stems(trees, offsets, " and ".join(fields))
    return offsets


def _refuse_far_plots(tiles: Array, centres: Array, crs: str) -> None:
    reach = np.array([-1, -1, 1, 1]) * REACH / crs_tools.metres_per_unit(crs)
    if not Footprint("", crs, tiles + reach).holds_any(centres):
        extents = crs_tools.compare_extents(crs, {"lidar": tiles, "plots": np.tile(centres, 2)})
        raise StandwiseError(f"No plot is near the lidar. {extents}")


def _report(found: Registration, ids: Array, run: Run) -> str:
    """Returns the verdict."""
    statuses, lengths, sentences = np.array(found.statuses), np.hypot(*found.shifts.T), []
    if found.common_shift.any():
        east, north = found.common_shift
        sentences.append(
            f"All plots were moved {abs(east):.0f} m {'east' if east > 0 else 'west'} and "
            f"{abs(north):.0f} m {'north' if north > 0 else 'south'}, where they fit the canopy "
            "best."
        )
        run.warn(
            "plots", sentences[0], "A wrong CRS or datum does that. Check your other layers too."
        )
    elif found.common:
        sentences.append("The plots share no shift: together they fit the canopy where they are.")
    elif found.sought_common:
        sentences.append(f"Together, the plots fit the canopy at no place within {REACH:g} m.")
        run.warn("plots", sentences[0], "Check their CRS, their ids, and the year of the lidar.")
    if any(plot.status != NO_MAP for plot in found.plots):
        moved = lengths[statuses == MOVED]
        by = f", by {moved.mean():.1f} m on average" if len(moved) else ""
        sentences.append(
            f"Of {counted(len(ids), 'plot')}, {len(moved):,} were moved to where their stem maps "
            f"fit{by}."
        )
        for status in sorted(set(found.statuses) - {MOVED, WITH_ALL}):
            own = ids[statuses == status]
            advice = "Look at them in the report, and check the units and SEARCH." * (
                status in (DOUBTFUL, NO_MAP)
            )
            run.note(
                "plots",
                f"These plots stay where they are ({status}): {listing(own, 30)}.",
                advice,
                own,
            )
    run.info(verdict := " ".join(sentences))
    return verdict
