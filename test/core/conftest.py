import pytest

from standwise.test.core.estate import DemoEstate


@pytest.fixture(scope="session")
def estate(demo):
    return DemoEstate(demo)
