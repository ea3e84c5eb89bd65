import pytest

from shortlist.classifiers.encoders import sessions


@pytest.fixture
def in_floats(monkeypatch):
    """Runs on the processor the graph that a GPU would get."""

    def start(build, **_):
        return sessions.session(build(False), sessions.CPU, optimise=True)

    monkeypatch.setattr(sessions, "start", start)
