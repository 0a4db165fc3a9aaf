"""From a user's table of plots to the training table, saying what is left out and why."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from . import limits
from .errors import StandwiseError, counted, listing
from .geo.arrays import Array
from .models.plots import Observed, Plots, Predictor, all_zero, coded
from .models.treelists.plottrees import PlotTrees
from .models.treelists.responses import with_tree_responses
from .plotchecks.naming import named_plots
from .plotchecks.repeats import refuse_repeats
from .plotchecks.responses import checked_response
from .plotchecks.screening import Screening
from .plotclusters import evident_clusters, group_numbers
from .plotcolumns import PredictorColumns, predictor_columns
from .rasters.flags import FLIGHT_BANDS
from .recipe import CLASS, class_label, open_ground_indicator
from .runtime.run import Run
from .shapes import Shapes
from .tables import Table
from .tables.missing import is_missing_code

_MAX_MISSING_SHARE = 0.05  # of plots, for a default predictor
_ENOUGH_TO_TELL = 3  # equal predictors, that two rows are one plot
_EXCLUDED = "excluded by you"


@dataclass(frozen=True)
class Roles:
    """What the table's fields are for."""

    responses: Sequence[str] = ()  # amounts per hectare
    sizes: Sequence[str] = ()
    predictors: Sequence[str] = ()  # by default, the columns that Standwise added
    group: str | None = None
    categories: Sequence[str] = ()  # predictors that hold classes
    weight: str | None = None  # inclusion weights
    excluded: Sequence[str] = ()  # labels of plots to leave out
    kept: Sequence[str] = ()  # labels of plots to use though they look like blunders
    id: str | None = None  # the field of those labels
    units: Mapping[str, str] = field(default_factory=dict)  # by response


@dataclass(frozen=True)
class TrainingSet:
    plots: Plots
    with_blunders: Plots | None  # if any were left out


def _named(table: Table, roles: Roles) -> tuple[Array, Array, Array]:
    """The labels, and which plots are in EXCLUDE and in KEEP."""
    labels = np.array(table.labels(roles.id))
    excluded = named_plots(roles.excluded, labels, "EXCLUDE", table.name)
    return labels, excluded, named_plots(roles.kept, labels, "KEEP", table.name)


def observed_in(table: Table, roles: Roles, shapes: Shapes | None = None) -> tuple[Observed, ...]:
    """The responses, after every check that needs no predictors."""
    table.require_rows()
    limits.TRAINING_PLOTS.check(table.rows, f"{table.name} has")
    amounts = list(dict.fromkeys(map(table.field, roles.responses)))
    sizes = list(dict.fromkeys(map(table.field, roles.sizes)))
    if not amounts and not sizes:
        raise StandwiseError("Choose at least one field to predict, in RESPONSES or SIZES.")
    if both := set(amounts) & set(sizes):
        raise StandwiseError(f"{listing(both)} cannot be both an amount per hectare and a size.")
    for name in filter(None, (roles.group, roles.weight)):
        table.field(name)
    labels, excluded, vouched = _named(table, roles)
    responses = tuple(
        checked_response(table, name, name in sizes, roles.units, ~excluded, vouched)
        for name in amounts + sizes
    )
    used = ~excluded & ~np.isnan([r.values for r in responses]).all(axis=0)
    if not used.any():
        raise StandwiseError(f"No plot has a value for {listing(r.name for r in responses)}.")
    if shapes is not None and len(shapes) != table.rows:
        raise StandwiseError(f"{table.name} has {table.rows} rows, but {len(shapes)} geometries.")
    if not roles.group:
        refuse_repeats(labels[used], labels[used], table.name, "their id")
        xy = shapes.centres() if shapes else np.full((table.rows, 2), np.nan)
        # Plots whose place is not known are often given 0, 0.
        placed = used & np.isfinite(xy).all(axis=1) & xy.any(axis=1)
        refuse_repeats(xy[placed], labels[placed], table.name, "their place")
    return responses


