"""Runs every command and example in the README and the manual, as it stands there."""

import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from standwise.benchmarks import MODULES
from standwise.core import __version__
from standwise.processing_provider.provider import CHAINS
from standwise.scripts.reference import generated
from standwise.test.examples import RELEASED, TODAY, examples
from standwise.test.helpers import ROOT, read_raster, read_table
from standwise.test.toolbox.helpers import run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands():
    """But for the examples in scripting.md, which have tests of their own."""
    text = "\n".join(page.read_text() for page in PAGES).replace(examples("sh")[0], "")
    return sorted(
        set(re.findall(r"(?:^|`)((?:python3|qgis_process|pip|dask) [^`\n]*)", text, re.M))
    )


def printed_by(command, **variables):
    words = shlex.split(command)
    if words[:2] == ["python3", "dev.py"]:
        words[:2] = [sys.executable, ROOT / "dev.py"]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_of_the_project(folder):
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "dist"), dirs_exist_ok=True)


def lists_the_commands(command):
    printed = subprocess.run([sys.executable, ROOT / "dev.py"], capture_output=True, text=True)
    listed = [line.split()[0] for line in printed.stdout.splitlines()[2:] if line]
    assert {"demo", "test", "exec", "qgis", "bench", "package"} <= set(listed)


def is_what_ci_runs(command):
    assert command in (ROOT / ".ci/run").read_text().splitlines()


def prints_the_demos_truth(command):
    assert abs(float(re.search(r"Simulated truth: .* \((.*)%\)", printed_by(command))[1])) < 10


def names_what_is_missing(command):
    """Under Wine itself, they take too long for every run of the tests."""
    words = [sys.executable, ROOT / "dev.py", *command.split()[2:]]
    done = subprocess.run(words, env={"PATH": "."}, capture_output=True, text=True)
    assert "install the packages wine and wine64" in done.stderr


def builds_the_packages(command):
    printed_by(f"{command} dist")
    assert Path(f"dist/standwise-{__version__}.zip").exists()
    assert len(list(Path("dist").glob("*.whl"))) == 1


def names_a_benchmark(command):
    """They take hours to run."""
    assert importlib.import_module(f"standwise.benchmarks.{MODULES[command.split()[3]]}").main


def finds_the_plugin(command):
    assert "standwise:inventory" in printed_by(f"{command} qgis_process list")


def writes_what_is_committed(command):
    """On a copy, which Python finds first because it lies in the current folder."""
    copy_of_the_project("standwise")
    for path in [*generated(), *(f"chains/{name}.model3" for name in CHAINS)]:
        Path("standwise", path).unlink()
    printed_by(command.replace("reference", "chains"))
    printed_by(command)
    for path in generated():
        assert Path("standwise", path).read_text() == (ROOT / path).read_text(), path
    assert {path.stem for path in Path("standwise/chains").iterdir()} == set(CHAINS)


def enables_the_plugin(command):
    profile = {"QGIS_CUSTOM_CONFIG_PATH": str(Path("home").absolute())}
    assert "standwise:inventory" not in printed_by("qgis_process list", **profile)
    printed_by(command, **profile)
    assert "standwise:inventory" in printed_by("qgis_process list", **profile)


def finds_nothing_to_install(command):
    assert "has all the packages" in printed_by(command)


def installs_the_package(command):
    copy_of_the_project(".")
    printed_by(f"{command} --no-deps --no-build-isolation --no-index --target site")
    assert Path("site/standwise/core/api/start.py").exists()


def has_valid_options(command):
    """They would listen on the network. test_processing.py runs a cluster on the loopback."""
    assert "Usage: dask" in printed_by(f"{command} --help")


CHECKS = {
    "python3 dev.py": lists_the_commands,
    "python3 dev.py test": is_what_ci_runs,
    "python3 dev.py demo": prints_the_demos_truth,
    "python3 dev.py --windows (test|demo)": names_what_is_missing,
    "python3 dev.py package": builds_the_packages,
    r"python3 dev.py bench \w+": names_a_benchmark,
    "python3 dev.py exec": finds_the_plugin,
    "python3 dev.py exec python -m standwise.scripts.reference": writes_what_is_committed,
    "qgis_process plugins enable standwise": enables_the_plugin,
    "qgis_process run standwise:installpackages": finds_nothing_to_install,
    r"pip install \.": installs_the_package,
    "dask (scheduler|worker) ?.*": has_valid_options,
}


@pytest.mark.parametrize("command", commands())
def test_a_command(command):
    (check,) = [check for pattern, check in CHECKS.items() if re.fullmatch(pattern, command)]
    check(command)


def test_links_lead_somewhere():
    links = [
        page.parent / link
        for page in PAGES
        for link in re.findall(r"\]\(([^)#]+)", page.read_text())
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []


def test_the_files_that_the_manual_names_exist():
    text = "\n".join(page.read_text() for page in PAGES)
    named = re.findall(
        r"`((?:core|scripts|test|benchmarks|chains|processing_provider)/[\w/.]+)`", text
    )
    assert len(named) > 10
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_examples_of_this_manual_and_of_the_last_release():
    for script in {*examples("sh", TODAY), *examples("sh", RELEASED)}:
        subprocess.run(["bash", "-ec", script], check=True, capture_output=True)
    total = read_table("stands.xlsx")["volume_total"].sum()
    (script,) = examples("python", RELEASED)
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert float(printed.strip("[]\n")) == pytest.approx(total)


def test_the_planning_walk_through(demo):
    plots = {"PLOTS": demo / "metrics.gpkg", "RESPONSES": "volume"}
    answer = run("samplesize", DRAWS=2, TARGET_RMSE=30, OUTPUT=Path("a.csv"), **plots)["ANSWER"]
    count = int(re.search(r"(\d+) plots meet the target", answer)[1])
    run("designplots", RASTERS=demo / "metrics.tif", COUNT=count, OUTPUT=Path("new.gpkg"))
    new = read_table("new.gpkg")
    heights = read_raster(demo / "metrics.tif").at("zmax", new["x"], new["y"])
    assert np.count_nonzero(heights > 2) == count
