"""The table of metrics and presets, and the names by which users ask for them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ...basics import allowed
from ...choices import DEFAULT_METRICS
from ...errors import StandwiseError, listing
from ...geo.arrays import Array
from ...recipe import (
    CANOPY,
    COUNT,
    COVER,
    HEIGHT,
    OTHER,
    Recipe,
    damaged_recipe,
    recipe_fields,
    recipe_text,
)
from ...runtime.cache import key_of
from ...runtime.run import Run
from ..canopy.density import FEWEST_PULSES, PulseDensity
from ..canopy.sums import MARGIN, WINDOWS, canopy_metrics
from ..points import ticks
from .sorting import FIRST, HIGHEST_HEIGHT, LAST, LOWEST_HEIGHT, NOT_GROUND, grouped_keys
from .statistics import PLAN, Statistic, compute

DEFAULT_CUT_OFF = 2.0
MAX_METRICS = 500


@dataclass(frozen=True)
class Family:
    """Metrics of one kind. In `stem`, # stands for a number from `numbers`."""

    stem: str
    statistic: Statistic
    unit: str
    meaning: str
    role: str = OTHER
    parameter: float = 0
    numbers: tuple[float, float] = (0, 0)
    of_intensity: bool = False
    kind: int = 0
    cut: bool = True  # whether only returns above the cut-off count
    predicts: bool = True  # whether it is a default predictor


def _of_intensity(stem: str, statistic: Statistic, meaning: str, **more: object) -> Family:
    return Family(stem, statistic, "", meaning, of_intensity=True, **more)  # type: ignore[arg-type]


S = Statistic
FAMILIES = (
    Family("zmin", S.PERCENTILE, "m", "Lowest height", parameter=0),
    Family("zmax", S.PERCENTILE, "m", "Greatest height", HEIGHT, parameter=100),
    Family("zmean", S.MEAN, "m", "Mean height", HEIGHT),
    Family("zq#", S.PERCENTILE, "m", "Height percentile #", HEIGHT, numbers=(0, 100)),
    Family("zmode", S.MODE, "m", "Lower edge of the fullest of 64 bins from zmin to zmax"),
    Family("zdom", S.DOMINANT, "m", "Mean of the highest return in each 5 m sub-cell", HEIGHT),
    Family("zsd", S.SD, "m", "Standard deviation of heights, with divisor n − 1"),
    Family("zvar", S.VARIANCE, "m²", "Variance of heights"),
    Family("zcv", S.CV, "", "zsd / zmean"),
    Family("ziq", S.INTERQUARTILE, "m", "zq75 − zq25"),
    Family("zqsd", S.DECILE_SD, "m", "Standard deviation of zq10, zq20 … zq100"),
    Family("zskew", S.SKEWNESS, "", "Skewness of heights"),
    Family("zkurt", S.KURTOSIS, "", "Kurtosis of heights (3 for a normal distribution)"),
    Family("zsum", S.SUM, "m", "Sum of heights", COUNT),
    Family("crr", S.RELIEF, "", "Canopy relief ratio: (zmean − zmin) / (zmax − zmin)"),
    Family(
        "zentropy",
        S.ENTROPY,
        "",
        "Evenness over 1 m layers; nodata if zmax is below 2 m or a height is negative",
        predicts=False,
    ),
    Family(
        "zpcum#",
        S.CUMULATIVE,
        "%",
        "Of the returns between 0 and zmax, those below # tenths of zmax",
        numbers=(1, 9),
    ),
    Family("pzabovezmean", S.ABOVE_MEAN, "%", "Returns above zmean"),
    Family("pzabove#", S.ABOVE, "%", "Returns above # m", COVER, numbers=(0, 150), cut=False),
    Family("cover", S.SHARE_OF_KIND, "%", "First returns above the cut-off", COVER, kind=FIRST),
    Family("dens", S.SHARE_OF_KIND, "%", "Returns above the cut-off, or in a layer", COVER),
    Family(
        "acov",
        S.AREA_COVER,
        "%",
        "Of the 1 m sub-cells with lidar, those with a return above the cut-off, or in a layer",
        COVER,
    ),
    Family("pground", S.GROUND_SHARE, "%", "Returns in the ground class", cut=False),
    Family("p#th", S.RETURN_SHARE, "%", "Returns numbered #", numbers=(1, 15), cut=False),
    _of_intensity("itot", S.SUM, "Sum of intensities", role=COUNT),
    _of_intensity("imax", S.PERCENTILE, "Greatest intensity", parameter=100),
    _of_intensity("imean", S.MEAN, "Mean intensity"),
    _of_intensity("iq#", S.PERCENTILE, "Intensity percentile #", numbers=(0, 100)),
    _of_intensity("isd", S.SD, "Standard deviation of intensities"),
    _of_intensity("ivar", S.VARIANCE, "Variance of intensities"),
    _of_intensity("iskew", S.SKEWNESS, "Skewness of intensities"),
    _of_intensity("ikurt", S.KURTOSIS, "Kurtosis of intensities"),
    Family("ipground", S.GROUND_INTENSITY, "%", "Intensity from the ground class", cut=False),
    Family("ipcumzq#", S.INTENSITY_BELOW, "%", "Intensity from up to zq#", numbers=(0, 100)),
    Family("n", S.COUNT, "", "Number of returns", COUNT, cut=False),
    Family("area", S.BOX_AREA, "m²", "Area of the returns' bounding box", COUNT, cut=False),
)
# In the order in which canopy_metrics gives them
_OF_CANOPY = {
    "chm_mean": ("m", "Mean height of the canopy model"),
    "chm_rms": ("m", "Its root mean square"),
    "chm_sd": ("m", "Its standard deviation"),
    "rumple": ("", "Its surface over the land's"),
    "chm_rough": ("m", "Its mean departure from the four pixels around"),
    **{
        f"tops{10 * window:.0f}{ending}": (unit, f"{meaning} in a window of {window} m")
        for window in WINDOWS
        for ending, unit, meaning in (
            ("", "1/ha", "Number of treetops"),
            ("_h", "m", "Mean height of the treetops"),
            ("_sh", "m/ha", "Summed heights of the treetops"),
            ("_sh2", "m²/ha", "Summed squared heights of the treetops"),
        )
    },
}
CANOPY_FAMILIES = {
    name: Family(name, S.CANOPY, *about, parameter=number, cut=False)
    for number, (name, about) in enumerate(_OF_CANOPY.items())
}
KINDS = {"first": FIRST, "last": LAST, "veg": NOT_GROUND}


