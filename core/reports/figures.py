"""Drawing that reports and dialogs share. pyplot is never used: it is not safe in threads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from ..choices import PALETTE
from ..geo.arrays import Array
from ..rasters.reading import Raster
from ..variograms.fitting import SampleVariogram, Variogram

GREEN, GREY = "#2d6a4f", "#8a9690"
MAP_PIXELS = 700


def plain(text: str) -> str:
    """Users' text as a label: matplotlib would read $…$ as a formula."""
    return text.replace("$", r"\$")


def style(axes: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    for label in (axes.xaxis.label, axes.yaxis.label):
        label.set_fontsize(9)


def panels(
    count: int, across: int = 3, width: float = 3.3, height: float = 3.1
) -> tuple[Figure, list[Any]]:
    across = 2 if count == 4 and across == 3 else min(count, across)
    down = -(-count // across)
    figure = Figure((width * across, height * down), layout="constrained")
    every = [figure.add_subplot(down, across, number + 1) for number in range(count)]
    for axes in every:
        style(axes)
    return figure, every


def title(axes: Any, text: str, side: str = "left") -> None:
    axes.set_title(plain(text), fontsize=10, loc=side, fontweight="bold")


def dots(axes: Any, x: Array, y: Array) -> Any:
    crowded = len(x) > 1_000
    return axes.scatter(
        x, y, 4 if crowded else 16, GREEN, alpha=0.25 if crowded else 0.7, linewidths=0
    )


def observed_against_predicted(axes: Any, observed: Array, predicted: Array, name: str) -> Any:
    low, high = np.nanmin([observed, predicted]), np.nanmax([observed, predicted])
    limits = np.array([low, high]) + np.array([-0.04, 0.04]) * (high - low or 1)
    axes.plot(limits, limits, color=GREY, linewidth=1)
    axes.set(xlim=limits, ylim=limits, xlabel="Predicted", ylabel="Observed")
    title(axes, name)
    return dots(axes, predicted, observed)


def residuals(axes: Any, observed: Array, predicted: Array, name: str) -> Any:
    axes.axhline(0, color=GREY, linewidth=1)
    axes.set(xlabel="Predicted", ylabel="Predicted − observed")
    title(axes, name)
    return dots(axes, predicted, predicted - observed)


def ranking(
    axes: Any, names: Sequence[str], values: Array, chosen: Sequence[str], label: str
) -> None:
    """Bars for the twenty highest, with the chosen ones in colour."""
    top = np.argsort(-values, kind="stable")[:20][::-1]
    axes.barh(
        range(len(top)), values[top], color=[GREEN if names[i] in chosen else GREY for i in top]
    )
    axes.set_yticks(range(len(top)), [plain(names[index]) for index in top])
    axes.set_xlabel(label)


def variogram(axes: Any, sample: SampleVariogram, model: Variogram | None, name: str) -> None:
    axes.scatter(sample.distances, sample.semivariances, 18, GREEN, zorder=3)
    if model and len(sample.distances):
        distances = np.linspace(0, sample.distances.max() * 1.05, 300)[1:]
        axes.plot(distances, model(distances), color=PALETTE[1])
    axes.set(xlabel="Distance (m)", ylabel="Semivariance", xlim=(0, None), ylim=(0, None))
    title(axes, name)


def overview(path: str | Path) -> tuple[dict[str, Array], tuple[float, ...]]:
    """A raster's bands, thinned to the size of a figure, and their extent."""
    raster = Raster(path)
    values, grid = raster.overview(MAP_PIXELS)
    return dict(zip(raster.band_names(), values, strict=True)), tuple(grid.box[[0, 2, 1, 3]])


def map_frame(axes: Any, name: str) -> None:
    axes.set(xticks=[], yticks=[], aspect="equal", facecolor="#eeeeee")
    axes.spines[:].set_visible(False)
    title(axes, name, "center")  # A narrow map has no room beside it.


def colour_bar(axes: Any, drawn: Any) -> Any:
    bar = axes.figure.colorbar(drawn, ax=axes, shrink=0.8, aspect=25, panchor=False)
    bar.ax.tick_params(labelsize=8)
    bar.outline.set_visible(False)
    return bar


def raster_map(
    axes: Any,
    values: Array,
    extent: Sequence[float],
    name: str,
    outlines: Array | None = None,
    **look: Any,
) -> Any:
    """Returns the colour bar."""
    image = axes.imshow(
        values, extent=extent, interpolation="nearest", **({"cmap": "viridis"} | look)
    )
    if outlines is not None and len(outlines) < 200_000:
        width = 0.7 if len(outlines) < 2_000 else 0.2
        lines = LineCollection(list(outlines.reshape(-1, 2, 2)), colors="white", linewidths=width)
        axes.add_collection(lines, autolim=False)
    map_frame(axes, name)
    return colour_bar(axes, image)


def class_map(
    axes: Any,
    values: Array,
    extent: Sequence[float],
    name: str,
    colours: dict[str, str],
    first: int = 0,
    outlines: Array | None = None,
) -> None:
    """Values count up from `first` through the labels in `colours`."""
    limits = {"vmin": first - 0.5, "vmax": first + len(colours) - 0.5}
    bar = raster_map(
        axes, values, extent, name, outlines, cmap=ListedColormap(list(colours.values())), **limits
    )
    bar.set_ticks(range(first, first + len(colours)), labels=[plain(label) for label in colours])
