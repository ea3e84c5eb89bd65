import pytest

from shortlist.classifiers import Settings, fit
from tests.classifiers.tags.rows import tagged


@pytest.fixture(scope="session")
def fitted():
    return fit(*tagged(2500), Settings(several=True))


@pytest.fixture(scope="session")
def new_rows():
    return tagged(2000, seed=1)
