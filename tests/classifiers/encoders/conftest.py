import pytest

from shortlist.classifiers.encoders import sessions


@pytest.fixture
def in_floats(monkeypatch):
    """Runs on the processor the graph that a GPU would get."""

    def start(build, **_):
        return [sessions.session(graph, sessions.CPU, optimise=True) for graph in build(False)]

    monkeypatch.setattr(sessions, "start", start)
