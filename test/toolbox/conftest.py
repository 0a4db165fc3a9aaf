import pytest
from qgis.core import QgsProject

from standwise.scripts.headless import start


@pytest.fixture(scope="session", autouse=True)
def plugin():
    return start()[1]


@pytest.fixture
def project():
    yield QgsProject.instance()
    QgsProject.instance().clear()
