"""Fills the templates of reports, sheets and charts. Users' text stays text: all is escaped."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, Template


@cache
def template(path: Path) -> Template:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(path.read_text(encoding="utf-8"))


def macros(path: Path) -> Any:
    return template(path).module
