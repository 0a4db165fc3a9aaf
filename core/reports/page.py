"""A report as a list of parts. Users' text stays text: the template escapes everything."""

import base64
import io
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment
from matplotlib.figure import Figure

from .. import __version__
from ..findings import Finding, gravest_first
from ..geo.gdal import gdal

MAX_ROWS = 5_000
_DOTS_PER_INCH = 120
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "laspy", "lazrs")


def number(value: float, like: float | None = None) -> str:
    """With the decimals that give `like`, by default the value itself, three figures.

    >>> number(12345.6), number(3.14159), number(0.04, like=25)
    ('12,346', '3.14', '0.0')
    """
    if not np.isfinite(value):
        return "–"
    size = abs(value if like is None else like)
    decimals = int(np.clip(2 - np.floor(np.log10(size)), 0, 6)) if size else 0
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def _formatted(cells: Sequence[Any]) -> tuple[list[str], bool]:
    """A column as text, and whether it holds numbers."""
    if all(isinstance(cell, (int, np.integer)) for cell in cells):
        return [f"{cell:,}" for cell in cells], True
    if all(isinstance(cell, (int, float, np.number)) for cell in cells):
        sizes = [abs(cell) for cell in cells if np.isfinite(cell) and cell]
        like = max(float(np.median(sizes)), max(sizes) / 30, 0.1) if sizes else 0
        return [number(cell, like) for cell in cells], True
    texts = ["" if cell is None else str(cell) for cell in cells]
    return texts, all(re.fullmatch(r"[-\d.,]+|–", text) for text in texts)


class Page:
    def __init__(self, title: str) -> None:
        self._title = title
        self._parts: list[tuple[str, Any]] = []

    def heading(self, text: str) -> None:
        self._parts.append(("heading", text))

    def verdict(self, text: str) -> None:
        self._parts.append(("verdict", text))

    def text(self, text: str) -> None:
        self._parts.append(("text", text))

    def items(self, items: Iterable[str]) -> None:
        self._parts.append(("list", list(items)))

    def table(self, columns: Mapping[str, Any], caption: str = "", header: bool = True) -> None:
        count = len(next(iter(columns.values())))
        formatted = (_formatted(list(cells[:MAX_ROWS])) for cells in columns.values())
        texts, numeric = zip(*formatted, strict=True)
        part = {"header": list(columns) * header, "rows": list(zip(*texts, strict=True))}
        self._parts.append(("table", {**part, "numeric": numeric, "caption": caption}))
        if count > MAX_ROWS:
            self.text(
                f"These are the first {MAX_ROWS:,} of {count:,} rows. The output has them all."
            )

    def facts(self, facts: Mapping[str, Any]) -> None:
        self.table({"": list(facts), " ": [str(value) for value in facts.values()]}, header=False)

    def figure(self, figure: Figure, caption: str) -> None:
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
        png, width = base64.b64encode(image.getvalue()).decode(), round(figure.get_figwidth() * 96)
        self._parts.append(("figure", {"png": png, "width": width, "caption": caption}))

    def save(
        self,
        path: str | Path,
        findings: Sequence[Finding] = (),
        log: Sequence[str] = (),
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        """Put the findings under the opening verdict, end with how to repeat the run, and write."""
        opening = next((n for n, (kind, _) in enumerate(self._parts) if kind != "verdict"), 0)
        if findings:
            self._parts.insert(opening, ("findings", gravest_first(findings)))
        if log:
            self.heading("Log")
            self.items(log)
        self.heading("Versions and settings")
        versions = {"Standwise": __version__, "Python": platform.python_version()}
        versions |= {"GDAL": gdal.__version__} | {name: _version(name) for name in _LIBRARIES}
        used = ", ".join(f"{name} {version}" for name, version in versions.items())
        self.facts(
            {
                "Made": f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
                "Versions": used,
                **(settings or {}),
            }
        )
        source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        template = Environment(autoescape=True, trim_blocks=True).from_string(source)
        Path(path).write_text(
            template.render(title=self._title, parts=self._parts), encoding="utf-8"
        )


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "(not installed)"
