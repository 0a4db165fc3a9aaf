"""The learners beside R's packages and scikit-learn. An argument sets the number of draws."""

import csv
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..core.geo.grid import Grid
from ..core.models.learners.mars import Mars
from ..core.models.sample import folds
from ..core.models.scores import score
from ..core.simulation.region import write_bands
from . import accuracy
from .harness import SHARED, algorithm, print_table, rscript, self_timed, start_up

_R = ["r-base 4.4.*", "r-yaimpute", "r-earth", "r-randomforest", "r-e1071", "r-nnet"]
_METHODS = "ols,rf,knn-raw,knn-euclidean,knn-mahalanobis,knn-msn,knn-ica,knn-rf,svm,ann"
_START = """
suppressMessages({{library(randomForest); library(yaImpute); library(e1071); library(nnet)}})
library(parallel)
plots <- read.csv("{plots}"); x <- plots[, -1]; y <- plots$v
"""
_END = '\ncat("", as.numeric(Sys.time() - start, units = "secs"))'
# R's fastICA is not on conda-forge. Mahalanobis finds the same neighbours, and sooner.
_STUDY = """
start <- Sys.time()
targets <- x; rownames(targets) <- paste0("t", seq_along(y))
scores <- mclapply(rep(seq(0.1, 0.9, 0.1), each = {draws}), mc.cores = {cores}, function(share) {{
  rows <- sample(length(y), round(share * length(y)), replace = TRUE)
  a <- x[rows, ]; b <- y[rows]; rownames(a) <- seq_along(rows)
  found <- list(predict(lm(b ~ ., a), x), predict(randomForest(a, b, ntree = 1000), x),
    predict(svm(a, b), x),
    predict(nnet(scale(a), scale(b), size = 7, decay = 0.1, linout = TRUE, trace = FALSE),
      scale(x)))
  for (method in c("raw", "euclidean", "mahalanobis", "msn", "mahalanobis", "randomForest")) try({{
    ids <- yai(x = rbind(a, targets), y = data.frame(b), method = method, noRefs = TRUE)$neiIdsTrgs
    found[[length(found) + 1]] <- b[as.integer(ids[, 1])]
  }}, silent = TRUE)
  sapply(found, function(p) sqrt(mean((p - y)^2)))
}})
stopifnot(mean(lengths(scores)) > 9.5)
"""
_MAPPING = """
forest <- randomForest(x, y)
cells <- matrix(readBin("{cells}", "double", 1e8), ncol = ncol(x))
colnames(cells) <- names(x)
start <- Sys.time()
out <- mclapply(splitIndices(nrow(cells), 20), function(rows) predict(forest, cells[rows, ]),
  mc.cores = {cores})
"""
_MARS = """
suppressMessages(library(earth)); fold <- scan("{folds}", quiet = TRUE); p <- y
for (f in unique(fold)) p[fold == f] <- predict(earth(x[fold != f, ], y[fold != f]), x[fold == f, ])
cat("", 100 * sqrt(mean((pmax(p, 0) - y)^2)) / mean(y))
"""
_SKLEARN = """
import time, numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import cross_val_predict
table, start = np.loadtxt("{plots}", delimiter=",", skiprows=1), time.perf_counter()
forest = RandomForestRegressor(500, max_features=1 / 3)
cross_val_predict(forest, table[:, 1:], table[:, 0], cv=10, n_jobs=-1)
print(time.perf_counter() - start)
"""


def _written(path: Path, x: Any, y: Any) -> dict[str, Any]:
    names = [f"x{number}" for number in range(x.shape[1])]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["v", *names], *np.column_stack([y, x]).tolist()])
    return {"PLOTS": path, "RESPONSES": "v", "PREDICTORS": names}


