"""The installer with real pip, on tiny packages of our own, and with no internet."""

import base64
import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from qgis.core import QgsNetworkAccessManager, QgsProcessingException, QgsSettings

from standwise.processing_provider.packages import folder, installer, requirements, warmup
from standwise.processing_provider.packages.requirements import Requirement, missing_message
from standwise.test.toolbox.helpers import run

NEEDS_OLD_NUMPY = "raise ImportError('It needs NumPy 1.20 or less.')"


def wheel(where, name, version, code="", needs=()):
    path, info = Path(where, f"{name}-{version}-py3-none-any.whl"), f"{name}-{version}.dist-info"
    path.parent.mkdir(parents=True, exist_ok=True)
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}/__init__.py", f"VERSION = {version!r}\n{code}")
        archive.writestr(
            f"{info}/METADATA", "\n".join(fields + [f"Requires-Dist: {n}" for n in needs])
        )
        archive.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        archive.writestr(f"{info}/RECORD", "")
    return path


def place(where, *package):
    with zipfile.ZipFile(wheel("built", *package)) as archive:
        archive.extractall(where)


@pytest.fixture(autouse=True)
def _new_profile(monkeypatch):
    """It needs one package, and has `system` for those that come with QGIS."""
    profile = SimpleNamespace(qgisSettingsDirPath=lambda: str(Path("Forêt Łąka").absolute()))
    monkeypatch.setattr(folder, "QgsApplication", profile)
    for module in (installer, requirements):
        monkeypatch.setattr(module, "REQUIREMENTS", [Requirement("larch", "larch", "2.0")])
    Path("system").mkdir()
    monkeypatch.setattr(sys, "path", [str(Path("system").absolute()), *sys.path])
    monkeypatch.setattr(warmup, "is_warm", lambda: True)
    for name in [n for n in os.environ if n.startswith("PIP_") or n.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    wheel("wheels", "larch", "2.1", "import bark, numpy", ["bark", "numpy"])
    wheel("wheels", "bark", "1.0")
    yield
    restart()


def restart():
    for name in ("larch", "bark"):
        sys.modules.pop(name, None)
    sys.path[:] = folder.paths_of_qgis()
    folder.use_installed_packages()


def install(wheels="wheels"):
    return set(run("installpackages", WHEELS=wheels and Path(wheels))["INSTALLED"].split())


def fails(message, wheels="wheels"):
    with pytest.raises(QgsProcessingException, match=message) as caught:
        install(wheels)
    assert "Traceback" not in str(caught.value)
    assert "ERROR" not in str(caught.value)
    assert not list(Path().glob("*/standwise/installing-*"))
    return str(caught.value)


def test_from_a_folder_of_wheels_and_without_touching_numpy():
    assert "lacks: larch" in missing_message()
    wheel("wheels", "numpy", "99.0")
    wheel("wheels", "larch", "3.0", "", ["numpy>=99"])
    assert install() == {"larch==2.1", "bark==1.0"}
    assert (missing_message(), import_module("larch").VERSION) == ("", "2.1")
    assert install() == set()


@pytest.mark.parametrize(
    ("package", "noticed", "cause"),
    [
        (("1.10",), "too old: larch 1.10", "larch 1.10 is too old: Standwise needs 2.0"),
        (("2.0", NEEDS_OLD_NUMPY), "does not load .*NumPy 1.20", "does not load with numpy"),
        (("2.0", NEEDS_OLD_NUMPY, ["numpy<1.21"]), "does not load .*1.20", "does not load with"),
    ],
)
def test_a_package_of_the_systems_is_named_with_its_cure(package, noticed, cause, monkeypatch):
    place("system", "larch", *package)
    monkeypatch.setattr(
        "standwise.core.simulation.demo.write_demo", lambda *_: import_module("larch")
    )
    with pytest.raises(QgsProcessingException, match=f"{noticed}.*Install Python packages"):
        run("demodata", OUTPUT=Path("demo"))
    fails(f"{cause}.*It is in .*system, .*pip uninstall larch")


def test_a_package_of_the_systems_gets_what_it_lacks():
    place("system", "larch", "2.0", "import bark", ["bark"])
    assert install() == {"bark==1.0"}


@pytest.mark.parametrize(
    "package", [("1.4",), ("2.0", NEEDS_OLD_NUMPY), ("2.0", "import os; os._exit(9)")]
)
def test_our_own_folder_is_repaired(package):
    place(folder.package_folder(), "larch", *package)
    restart()
    assert "larch==2.1" in install()
    assert import_module("larch").VERSION == "2.1"
    assert len(list(folder.package_folder().glob("larch-*"))) == 1


def test_after_qgis_changes_its_numpy_nothing_is_loaded_until_it_is_checked():
    install()
    (folder.package_folder() / "installed-for.txt").write_text("numpy 1.19.5")
    restart()
    assert "installed for numpy 1.19.5" in missing_message()
    assert str(folder.package_folder()) not in sys.path
    assert install() == set()
    assert missing_message() == ""


def test_packages_in_use_are_replaced_at_the_next_start():
    place(folder.package_folder(), "larch", "1.4")
    restart()
    import_module("larch")
    install()
    assert "Restart QGIS" in missing_message()
    restart()
    assert (missing_message(), import_module("larch").VERSION) == ("", "2.1")


def test_a_failed_install_changes_nothing():
    place(folder.package_folder(), "larch", "1.4")
    wheel("wheels", "larch", "2.2", NEEDS_OLD_NUMPY)
    fails("fetched, but larch 2.2 does not load.*Nothing was changed")
    assert [path.name for path in folder.package_folder().glob("larch-*")] == [
        "larch-1.4.dist-info"
    ]


def test_a_platform_that_cannot_be_served(monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheel("old", "larch", "2.0", "", ["numpy<1"]).parent))
    fails(r"No version of larch is published that suits this QGIS \(.*numpy.*another release", None)
    fails('has no version of larch .*pip download .*"larch>=2.0" "numpy==', "old")
    fails("no folder with .whl files", "system")


