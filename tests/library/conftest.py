import time
from types import SimpleNamespace

import pytest

from shortlist import Client
from shortlist.platform.projects.accounts import create_token
from tests.fixtures import work_off


@pytest.fixture
def token(owner):
    return create_token(owner, "test")[1]


@pytest.fixture
def client(live_server, token, monkeypatch):
    """Jobs run while it waits for them."""
    clock = SimpleNamespace(sleep=lambda _: work_off(), monotonic=time.monotonic)
    monkeypatch.setattr("shortlist.library.client.time", clock)
    with Client(live_server.url, token) as opened:
        yield opened
