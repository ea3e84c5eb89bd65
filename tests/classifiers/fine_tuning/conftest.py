import pytest

from shortlist.classifiers import load_encoder
from shortlist.classifiers.fine_tuning import launching, recipe
from tests.classifiers.encoders.tiny import Transformer


@pytest.fixture(autouse=True)
def fair_share(monkeypatch):
    """Beside other tests, a trainer of low priority and many threads would only wait."""
    monkeypatch.setattr(launching, "LOW_PRIORITY", [])
    monkeypatch.setattr(recipe, "MOST_THREADS", 1)


@pytest.fixture
def tiny(tmp_path):
    Transformer(tmp_path / "tiny")
    return load_encoder(str(tmp_path / "tiny"))