def training_set(
    table: Table,
    roles: Roles,
    shapes: Shapes | None = None,
    measured: PredictorColumns | None = None,
    run: Run | None = None,
    is_probability_sample: bool = False,
    trees: PlotTrees | None = None,
) -> TrainingSet:
    """`measured` has the predictors and their recipes, in this table or in one with its rows.

    The plots of `trees` are the table's rows.
    """
    run, measured = run or Run(), measured or predictor_columns(table)
    every, rows = usable_plots(
        table, observed_in(table, roles, shapes), roles, shapes, measured, run
    )
    if not roles.group and np.isnan(every.xy).all() and every.x.shape[1] >= _ENOUGH_TO_TELL:
        first = next(cells for name, cells in table.columns.items() if name.casefold() != "fid")
        names = np.unique([str(first[row]) for row in rows], return_inverse=True)[1]
        keys, labels = np.column_stack([names, every.x]), np.array(every.labels)
        wooded = every.x.any(axis=1)
        refuse_repeats(keys[wooded], labels[wooded], table.name, "all their predictors")
    if shapes and not roles.group:
        clusters = evident_clusters(every.xy, shapes.crs, run)
        every = replace(every, groups=group_numbers(clusters, every.xy))
    vouched = _named(table, roles)[2][rows]
    screening = Screening(table, rows, measured, roles.units, vouched, is_probability_sample)
    plots = screening.without_blunders(every, run)
    amounts = [r.values for r in plots.responses if not r.is_size]
    if len(odd := np.array(plots.labels)[plots.is_open & np.greater(amounts, 0).any(axis=0)]):
        run.warn(
            "plots",
            "These plots have timber, but are open ground in the lidar, where every map shows "
            f"none: {listing(odd)}.",
            "Check their positions and dates.",
            odd,
        )
    if trees:
        trees = trees.of_plots(rows, table.rows)
        responses = with_tree_responses(every.responses, trees, every.labels, run)
        every = replace(every, responses=responses, trees=trees)
        kept = every.rows(np.flatnonzero(~np.isin(every.labels, plots.blunders)))
        plots = replace(plots, responses=kept.responses, trees=kept.trees)
    return TrainingSet(plots, every if plots.blunders else None)


def usable_plots(
    table: Table,
    responses: tuple[Observed, ...],
    roles: Roles,
    shapes: Shapes | None,
    measured: PredictorColumns,
    run: Run,
) -> tuple[Plots, Array]:
    """Those that have a response and all predictors, and their rows in the table."""
    labels, excluded, _ = _named(table, roles)
    if measured.table is table:
        if ours := [r.name for r in responses if r.name in measured.recipes]:
            raise StandwiseError(
                f"{listing(ours)} is a predictor that Standwise added, and not a field "
                "measurement, so it cannot be a response. "
                "A field of yours with the same name now ends in _in."
            )
    reasons = np.array(measured.problems, object)
    reasons[excluded] = _EXCLUDED
    unmeasured = np.isnan([r.values for r in responses]).all(axis=0)
    reasons[(reasons == "") & unmeasured] = f"no value for {listing(r.name for r in responses)}"
    predictors, x = _predictors(table, roles, measured, responses, reasons == "", run)
    for predictor, values in zip(predictors, x.T, strict=True):
        reasons[(reasons == "") & np.isnan(values)] = f"no value for {predictor.name}"
    usable = reasons == ""
    _report_left_out(labels, reasons, responses, run)
    if not usable.any():
        raise StandwiseError(f"No plot can be used: {listing(Counter(reasons))}.")

    responses = tuple(replace(r, values=r.values[usable]) for r in responses)
    stocked = np.any([r.values > 0 for r in responses if not r.is_size] or [usable[usable]], axis=0)
    predictors, x = _informative(predictors, x[usable], run)
    zero = all_zero(predictors, x)
    zero_is_open, is_open = not (zero & stocked).any(), zero
    if indicator := open_ground_indicator(measured.recipes):
        is_open = measured.table.numbers(indicator[0])[usable] <= indicator[1]
    elif not zero_is_open:
        is_open = np.zeros(len(x), bool)
    xy = shapes.centres()[usable] if shapes else np.full((len(x), 2), np.nan)
    clusters = np.array(table.texts(roles.group))[usable] if roles.group else np.full(len(x), "")
    weights = table.numbers(roles.weight)[usable] if roles.weight else np.ones(len(x))
    if not (weights > 0).all():
        unweighted = listing(labels[usable][~(weights > 0)])
        raise StandwiseError(
            f"{roles.weight} must be above 0 in every plot, and is not in {unweighted}."
        )
    plots = Plots(
        predictors,
        x,
        responses,
        tuple(labels[usable].tolist()),
        group_numbers(clusters, xy),
        weights,
        xy,
        shapes.crs if shapes else "",
        is_open,
        zero_is_open,
        dict(zip(labels[~usable].tolist(), reasons[~usable].tolist(), strict=True)),
    )
    if all(map(measured.table.find, FLIGHT_BANDS)):
        flight = np.column_stack(list(map(measured.table.numbers, FLIGHT_BANDS)))
        plots = replace(plots, flight=flight[usable])
    return plots, np.flatnonzero(usable)


