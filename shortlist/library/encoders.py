"""Opening encoders from a caller's own process, with the downloads that a server here has made."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from os import PathLike, fspath
from pathlib import Path

import joblib

from shortlist import home
from shortlist.classifiers import (
    PRESETS,
    Encoder,
    Encoders,
    EncoderUnavailable,
    Settings,
    load_encoder,
)
from shortlist.classifiers.encoders import ONNX_MEAN, OnlyForStoredModels
from shortlist.library import llm

Place = str | PathLike[str]
AUTO, NONE = "auto", "none"


def offered(encoder: Place | None, settings: Settings, llm_server: str | None) -> Encoders:
    """The encoders that training may choose from.

    It goes on without the usual ones if they cannot be loaded, but not without a named one.
    """
    if encoder is None or encoder == NONE:
        if settings.effort == "thorough":
            raise ValueError("A thorough training fine-tunes the encoder, so it needs one.")
        return Encoders.only(None)
    if encoder in (AUTO, ""):
        return Encoders(load=partial(_open, llm_server=llm_server))
    if not PRESETS[settings.preset].uses_encoder:
        raise ValueError(f"The {settings.preset} preset has no encoder to choose. Use auto.")
    return Encoders.only(_open(encoder, llm_server))


def finder(
    moved: Place | Mapping[str, Place] | None, llm_server: str | None
) -> Callable[[str], Encoder]:
    """A function that opens the encoders which model files name.

    `moved` says where all or some of them are on this machine.
    """

    @cache
    def find(address: str) -> Encoder:
        name = address.removesuffix(ONNX_MEAN)
        if place := moved.get(name) if isinstance(moved, Mapping) else moved:
            return _open(_absolute(place) + address.removeprefix(name), llm_server)
        try:
            return _open(address, llm_server)
        except EncoderUnavailable as problem:
            if address.startswith("ollama:") or isinstance(problem, OnlyForStoredModels):
                raise
            cause = "That was a folder where it was trained." if name[0] == "/" else problem
            raise EncoderUnavailable(
                f"This model reads with the encoder {name}. {cause} Copy the encoder's files to "
                "this machine, and name their folder: shortlist.load(path, encoder=FOLDER)."
            ) from problem

    return find


def _absolute(place: Place) -> str:
    """A folder's absolute path, since a model may be opened from another working folder."""
    folder = Path(place).expanduser()
    return str(folder.resolve()) if folder.is_dir() else fspath(place)


def _open(place: Place, llm_server: str | None) -> Encoder:
    return load_encoder(
        _absolute(place),
        cache=home.cache() / "encoders",
        threads=joblib.cpu_count(),
        ollama=cache(partial(llm.ollamas_at, llm_server)),
    )
