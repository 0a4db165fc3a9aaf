"""What the plugin adds to the start-up of qgis_process."""

import os
import tempfile
from pathlib import Path

from .harness import print_table, start_up


def _seconds(enabled: bool) -> float:
    original = os.environ["QGIS_CUSTOM_CONFIG_PATH"]
    with tempfile.TemporaryDirectory() as home:
        settings = Path(home, "profiles/default/QGIS/QGIS3.ini")
        settings.parent.mkdir(parents=True)
        settings.write_text(f"[PythonPlugins]\nprocessing=true\nstandwise={str(enabled).lower()}\n")
        os.environ["QGIS_CUSTOM_CONFIG_PATH"] = home
        try:
            return start_up()
        finally:
            os.environ["QGIS_CUSTOM_CONFIG_PATH"] = original


def main(_arguments: list[str]) -> None:
    pairs = [(_seconds(False), _seconds(True)) for _ in range(2)]
    without, loaded = map(min, zip(*pairs, strict=True))
    row = [f"{without:.3f}", f"{loaded:.3f}", f"{loaded / without:.3f}"]
    print_table("Start-up of qgis_process", ["without (s)", "with Standwise (s)", "ratio"], [row])
