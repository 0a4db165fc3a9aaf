"""Imports the modules named in its arguments, and saves where each is and why it fails.

It runs as a program of its own, because a broken package can crash whatever imports it.
"""

import json
import sys
from importlib import import_module, util
from pathlib import Path


def probe(report: Path, modules: list[str]) -> None:
    found: dict[str, list[str]] = {}
    for module in modules:
        if spec := util.find_spec(module.partition(".")[0]):
            place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
            found[module] = [place, "it crashes Python"]
            report.write_text(json.dumps(found))
            try:
                import_module(module)
                found[module][1] = ""
            except Exception as error:
                found[module][1] = str(error) or type(error).__name__
        report.write_text(json.dumps(found))


if __name__ == "__main__":
    del sys.path[0]  # Our own files must not pass for packages.
    probe(Path(sys.argv[1]), sys.argv[2:])