def test_an_old_pip_fetches_a_newer_one_first():
    Path("system/pip-22.0.2.dist-info").mkdir()
    Path("system/pip-22.0.2.dist-info/METADATA").write_text("Name: pip\nVersion: 22.0.2")
    fails("has no version of pip")
    with zipfile.ZipFile(wheel("wheels", "pip", "99.0"), "a") as archive:
        real = str(Path(import_module("pip").__file__).parents[1])
        start = f"import sys, runpy; sys.path.insert(0, {real!r}); del sys.modules['pip']; "
        archive.writestr(
            "pip/__main__.py",
            start
            + "del sys.modules['__main__'].__spec__; runpy.run_module('pip', run_name='__main__')",
        )
    assert install() == {"larch==2.1", "bark==1.0"}


class Proxy(BaseHTTPRequestHandler):
    """Serves the folder of wheels as any index, to those who know the password."""

    def do_GET(self):
        name = self.path.rstrip("/").rpartition("/")[2]
        links = "".join(
            f'<a href="/{p.name}">{p.name}</a>' for p in Path("wheels").glob(f"{name}-*")
        )
        body = Path("wheels", name).read_bytes() if name.endswith(".whl") else links.encode()
        login = base64.b64encode(b"crew:p@ss word").decode()
        self.send_response(200 if self.headers["Proxy-Authorization"] == f"Basic {login}" else 407)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_words):
        """Silent."""


def test_through_the_proxy_of_qgis(monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:1/simple")  # Only the proxy answers.
    server = HTTPServer(("127.0.0.1", 0), Proxy)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    settings = {"Enabled": True, "Type": "HttpProxy", "Host": "127.0.0.1", "User": "crew"}
    try:
        fails("could not be downloaded.*proxy.*pip download", None)
        for name, value in (settings | {"Port": server.server_port, "Password": "wrong"}).items():
            QgsSettings().setValue(f"proxy/proxy{name}", value)
        fails("could not be downloaded.*proxy", None)
        assert "wrong" not in folder.package_folder().with_name("pip.log").read_text()
        QgsSettings().setValue("proxy/proxyPassword", "p@ss word")
        assert install(None) == {"larch==2.1", "bark==1.0"}
    finally:
        QgsSettings().remove("proxy")
        QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
        server.shutdown()


def test_with_too_old_a_python_the_plugin_loads_and_says_so():
    script = """
import sys, standwise
from qgis.core import QgsApplication
application = QgsApplication([], False)
application.initQgis()
standwise._OLDEST_PYTHON = (99, 0)
plugin = standwise.classFactory(None)
plugin.initProcessing()
assert not [name for name in sys.modules if name.startswith("standwise.core")]
import processing
processing.run("standwise:inventory", {"RADIUS": 10})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "needs Python 3.10 or later" in done.stderr
