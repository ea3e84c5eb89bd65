import pytest

from tests.stand_in import STAND_IN_EMBEDDER


@pytest.fixture
def encoder(stand_in, settings, monkeypatch):
    """The stand-in's embeddings, so that the methods that need an encoder cost no time."""
    from shortlist.platform.training import model_files
    from shortlist.platform.training.loaded import Loaded

    settings.ENCODER = f"ollama:{STAND_IN_EMBEDDER}"
    monkeypatch.setattr(model_files, "_encoders", Loaded(model_files._load_encoder, room=2))
