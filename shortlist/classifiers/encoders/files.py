"""Finding an ONNX encoder's two files in a folder or on the Hugging Face hub."""

from pathlib import Path

from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)

from shortlist.classifiers.errors import EncoderUnavailable

MODEL = "onnx/model.onnx"
TOKENIZER = "tokenizer.json"
HUB_TIMEOUT_SECONDS = 20


def find_files(name: str, cache: Path | None) -> tuple[Path, Path]:
    """The model and its tokenizer. The hub is contacted only for a file that is not cached."""
    folder = Path(name)
    if folder.is_absolute() or folder.is_dir():
        return _in_folder(folder)
    try:
        return _from_hub(name, MODEL, cache), _from_hub(name, TOKENIZER, cache)
    except Exception as error:  # the hub's errors and its HTTP client's share no narrower base
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise EncoderUnavailable(
            f"The encoder {name} could not be downloaded from Hugging Face ({reason}). "
            f"Check the name and the network, or name a folder that holds {MODEL} and {TOKENIZER}."
        ) from error


def _in_folder(folder: Path) -> tuple[Path, Path]:
    for model in (folder / MODEL, folder / "model.onnx"):
        if model.is_file() and (folder / TOKENIZER).is_file():
            return model, folder / TOKENIZER
    raise EncoderUnavailable(
        f"The encoder folder {folder} must hold {TOKENIZER}, and model.onnx or {MODEL}."
    )


def _from_hub(repository: str, filename: str, cache: Path | None) -> Path:
    cached = try_to_load_from_cache(repository, filename, cache_dir=cache)
    if isinstance(cached, str):
        return Path(cached)
    # A download retries for a long time. One short request fails at once on an offline machine.
    get_hf_file_metadata(hf_hub_url(repository, filename), timeout=HUB_TIMEOUT_SECONDS)
    return Path(hf_hub_download(repository, filename, cache_dir=cache))
