"""Finding an encoder's files, in a folder or on the Hugging Face hub."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    list_repo_files,
    try_to_load_from_cache,
)

from shortlist.classifiers.encoders import COMMITS, ONNX_MEAN
from shortlist.classifiers.encoders.description import CONFIG, DESCRIPTIONS, read_json
from shortlist.classifiers.encoders.network import objection
from shortlist.classifiers.encoders.onnx_file import external_files
from shortlist.classifiers.encoders.safetensors import WEIGHTS
from shortlist.classifiers.reporting.errors import EncoderUnavailable

ONNX = "onnx/model.onnx"
TOKENIZER = "tokenizer.json"
# Marks a download as whole. Without it, a file that is not cached may still be on the hub.
COMPLETE = ".shortlist-complete"
HUB_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class EncoderFiles:
    name: str
    address: str
    folder: Path
    fixed: bool  # a commit, whose files never change

    @property
    def onnx_mean(self) -> bool:
        return self.address.endswith(ONNX_MEAN)

    @property
    def tokenizer(self) -> Path:
        return self.folder / TOKENIZER

    def weights(self) -> Path:
        """The safetensors file if we can run it, otherwise the ONNX file."""
        problem = "only the ONNX file was asked for" if self.onnx_mean else _objection(self.folder)
        if not problem and (self.folder / WEIGHTS).is_file():
            return self.folder / WEIGHTS
        for graph in (self.folder / ONNX, self.folder / "model.onnx"):
            if graph.is_file():
                return graph
        raise ValueError(f"{problem or f'it has no {WEIGHTS}'}, and it has no {ONNX}")


def find_files(address: str, cache: Path | None) -> EncoderFiles:
    """Find the files of the encoder at an address. The hub is asked only for those not cached."""
    place = address.removesuffix(ONNX_MEAN)
    if (folder := Path(place)).is_absolute() or folder.is_dir():
        if not (folder / TOKENIZER).is_file():
            raise EncoderUnavailable(
                f"The encoder folder {folder} must hold {TOKENIZER}, and either {WEIGHTS} with "
                f"{CONFIG}, or model.onnx or {ONNX}."
            )
        return EncoderFiles(place, address, folder, fixed=False)

    name, _, revision = place.partition("@")
    try:
        if place != address:
            return EncoderFiles(
                name, address, _onnx_alone(name, revision or "main", cache), fixed=True
            )
        folder = _snapshot(name, revision or COMMITS.get(name, "main"), cache)
        return EncoderFiles(name, f"{name}@{folder.name}", folder, fixed=True)
    except Exception as error:  # the hub's errors and its HTTP client's share no narrower base
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise EncoderUnavailable(
            f"The encoder {name} could not be downloaded from Hugging Face ({reason}). "
            "Check the name and the network, or name a folder that holds its files."
        ) from error


def _objection(folder: Path) -> str:
    config = folder / CONFIG
    return objection(read_json(config)) if config.is_file() else f"it has no {CONFIG}"


def _snapshot(repository: str, revision: str, cache: Path | None) -> Path:
    """The folder of the commit that `revision` meant when it was first asked for."""
    folder = _fetch(repository, TOKENIZER, revision, cache).parent
    if (folder / COMPLETE).exists():
        return folder
    commit = folder.name
    _reach(repository, TOKENIZER, commit)
    listed = set(list_repo_files(repository, revision=commit))
    for file in filter(DESCRIPTIONS.fullmatch, listed):
        _fetch(repository, file, commit, cache)
    if WEIGHTS in listed and not _objection(folder):
        _fetch(repository, WEIGHTS, commit, cache)
    elif ONNX in listed:
        for path in external_files(_fetch(repository, ONNX, commit, cache)):
            _fetch(repository, path.relative_to(folder).as_posix(), commit, cache)
    (folder / COMPLETE).touch()
    return folder


def _onnx_alone(repository: str, revision: str, cache: Path | None) -> Path:
    folder = _fetch(repository, ONNX, revision, cache).parents[1]
    _fetch(repository, TOKENIZER, folder.name, cache)
    return folder


def _fetch(repository: str, file: str, revision: str, cache: Path | None) -> Path:
    cached = try_to_load_from_cache(repository, file, revision=revision, cache_dir=cache)
    if isinstance(cached, str):
        return Path(cached)
    _reach(repository, file, revision)
    return Path(hf_hub_download(repository, file, revision=revision, cache_dir=cache))


def _reach(repository: str, file: str, revision: str) -> None:
    """Fail at once on an offline machine, where a download would retry for a long time."""
    url = hf_hub_url(repository, file, revision=revision)
    get_hf_file_metadata(url, timeout=HUB_TIMEOUT_SECONDS)
