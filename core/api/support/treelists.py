"""Opens a tree list together with its plots."""

from collections.abc import Sequence
from typing import Any

from ...field.matching import is_among
from ...tables import Table
from ...tables.layer import Layer
from ...tables.totalrows import holds_number, without_summaries
from .inputs import wanted
from .places import Footprint, PlotReader


def trees_and_plots(
    reader: PlotReader,
    trees: Any,
    tree_fields: Sequence[Any],
    plots: Any,
    plot_fields: Sequence[Any],
    on: Footprint | None = None,
) -> tuple[Table, Layer]:
    """Without their rows of totals. Both lists start with the plot id; the diameter comes next."""
    (tree_plot, dbh, *_), plot_id, call = tree_fields, plot_fields[0], reader.call
    tree_layer = call.layer(trees, "TREES", wanted=wanted(*tree_fields))
    layer = reader.read(
        plots,
        plot_fields[1:],
        on,
        needs_places=on is not None,
        id_field=plot_id,
        rivals=[dbh],
        has_trees=lambda table: is_among(table, plot_id, tree_layer.table, tree_plot),
    )
    is_tree = is_among(tree_layer.table, tree_plot, layer.table, plot_id)
    has_dbh = holds_number(tree_layer.table, dbh)
    return without_summaries(tree_layer, is_tree, call.run, has_dbh, tree_plot).table, layer
