"""Ends with packages that all load, or says what stands in the way.

QGIS's own are never touched.
"""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import StandwiseError
from ...core.runtime.folders import ScratchFolder, new_folder, remove_folder
from ...core.runtime.run import Run
from .folder import (
    numpy_of_qgis,
    package_folder,
    paths_of_qgis,
    stamp,
    use_installed_packages,
    waiting_folder,
)
from .interpreter import interpreter, run_python
from .pip import Pip
from .requirements import REQUIREMENTS, Requirement, first_line


@dataclass(frozen=True)
class _Found:
    requirement: Requirement
    place: Path
    version: str
    error: str  # on importing it

    @property
    def is_too_old(self) -> bool:
        return self.requirement.is_too_old(self.version)

    @property
    def fault(self) -> str:
        name = f"{self.requirement.name} {self.version}".strip()
        if self.is_too_old:
            return f"{name} is too old: Standwise needs {self.requirement.oldest} or later"
        return (
            self.error and f"{name} does not load with {numpy_of_qgis()} ({first_line(self.error)})"
        )

    def is_in(self, folder: Path) -> bool:
        return self.place.is_relative_to(folder)


def _found_with(folder: Path, run: Run) -> list[_Found]:
    """The required packages that a new start of QGIS would find, with `folder` last on its path."""
    paths, modules = [*paths_of_qgis(), str(folder)], [each.module for each in REQUIREMENTS]
    outcomes: dict[str, list[str]] = {}
    with ScratchFolder() as scratch:
        report, script = scratch / "report.json", Path(__file__).with_name("probe.py")
        while True:  # After a crash, go on with the rest.
            rest = [module for module in modules if module not in outcomes]
            ended_well, printed = run_python([str(script), str(report), *rest], paths, run, {})
            new = json.loads(report.read_text()) if report.exists() else {}
            if not ended_well and new.keys() <= outcomes.keys():
                if outcomes:
                    break
                raise StandwiseError(f"{interpreter()} does not run: {first_line(printed)}.")
            outcomes |= new
            if ended_well:
                break
    return [
        _Found(each, Path(place), each.version_in(paths), error)
        for each in REQUIREMENTS
        if each.module in outcomes
        for place, error in [outcomes[each.module]]
    ]


def _cure(found: _Found) -> str:
    home = found.place.parents[found.place.stem == "__init__"]
    return (
        f"{found.fault}. It is in {home}, which is not Standwise's to change. Update it or remove "
        f'it with the program that installed it (for pip: "{interpreter()}" -m pip uninstall '
        f"{found.requirement.name}), restart QGIS, and run Install Python packages again."
    )


def install_packages(wheels: Path | None, proxy: Mapping[str, str], run: Run) -> list[str]:
    """If anything in our folder is missing or wrong, it is all made anew. Returns what was new."""
    if wheels and not any(wheels.glob("*.whl")):
        raise StandwiseError(f"WHEELS is {wheels}, which is no folder with .whl files in it.")
    folder = waiting_folder() if waiting_folder().is_dir() else package_folder()
    run.info("Checking the Python packages.")
    found = _found_with(folder, run.part(0, 0.1))
    if len(found) == len(REQUIREMENTS) and not any(each.fault for each in found):
        if folder.is_dir():
            stamp(folder)
        use_installed_packages()
        return []
    theirs = [each for each in found if not each.is_in(folder)]
    # One that merely fails to load may only lack another, which pip will bring.
    _refuse_faults([each for each in theirs if each.is_too_old], folder)
    sound = [each.requirement for each in theirs if not each.fault]
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = new_folder(folder.parent, "installing-")
    try:
        (new := scratch / "new").mkdir()
        pip = Pip([each for each in REQUIREMENTS if each not in sound], wheels, proxy)
        try:
            installed = pip.install(new, scratch, run.part(0.1, 0.9))
        except StandwiseError:
            run.stop_if_cancelled()
            _refuse_faults(theirs, folder)  # pip has to keep them, and so they are the cause.
            raise
        _require_all(_found_with(new, run.part(0.9, 1)), new)
        stamp(new)
        shutil.rmtree(waiting_folder(), ignore_errors=True)
        new.rename(waiting_folder())
    finally:
        remove_folder(scratch)
    use_installed_packages()
    return installed


def _refuse_faults(found: list[_Found], ours: Path) -> None:
    if cures := [_cure(each) for each in found if each.fault and not each.is_in(ours)]:
        raise StandwiseError("\n".join(cures))


def _require_all(found: list[_Found], ours: Path) -> None:
    _refuse_faults(found, ours)
    faults = [each.fault for each in found if each.fault]
    present = [each.requirement for each in found]
    faults += [
        f"pip takes {r.name} for installed, but it is not" for r in REQUIREMENTS if r not in present
    ]
    if faults:
        raise StandwiseError(
            f"The packages were fetched, but {faults[0]}. Nothing was changed. Updating QGIS, or "
            "installing it anew, most often cures this."
        )
