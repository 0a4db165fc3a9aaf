"""Runs the inventory on a simulated forest, and prints it beside the truth.

It goes through qgis_process, or with --api through the Python API.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from osgeo import ogr


def through_qgis(algorithm: str, **inputs: Any) -> None:
    print(f"qgis_process run standwise:{algorithm} ...", flush=True)
    request = json.dumps({"inputs": inputs}, default=str)
    command = ["qgis_process", "run", f"standwise:{algorithm}", "-"]
    done = subprocess.run(command, input=request, text=True, capture_output=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def through_api(algorithm: str, **inputs: Any) -> None:
    from .. import demo_data, inventory

    function: Any = {"demodata": demo_data, "inventory": inventory}[algorithm]
    print(f"standwise.{function.__name__}(...)", flush=True)
    function(**{name.lower(): value for name, value in inputs.items()})


def rows(path: Path) -> list[dict[str, Any]]:
    package = ogr.Open(str(path))
    return [feature.items() for feature in package.GetLayer()]


def main(folder: Path, run: Callable[..., None]) -> None:
    print("The first run compiles its kernels, which takes about a minute.")
    run("demodata", OUTPUT=folder)
    run(
        "inventory",
        LIDAR=folder / "lidar",
        PLOTS=folder / "plots.gpkg",
        RADIUS=11.28,
        RESPONSES=["volume", "basal_area"],
        SIZES=["qmd"],
        STANDS=folder / "stands.gpkg",
        LEVELS=["compartment"],
        OUTPUT=folder / "estimates.gpkg",
        TOTALS=folder / "totals.gpkg",
        MAP=folder / "map.tif",
        MODEL=folder / "model.swm",
        REPORT=folder / "report.html",
    )
    stands, estate = rows(folder / "estimates.gpkg"), rows(folder / "totals.gpkg")[-1]
    print(
        "\nVolume in m3/ha\nstand  land use   age     ha  estimate   95% interval  simulated truth"
    )
    held = 0
    for stand in stands:
        mean, low, high = (stand[f"volume_{ending}"] for ending in ("mean", "lo", "hi"))
        held += (inside := low <= stand["true_volume"] <= high)
        print(
            f"{stand['stand_id']:6} {stand['land_use']:10}{stand['age']:4}{stand['area_ha']:7.1f}"
            f"{mean:10.0f}{low:7.0f} to{high:5.0f}"
            f"{stand['true_volume']:17.0f}{'' if inside else ' *'}"
        )
    truth = sum(stand["true_volume"] * stand["area_ha"] for stand in stands)
    low, high = (estate[f"volume_{ending}"] * estate["area_ha"] for ending in ("lo", "hi"))
    print(f"\n{held} of {len(stands)} intervals hold the truth; * marks the others.")
    print(
        f"Estate: {estate['volume_total']:,.0f} m3 ({low:,.0f} to {high:,.0f}). "
        f"Simulated truth: {truth:,.0f} m3 ({estate['volume_total'] / truth - 1:+.1%})."
    )
    print(f"Report: {folder / 'report.html'}")


if __name__ == "__main__":
    ogr.UseExceptions()
    folders = [*(word for word in sys.argv[1:] if word != "--api"), "standwise-demo"]
    main(Path(folders[0]).absolute(), through_api if "--api" in sys.argv else through_qgis)
