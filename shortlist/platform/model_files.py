"""Keeping fitted arrays in storage, and a few loaded classifiers in each process."""

import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import BinaryIO, cast

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage

from shortlist import classifiers, home
from shortlist.classifiers.llm import LLMRefused, Outage
from shortlist.platform import servers
from shortlist.platform.errors import InputError
from shortlist.platform.models import Cell, Model
from shortlist.platform.work import WaitingError

_loading = threading.RLock()


def default_encoder() -> "classifiers.Encoder | None":
    """The operator's encoder. Raises EncoderUnavailable."""
    name = settings.ENCODER or classifiers.DEFAULT_ENCODER
    return None if name == "none" else _encoder(name)


def store_fitted(project_id: int, fitted: "classifiers.Fitted") -> str:
    name = f"projects/{project_id}/models/{uuid.uuid4().hex}.npz"
    with tempfile.TemporaryFile() as draft:
        fitted.save(cast(BinaryIO, draft))
        try:
            return default_storage.save(name, File(draft))
        except OSError:
            default_storage.delete(name)
            raise


def fitted_of(model: Model | Cell) -> "classifiers.Fitted":
    with _loading, encoder_errors():
        return _fitted(str(model.file.name))


def classifier_of(model: Model) -> "classifiers.Classifier":
    assert model.policy is not None
    policy = classifiers.Policy.from_json(model.policy)
    return classifiers.Classifier(fitted_of(model), policy, descriptions_of(model))


def descriptions_of(model: Model) -> dict[str, str]:
    return {label["name"]: label["description"] for label in model.labels if label["description"]}


@contextmanager
def encoder_errors() -> Iterator[None]:
    """Work waits for a model's encoder, which may be a download or a server."""
    try:
        yield
    except (classifiers.EncoderUnavailable, Outage) as problem:
        raise WaitingError(str(problem), seconds=15) from problem
    except (classifiers.ModelFileError, LLMRefused) as problem:
        raise InputError(str(problem)) from problem


@lru_cache(maxsize=3)
def _fitted(name: str) -> "classifiers.Fitted":
    try:
        with default_storage.open(name) as file:
            return classifiers.Fitted.load(cast(BinaryIO, file), _encoder)
    except FileNotFoundError as error:
        raise InputError(
            "The model's file is not in storage. All workers must share one storage."
        ) from error


@lru_cache(maxsize=2)
def _encoder(name: str) -> "classifiers.Encoder":
    return classifiers.load_encoder(
        name,
        cache=home.cache() / "encoders",
        threads=settings.THREADS,
        ollama=next((host.client for host in servers.hosts()), None),
    )
