import pytest

from tests.stand_in import STAND_IN_EMBEDDER


@pytest.fixture
def encoder(stand_in, settings):
    """The stand-in's embeddings, so that the methods that need an encoder cost no time."""
    from shortlist.platform.training import model_files

    settings.ENCODER = f"ollama:{STAND_IN_EMBEDDER}"
    model_files._encoder.cache_clear()
    yield
    model_files._encoder.cache_clear()
