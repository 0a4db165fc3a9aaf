"""The names in a model file, and the class and attributes that each stands for.

The names on the left are the file format and never change. Those on the right are Python's, and
may. What an older format lacks keeps its default: docs/formats.md lists that.
"""

from dataclasses import dataclass

from ..recipe import Recipe
from . import functions
from .model import FittedResponse, Model
from .plots import Observed, Plots, Predictor
from .relations import kinds
from .treelists.plottrees import PlotTrees


@dataclass(frozen=True)
class Record:
    kind: type
    attributes: dict[str, str]  # by their names in the file


def _record(kind: type, names: str, **renamed: str) -> Record:
    """A name in the file is also the attribute's, unless `renamed` gives another."""
    return Record(kind, {name: renamed.get(name, name) for name in names.split()})


RECORDS = {
    "Model": _record(Model, "plots fits settings relations likeness"),
    "Fitted": _record(
        FittedResponse, "form held_out summary with_blunders held_out_alone", form="function"
    ),
    "Plots": _record(
        Plots,
        "predictors x responses labels groups weights xy crs is_open zero_is_open left_out flight "
        "blunders trees",
    ),
    "Observed": _record(Observed, "name is_size values unit label of_trees is_added"),
    "Predictor": _record(Predictor, "name recipe classes"),
    "Recipe": _record(Recipe, "metric min_height area role open_at labels pulses"),
    "Relations": _record(kinds.Relations, "sums ratios tree_means"),
    "Sum": _record(kinds.Sum, "total parts factor shares is_whole"),
    "Ratio": _record(
        kinds.Ratio, "size numerator denominator power factor on_numerator on_denominator"
    ),
    "TreeMean": _record(kinds.TreeMean, "size amount power exponent"),
    "PlotTrees": _record(PlotTrees, "plot species dbh amounts quantities names groups"),
    "Linear": _record(functions.Linear, "weights intercept"),
    "Hinges": _record(functions.Hinges, "columns knots sides weights"),
    "Radial": _record(functions.Radial, "centre multiplier support weights intercept"),
    "Network": _record(functions.Network, "hidden_weights hidden_biases weights intercept"),
    "Trees": _record(functions.Trees, "nodes values roots factor intercept"),
    "Projected": _record(functions.Projected, "centre projection plots power"),
    "SharedLeaves": _record(functions.SharedLeaves, "forest plots"),
    "Neighbours": _record(functions.Neighbours, "space y k kernel dimensions"),
    "BackTransformed": _record(functions.BackTransformed, "inner transform correction highest"),
    "Blend": _record(functions.Blend, "members weights"),
    "Subset": _record(functions.Subset, "inner columns"),
    "Bounded": _record(functions.Bounded, "inner lowest highest ceiling"),
    "Faded": _record(functions.Faded, "inner columns floors"),
    "ByStratum": _record(functions.ByStratum, "members columns otherwise"),
}
RECORD_NAMES = {record.kind: name for name, record in RECORDS.items()}
# Of a Method, as they stand in a model's settings
SETTING_NAMES = (
    *("name", "k", "kernel", "minkowski", "n_trees", "mtry", "transform", "svm_kernel", "tune"),
    *("selection", "top", "seed"),
)
