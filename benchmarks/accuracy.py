"""Held-out errors of the methods on real plots."""

import csv
from collections.abc import Sequence

from ..core.models.method import Method
from ..core.models.plots import Plots
from ..core.models.studies.comparison import compare
from ..core.models.validation import Validation
from ..core.tables import Table
from ..core.trainingtable import Roles, training_set
from .harness import SHARED, print_table

# File, response, first and last predictor, and cluster field
TABLES = {
    "Quatre Montagnes basal area": (
        "quatre_montagnes/plots.csv",
        "G_m2_ha",
        "zmax",
        "slope_gr",
        "cluster_id",
    ),
    "Romeo Malette volume": ("romeo_malette/plots.csv", "V_ha", "avg", "dns", None),
    "Moscow Mountain basal area": (
        "plot_tables/MoscowMtStJoe.csv",
        "Total_BA",
        "ELEVMEAN",
        "CCMAX",
        None,
    ),
    "Grisons volume": ("plot_tables/grisons.csv", "tvol", "mean", "q75", None),
    "Stokke volume": (
        "plot_tables/stokke_plots.csv",
        "w.VMPRHA",
        "elev.mean",
        "elev.mean.sq",
        "stand.ID",
    ),
}


def real_plots(name: str) -> Plots:
    file, response, first, last, group = TABLES[name]
    with (SHARED / "data" / file).open() as lines:
        names, *rows = csv.reader(lines)
    table = Table(name, dict(zip(names, zip(*rows, strict=True), strict=True)), len(rows))
    predictors = names[names.index(first) : names.index(last) + 1]
    return training_set(table, Roles([response], predictors=predictors, group=group)).plots


def held_out_errors(name: str, methods: Sequence[str], repeats: int = 5) -> dict[str, float]:
    trials = compare(
        real_plots(name), [Method(method) for method in methods], Validation(repeats=repeats)
    )
    return {trial.method.name: trial.scores.rmse_pct for trial in trials}


def main() -> None:
    methods = ["auto", "rf", "elasticnet", "knn-euclidean", "mars"]
    found = ((name, held_out_errors(name, methods)) for name in TABLES if SHARED.exists())
    rows = (
        [name, *(e[method] for method in methods), f"{e['auto'] / e['rf']:.3f}"]
        for name, e in found
    )
    print_table("RMSE (%) in 5 × 10-fold validation", ["plots", *methods, "auto / rf"], rows)
