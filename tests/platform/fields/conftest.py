import pytest

from tests.platform.fields.tickets import Rest


@pytest.fixture
def rest(api, project):
    return Rest(api, project)
