"""Drawing that reports and dialogs share. pyplot is never used: it is not safe in threads."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline
from matplotlib.patheffects import withStroke

from ..basics.colours import GREEN, GREY, LIKE_PLOTS, PALETTE, UNLIKE_PLOTS
from ..client.rounding import round_limits
from ..geo.arrays import Array
from ..rasters.reading import Raster
from ..variograms.fitting import SampleVariogram, Variogram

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
    letters = round(9.5 * axes.figure.get_figwidth() * axes.get_position(True).width / 0.72)
    axes.set_title(plain(fill(text, max(letters, 24))), fontsize=10, loc=side, fontweight="bold")


def dots(axes: Any, x: Array, y: Array) -> Any:
    crowded = len(x) > 1_000
    return axes.scatter(
        x, y, 4 if crowded else 16, GREEN, alpha=0.25 if crowded else 0.7, linewidths=0
    )


def observed_against_predicted(axes: Any, observed: Array, predicted: Array, name: str) -> Any:
    low, high = np.nanmin([observed, predicted]), np.nanmax([observed, predicted])
    limits = np.array([low, high]) + np.array([-0.04, 0.04]) * (high - low or 1)
    axes.plot(limits, limits, color=GREY, linewidth=1)
    axes.set(xlim=limits, ylim=limits, xlabel="Predicted", ylabel="Measured")
    title(axes, name)
    return dots(axes, predicted, observed)


def residuals(axes: Any, observed: Array, predicted: Array, name: str) -> Any:
    axes.axhline(0, color=GREY, linewidth=1)
    axes.set(xlabel="Predicted", ylabel="Predicted − measured")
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


def outline(edges: Array) -> Outline:
    """Each ring starts anew, so holes stay holes."""
    starts_ring = np.append(True, (edges[1:, :2] != edges[:-1, 2:]).any(axis=1))[: len(edges)]
    kept = np.column_stack([starts_ring, np.ones(len(edges), bool)]).ravel()
    codes = np.tile([Outline.MOVETO, Outline.LINETO], len(edges))
    return Outline(edges.reshape(-1, 2)[kept], codes[kept])


def area_map(axes: Any, outlines: Sequence[Outline], values: Array, name: str, **look: Any) -> Any:
    """Returns the drawn areas."""
    width = 0.4 if len(outlines) < 200 else 0.1
    areas = PathCollection(outlines, edgecolors="#555555", linewidths=width, **look)
    areas.set_array(np.ma.masked_invalid(values))
    axes.add_collection(areas)
    axes.margins(0.01)
    axes.autoscale_view()
    map_frame(axes, name)
    axes.set_facecolor("white")
    colour_bar(axes, areas)
    return areas


def place_name(axes: Any, xy: Sequence[float], text: str) -> None:
    halo = [withStroke(linewidth=2, foreground="white")]
    look = {"fontsize": 7, "ha": "center", "va": "center", "in_layout": False, "clip_on": True}
    axes.text(*xy, plain(text[:20]), path_effects=halo, **look)


def scale_bar(axes: Any, metres_per_unit: float) -> None:
    """Under the map."""
    west, east = axes.get_xlim()
    metres = round_limits(0, (east - west) * metres_per_unit, 8)[1]
    share, look = metres / metres_per_unit / (east - west), {"transform": axes.transAxes}
    axes.plot(
        [0, share],
        [-0.03] * 2,
        "k",
        linewidth=2,
        clip_on=False,
        scalex=False,
        scaley=False,
        solid_capstyle="butt",
        **look,
    )
    text = f"{metres:g} m" if metres < 1000 else f"{metres / 1000:g} km"
    axes.text(share + 0.015, -0.03, text, fontsize=8, va="center", **look)


def extrapolation_map(
    axes: Any, flags: Array, extent: Sequence[float], outlines: Array | None = None
) -> None:
    colours = {"no": LIKE_PLOTS, "yes": UNLIKE_PLOTS}
    class_map(axes, flags, extent, "Unlike any plot", colours, outlines=outlines)