def simulated_metrics(count: int, width: int, seed: int) -> tuple[Any, Any]:
    random = np.random.default_rng(seed)
    height, cover = random.uniform(8, 30, count), random.uniform(40, 100, count)
    mixes = np.linspace(0, 1, width)
    x = (
        height[:, None] * (1 - mixes)
        + cover[:, None] / 4 * mixes
        + random.normal(0, 1, (count, width))
    )
    return x, 0.07 * height**1.35 * cover * random.lognormal(0, 0.15, count)


def _rows(folder: Path, draws: int) -> Iterator[list[Any]]:
    base, path, cores = start_up(), folder / "plots.csv", os.cpu_count()

    def row(job: str, ours: float, peer: str, theirs: float) -> list[Any]:
        return [job, ours - base, peer, theirs, theirs / (ours - base)]

    def in_r(script: str, **values: Any) -> float:
        return self_timed(
            rscript(_R), (_START + script + _END).format(plots=path, cores=cores, **values), 1
        )

    inputs, model = _written(path, *simulated_metrics(250, 30, 1)), folder / "model.swm"
    ours = algorithm("trainmodel", 2, MODEL=model, SCORES=folder / "scores.csv", **inputs)
    theirs = self_timed([sys.executable, "-"], _SKLEARN.format(plots=path), 1)
    yield row(
        "auto with its scores, 250 plots, 30 predictors",
        ours.seconds,
        "scikit-learn's forest, 10 folds",
        theirs,
    )

    algorithm("trainmodel", 1, METHOD="rf", MODEL=model, **inputs)
    cells = simulated_metrics(1_000_000, 30, 2)[0].T
    np.ascontiguousarray(cells).tofile(folder / "cells")
    bands = dict(zip(inputs["PREDICTORS"], cells.reshape(30, 1000, 1000), strict=True))
    write_bands(folder / "cells.tif", Grid(0, 0, 20, 20, 1000, 1000), bands)
    ours = algorithm(
        "predictmap", 2, MODEL=model, RASTERS=folder / "cells.tif", OUTPUT=folder / "map.tif"
    )
    yield row(
        "a million cells, 500 trees",
        ours.seconds,
        "randomForest's predict",
        in_r(_MAPPING, cells=folder / "cells"),
    )

    inputs = _written(path, *simulated_metrics(158, 5, 3)) | {
        "METHODS": _METHODS,
        "PROTOCOL": "paper",
    }
    algorithm("samplesize", 1, DRAWS=1, OUTPUT=folder / "study.csv", **inputs)
    ours = algorithm("samplesize", 1, DRAWS=draws, OUTPUT=folder / "study.csv", **inputs)
    yield row(
        f"sample-size study, 10 methods, {draws} draws",
        ours.seconds,
        "the R packages",
        in_r(_STUDY, draws=draws),
    )


def _mars_rows(folder: Path) -> Iterator[list[Any]]:
    for name in accuracy.TABLES if SHARED.exists() else ():
        plots = accuracy.real_plots(name)
        _written(folder / "plots.csv", plots.x, plots.responses[0].values)
        ours, theirs, (x, y) = [], [], (plots.x, plots.responses[0].values)
        for seed in range(10):
            fold, predicted = np.zeros(len(y)), np.zeros(len(y))
            for number, (seen, held) in enumerate(folds(plots.groups, 10, seed)):
                fold[held], predicted[held] = number, Mars().fit(x[seen], y[seen]).predict(x[held])
            np.savetxt(folder / "folds", fold)
            script = (_START + _MARS).format(plots=folder / "plots.csv", folds=folder / "folds")
            theirs.append(self_timed(rscript(_R), script, 1))
            ours.append(score(y, np.maximum(predicted, 0)).rmse_pct)
        yield [name, np.mean(ours), np.mean(theirs)]


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        header = ["job", "Standwise (s)", "peer", "peer (s)", "times as fast"]
        print_table(
            "Net of start-up", header, _rows(Path(folder), int(arguments[0]) if arguments else 500)
        )
        print_table(
            "RMSE (%) on the same 10 × 10 folds",
            ["plots", "mars", "earth"],
            _mars_rows(Path(folder)),
        )
    accuracy.main()