def _each(pattern: str, values: Sequence[object]) -> str:
    return " ".join(pattern.format(value) for value in values)


def _layers(stem: str, edges: Sequence[float]) -> str:
    names = [f"{stem}_{low:g}to{high:g}" for low, high in pairwise(edges)]
    return " ".join(names).replace(".", "p")


@dataclass(frozen=True)
class Preset:
    min_height: float | None
    names: str


_BY_RETURN = (
    "zmin{0} zmax{0} zmean{0} zq50{0} zmode{0} zdom{0} zsd{0} zkurt{0} zvar{0} zskew{0} zsum{0}"
)
# Tables keep a preset's name as their recipe, so a preset never changes.
PRESETS = {
    "standard": Preset(
        DEFAULT_CUT_OFF,
        f"zmax zmean zsd zcv zskew zkurt {_each('zq{}', range(10, 100, 10))} zq95 "
        f"{_each('zpcum{}', range(1, 10))} cover pzabove2 n",
    ),
    "lidr": Preset(
        None,
        "zmax zmean zsd zskew zkurt zentropy pzabovezmean pzabove2 "
        f"{_each('zq{}', range(5, 100, 5))} {_each('zpcum{}', range(1, 10))} "
        f"itot imax imean isd iskew ikurt ipground {_each('ipcumzq{}', range(10, 100, 20))} "
        f"{_each('p{}th', range(1, 6))} pground n area",
    ),
    "plantation": Preset(
        1.3,
        "zmax zmean zmode zsd zvar zcv ziq zskew zkurt "
        f"{_each('zq{}', [1, 5, 10, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90, 95, 99])} crr cover",
    ),
    "extended": Preset(
        DEFAULT_CUT_OFF,
        f"{_each(_BY_RETURN, ['', '_first', '_last', '_veg'])} "
        f"{_each('zq{}_veg', range(10, 101, 10))} zqsd_veg "
        f"dens_veg_2to40 {_layers('dens_veg', [2.5, 5, 10, 15, 20, 25, 30, 40])} "
        f"{_layers('acov_veg', [*np.arange(2.5, 31, 2.5), 40])} "
        "itot_veg imean_veg imax_veg isd_veg ivar_veg "
        f"{_each('iq{}_veg', range(10, 101, 10))} zq95_2to40",
    ),
}

