"""The folder in the user's profile that holds the packages which we installed."""

import shutil
import sys
from contextlib import suppress
from importlib import invalidate_caches, metadata
from pathlib import Path

from qgis.core import QgsApplication

_STAMP = "installed-for.txt"


def package_folder() -> Path:
    """Compiled packages work with one version of Python only."""
    version = "python{}.{}".format(*sys.version_info)
    return Path(QgsApplication.qgisSettingsDirPath(), "standwise", version)


def waiting_folder() -> Path:
    """New packages wait here for a restart, while the old ones are in use."""
    return Path(f"{package_folder()}-new")


def paths_of_qgis() -> list[str]:
    return [path for path in sys.path if path != str(package_folder())]


def numpy_of_qgis() -> str:
    found = metadata.distributions(name="numpy", path=paths_of_qgis())
    return next((f"numpy {each.version}" for each in found), "no numpy")


def stamp(folder: Path) -> None:
    (folder / _STAMP).write_text(numpy_of_qgis(), "utf-8")


def outdated_for() -> str:
    """The numpy that the packages were installed for, if QGIS has another now."""
    file = package_folder() / _STAMP
    then = file.read_text("utf-8", "replace") if file.is_file() else ""
    return then if then and then.split(".")[:2] != numpy_of_qgis().split(".")[:2] else ""


def is_in_use() -> bool:
    """Python cannot unload a package, and Windows cannot delete a loaded one."""
    files = (
        vars(module).get("__file__")
        for module in list(sys.modules.values())
        if hasattr(module, "__dict__")
    )
    return any(
        isinstance(file, str) and Path(file).is_relative_to(package_folder()) for file in files
    )


def use_installed_packages() -> None:
    """Last on the path, so that nothing of ours ever hides a package of QGIS's."""
    folder, earlier = package_folder(), Path(f"{package_folder()}-old")
    if waiting_folder().is_dir() and not is_in_use():
        shutil.rmtree(earlier, ignore_errors=True)
        with suppress(OSError):  # Another QGIS has them open. The next start tries again.
            if folder.exists():
                folder.rename(earlier)
            waiting_folder().rename(folder)
        shutil.rmtree(earlier, ignore_errors=True)
    # Built for another numpy, they could crash QGIS, also when another plugin imports them.
    if folder.is_dir() and str(folder) not in sys.path and not outdated_for():
        sys.path.append(str(folder))
    invalidate_caches()