def _report_left_out(
    labels: Array, reasons: Array, responses: Sequence[Observed], run: Run
) -> None:
    for reason, count in Counter(reasons[reasons != ""]).items():
        named = labels[reasons == reason]
        cause = f"Left out {counted(count, 'plot')}, {reason}: {listing(named, 30)}."
        if reason == _EXCLUDED:
            run.note("plots", cause, items=named)
        else:
            run.warn("plots", cause, "Check that the other plots cover such forest too.", named)
    for response in responses:
        if len(empty := labels[(reasons == "") & np.isnan(response.values)]):
            cause = f"{response.name} is empty in {counted(len(empty), 'plot')}: {listing(empty)}."
            run.note("plots", cause, items=empty)


def _predictors(
    table: Table,
    roles: Roles,
    measured: PredictorColumns,
    responses: tuple[Observed, ...],
    usable: Array,
    run: Run,
) -> tuple[tuple[Predictor, ...], Array]:
    source = measured.table
    categories = [source.field(name) for name in roles.categories]
    chosen = [source.field(name) for name in roles.predictors]
    if source is table and (leaks := [r.name for r in responses if r.name in chosen + categories]):
        raise StandwiseError(f"{listing(leaks)} cannot be both a response and a predictor.")
    if not chosen and not measured.defaults:
        raise StandwiseError(
            f"Choose the PREDICTORS: {table.name} has no columns from 'Plot metrics' or 'Sample "
            "predictors'. Use only fields that also exist as raster bands, never field "
            "measurements."
        )
    names = list(dict.fromkeys([*(chosen or measured.defaults), *categories]))
    limits.PREDICTORS.check(len(names))
    columns: dict[Predictor, Array] = {}
    for name in names:
        recipe = measured.recipes.get(name)
        band = measured.band_names.get(name, name)
        if name in categories or (recipe and recipe.role == CLASS) or source.holds_words(name):
            classes, values = coded(name, list(map(class_label, source.texts(name))))
        else:
            classes, values = (), source.numbers(name)
            values[is_missing_code(values, whole_column=True)] = np.nan
        missing = np.isnan(values[usable]).sum()
        if not chosen and name not in categories and missing > _MAX_MISSING_SHARE * usable.sum():
            cause = f"{name} is not used as a predictor: {missing} plots have no value for it."
            run.warn("predictors", cause, "To use it anyway, name it in PREDICTORS.", [name])
        else:
            columns[Predictor(band, recipe, classes)] = values
    return tuple(columns), np.array(list(columns.values())).reshape(len(columns), table.rows).T


def _informative(
    predictors: tuple[Predictor, ...], x: Array, run: Run
) -> tuple[tuple[Predictor, ...], Array]:
    """Without constant and repeated columns, and without classes that no usable plot has."""
    kept: dict[bytes, Predictor] = {}
    dropped: Mapping[str, list[str]] = {"constant": [], "copies of others": []}
    for predictor, values in zip(predictors, x.T, strict=True):
        if predictor.classes:
            classes, values = coded(predictor.name, [predictor.classes[int(v)] for v in values])
            predictor = replace(predictor, classes=classes)
        if not np.ptp(values):
            dropped["constant"].append(predictor.name)
        elif values.tobytes() in kept:
            dropped["copies of others"].append(predictor.name)
        else:
            kept[values.tobytes()] = predictor
    for reason, names in dropped.items():
        if names:
            run.info(f"Dropped predictors that are {reason}: {listing(names, 30)}.")
    if not kept:
        raise StandwiseError(f"No predictor varies between the {len(x)} usable plots.")
    return tuple(kept.values()), np.column_stack([np.frombuffer(values) for values in kept])