PRESETS["canopy"] = Preset(DEFAULT_CUT_OFF, " ".join([PRESETS["standard"].names, *CANOPY_FAMILIES]))

_NUMBER = r"(\d{1,3}(?:p\d{1,3})?)"
_ENDINGS = rf"(?:_({'|'.join(KINDS)}))?(?:_{_NUMBER}to{_NUMBER})?"


@dataclass(frozen=True)
class Metric:
    name: str
    family: Family
    parameter: float
    kind: int
    layer: tuple[float, float] | None
    min_height: float | None

    @property
    def predicts(self) -> bool:
        """Counts and sums grow with area and pulse density, and so are no default predictors."""
        return self.family.predicts and self.family.role != COUNT

    @property
    def needs_return_numbers(self) -> bool:
        return self.kind in (FIRST, LAST) or self.family.statistic == Statistic.RETURN_SHARE

    @property
    def is_of_canopy(self) -> bool:
        return self.family.statistic == Statistic.CANOPY

    def recipe(self, area: float | None, pulses: float | None = None) -> Recipe:
        if self.is_of_canopy:
            return Recipe(self.name, area=area, role=CANOPY, pulses=pulses or None)
        role, open_at = self.family.role, None
        partial = self.layer or self.kind == LAST
        if role == HEIGHT and self.min_height is not None and self.min_height >= 1 and not partial:
            open_at = 0.0
        elif role == HEIGHT and self.parameter == 100 and not partial:
            open_at = DEFAULT_CUT_OFF
        elif role == COVER and (partial or self.parameter > DEFAULT_CUT_OFF):
            role = OTHER
        elif role == COVER:
            open_at = 0.0
        if role == HEIGHT and open_at is None:
            role = OTHER
        return Recipe(self.name, self.min_height, area, role, open_at)

    def picked_heights(self) -> tuple[int, int]:
        if self.layer:
            return ticks(self.layer[0]), ticks(self.layer[1])
        lowest = LOWEST_HEIGHT if self.min_height is None else ticks(self.min_height) + 1
        return lowest, HIGHEST_HEIGHT


def _parse(name: str, min_height: float | None, cut_everything: bool) -> Metric:
    if family := CANOPY_FAMILIES.get(name):
        return Metric(name, family, family.parameter, 0, None, None)
    for family in FAMILIES:
        stem = family.stem.replace("#", _NUMBER) if "#" in family.stem else family.stem + "()"
        if match := re.fullmatch(stem + _ENDINGS, name, re.ASCII):
            break
    else:
        raise StandwiseError(
            f"There is no metric or preset named '{name}'. The presets are {listing(PRESETS)}. "
            "The metrics are "
            f"{listing((f.stem for f in (*FAMILIES, *CANOPY_FAMILIES.values())), 99)}, where # is "
            "a number. Add _first, _last or _veg for those returns, and _5to10 for a layer."
        )
    number, low, high = (
        float(text.replace("p", ".")) if text else None for text in match.group(1, 3, 4)
    )
    if number is not None and not family.numbers[0] <= number <= family.numbers[1]:
        limits = "from {:g} to {:g}".format(*family.numbers)
        raise StandwiseError(f"In the metric '{name}', the number must be {limits}.")
    layer = None if low is None or high is None else (low, high)
    if layer and layer[0] >= layer[1]:
        raise StandwiseError(f"In the metric '{name}', the layer must run from low to high.")
    if layer or not (family.cut or cut_everything):
        min_height = None
    elif min_height is None and family.role == COVER and family.cut:
        min_height = DEFAULT_CUT_OFF
    parameter = family.parameter if number is None else number
    return Metric(name, family, parameter, KINDS.get(match[2], family.kind), layer, min_height)


