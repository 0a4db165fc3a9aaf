"""A report as a list of parts. Users' text stays text: the template escapes everything."""

import base64
import hashlib
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..client.charts import WIDTH
from ..client.provenance import provenance
from ..client.rounding import column_decimals, number, usual_size
from ..client.templates import template
from ..findings import Finding, gravest_first

MAX_ROWS = 5_000
_LONG = 15  # rows, from which a table scrolls and can be searched
_DOTS_PER_INCH = 120


def _formatted(heading: str, cells: Sequence[Any]) -> tuple[list[str], bool]:
    """A column as text, and whether it holds numbers."""
    if all(isinstance(cell, (int, np.integer)) for cell in cells):
        return [f"{cell:,}" for cell in cells], True
    if all(isinstance(cell, (int, float, np.number)) for cell in cells):
        like = 2 * 10.0 ** (2 - column_decimals(heading, usual_size(cells)))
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
        formatted = (_formatted(name, list(cells[:MAX_ROWS])) for name, cells in columns.items())
        texts, numeric = zip(*formatted, strict=True)
        part = {"header": list(columns) * header, "rows": list(zip(*texts, strict=True))}
        look = {"numeric": numeric, "caption": caption, "is_long": header and count > _LONG}
        self._parts.append(("table", part | look))
        if count > MAX_ROWS:
            self.text(
                f"These are the first {MAX_ROWS:,} of {count:,} rows. The output has them all."
            )

    def facts(self, facts: Mapping[str, Any]) -> None:
        self.table({"": list(facts), " ": [str(value) for value in facts.values()]}, header=False)

    def figure(self, figure: Figure, caption: str) -> None:
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
        width = round(figure.get_figwidth() * 96)
        self._images([_data_address("png", image.getvalue())], width, caption)

    def charts(self, svgs: Sequence[str], caption: str, scale: float = 1.1) -> None:
        addresses = [_data_address("svg+xml", svg.encode()) for svg in svgs]
        self._images(addresses, round(scale * WIDTH), caption)

    def _images(self, addresses: list[str], width: int, caption: str) -> None:
        self._parts.append(("figure", {"images": addresses, "width": width, "caption": caption}))

    @contextmanager
    def folded(self, title: str) -> Iterator[None]:
        """What is added meanwhile shows only after a click on the title."""
        self._parts.append(("fold", title))
        yield
        self._parts.append(("unfold", None))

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
            with self.folded("Log"):
                self.items(log)
        with self.folded("Versions and settings"):
            self.facts(provenance(settings or {}))
        script = Path(__file__).with_name("tables.js").read_text(encoding="utf-8")
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        html = template(Path(__file__).with_name("page.html")).render(
            title=self._title, parts=self._parts, script=script, digest=digest
        )
        Path(path).write_text(html, encoding="utf-8")


def _data_address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
