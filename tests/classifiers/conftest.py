import pytest
from threadpoolctl import threadpool_limits

from shortlist import home
from shortlist.classifiers import DEFAULT_ENCODER, Settings, fit, load_encoder
from shortlist.classifiers.encoders import sessions
from tests.classifiers.rows import sample, synthetic
from tests.classifiers.tagged_rows import tagged


@pytest.fixture(autouse=True)
def one_thread():
    """On matrices this small, threads only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def encoder():
    return load_encoder(DEFAULT_ENCODER, cache=home.cache() / "encoders")


@pytest.fixture(scope="session")
def tickets(encoder):
    """The demo's model: default settings on the sample."""
    return fit(*sample("train"), Settings(), encoder=encoder)


@pytest.fixture(scope="session")
def lexical():
    return fit(*synthetic(4000), Settings())


@pytest.fixture
def in_floats(monkeypatch):
    """Runs on the processor the graph that a GPU would get."""

    def start(build, **_):
        return sessions.session(build(False), sessions.CPU, optimise=True)

    monkeypatch.setattr(sessions, "start", start)


@pytest.fixture(scope="session")
def tag_model():
    return fit(*tagged(2500), Settings(several=True))


@pytest.fixture(scope="session")
def new_tagged_rows():
    return tagged(2000, seed=1)