class MetricSet:
    """The metrics that some presets and names ask for. The first preset sets the cut-off.

    >>> MetricSet("zq97, dens_2.5to5").names
    ['zq97', 'dens_2p5to5']
    """

    def __init__(
        self, asked: str | Sequence[str] = DEFAULT_METRICS, min_height: float | None = None
    ) -> None:
        text = asked if isinstance(asked, str) else ",".join(map(str, asked))
        self._asked = re.findall(r"[^,;\s]+", text.lower().replace(".", "p")) or [DEFAULT_METRICS]
        allowed.check(min_height=min_height)
        preset = next((word for word in self._asked if word in PRESETS), "standard")
        self.min_height = PRESETS[preset].min_height if min_height is None else min_height
        spelt_out = (PRESETS[word].names if word in PRESETS else word for word in self._asked)
        self.names = list(dict.fromkeys(" ".join(spelt_out).split()))
        if len(self.names) > MAX_METRICS:
            raise StandwiseError(f"{len(self.names)} metrics are too many: {MAX_METRICS} at most.")
        # In lidR a cut-off is a filter, which hides the low returns from shares and counts too.
        self.metrics = [_parse(name, self.min_height, preset == "lidr") for name in self.names]
        steps = [
            (
                m.kind,
                *m.picked_heights(),
                m.family.of_intensity,
                m.family.statistic,
                row,
                m.parameter,
            )
            for row, m in enumerate(self.metrics)
            if not m.is_of_canopy
        ]
        self._plan = np.array(sorted(steps), PLAN)
        self.canopy_rows = [row for row, m in enumerate(self.metrics) if m.is_of_canopy]
        self.key = key_of(self.metrics)
        self.margin = MARGIN if self.canopy_rows else 0

    def add_canopy(self, values: Array, sums: Array, has_points: Array) -> None:
        """Fill in those rows of `values`, from the sums of each group's pixels."""
        numbers = [int(self.metrics[row].parameter) for row in self.canopy_rows]
        values[self.canopy_rows] = np.where(has_points, canopy_metrics(sums)[numbers], np.nan)

    def for_density(
        self, density: PulseDensity, run: Run, least: float = FEWEST_PULSES
    ) -> "MetricSet":
        """Without the canopy's metrics, if the lidar does not suit them."""
        if not self.canopy_rows or not (cause := density.too_sparse(least) or density.too_uneven()):
            return self
        if named := [word for word in self._asked if word in CANOPY_FAMILIES]:
            raise StandwiseError(f"{cause} Do without {listing(named)}.")
        run.info(f"{cause} The metrics of the canopy and its treetops are left out.")
        return MetricSet(["standard" if w == "canopy" else w for w in self._asked], self.min_height)

    def rows_of(self, fewer: "MetricSet") -> list[int]:
        return [self.names.index(name) for name in fewer.names]

    def compute(self, points: Array, heights: Array, groups: Array, count: int) -> Array:
        """Metrics of shape (metrics, count), for points in groups numbered from 0; -1 is none."""
        return self.of_keys(points, *grouped_keys(points, heights, groups, count))

    def of_keys(self, points: Array, keys: Array, starts: Array) -> Array:
        """The same for keys that are grouped already. It leaves each group's keys sorted."""
        return compute(points, keys, starts, self._plan, len(self.names))

    def explain_gaps(self, counts: Any, places: str, run: Run) -> list[str]:
        """Say why some places with lidar lack metrics, given how many do for each metric."""
        lacking = [m for m, count in zip(self.metrics, counts, strict=True) if count]
        if unnumbered := [m.name for m in lacking if m.needs_return_numbers]:
            count = counts[self.names.index(unnumbered[0])]
            run.warn(
                "lidar",
                f"In {count:,} {places}, return numbers are 0 or above the number of returns, so "
                f"these are nodata there: {listing(unnumbered)}.",
                "Ask the vendor for the return numbers, or do without these metrics.",
                unnumbered,
            )
        return [m.name for m in lacking]

    def to_text(self, area: float | None, pulses: float | None = None) -> str:
        """The recipe of a table's row, short enough for a shapefile's text field."""
        rounded = round(area, 1) if area else None
        asked = ",".join(self._asked)
        fields = {"metrics": asked, "min_height": self.min_height, "area": rounded}
        return recipe_text(fields | ({"pulses": pulses} if self.canopy_rows else {}))

    @classmethod
    def from_text(cls, text: str, source: str) -> tuple["MetricSet", float | None, float | None]:
        """With the area, and the pulses per square metre."""
        fields = recipe_fields(text, source)
        try:
            area, pulses = (Recipe("", area=n).area for n in (fields["area"], fields.get("pulses")))
            return cls(str(fields["metrics"]), fields["min_height"]), area, pulses
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise damaged_recipe(source) from error
