"""Choosing and downloading an LLM's files from Hugging Face."""

import re
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import hf_hub_download, list_repo_files

from shortlist.classifiers.llm.names import GGUF, hub_parts
from shortlist.local import StartError, console

BESIDE_SAFETENSORS = ("*.json", "*.jinja", "tokenizer.model", "merges.txt")
# Best first. Ollama's own library uses Q4_K_M, and fewer than four bits cost accuracy.
QUANTISATIONS = (
    *("Q4_K_M", "Q4_K_S", "Q4_K_XL", "Q5_K_M", "Q5_K_S", "Q4_0", "IQ4_XS", "IQ4_NL", "MXFP4"),
    *("Q6_K", "Q8_0", "F16", "BF16", "FP16"),
)
PART = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
FILES_SHOWN = 12


def download(name: str, folder: Path) -> dict[str, Path]:
    """One GGUF file, or safetensors with what belongs to them."""
    repository, choice = hub_parts(name)
    try:
        files = choose_files(repository, choice, list_repo_files(repository))
        what = f"{files[0]} of {repository}" if len(files) == 1 else repository
        console.print(f"Downloading {what} from Hugging Face")
        return {file: Path(hf_hub_download(repository, file, local_dir=folder)) for file in files}
    except StartError:
        raise
    except Exception as error:  # The hub raises its own, its HTTP client's and the system's.
        raise StartError(
            f"Could not download {repository} from Hugging Face: {error}\n"
            "Check the name, and set HF_TOKEN if the model is gated."
        ) from error


def choose_files(repository: str, choice: str, files: list[str]) -> list[str]:
    top = [file for file in files if "/" not in file]
    weights = [file for file in top if file.endswith(".safetensors")]
    if weights and not choice:
        # Some repositories hold the same weights twice, in two layouts.
        weights = [file for file in weights if file.startswith("model")] or weights
        return weights + [f for f in top if any(fnmatch(f, each) for each in BESIDE_SAFETENSORS)]
    # An mmproj file is the part of a model that reads images.
    every = [file for file in files if file.endswith(GGUF) and "mmproj" not in file.lower()]
    if not every:
        lacking = "no GGUF file" if choice else "neither safetensors weights nor a GGUF file"
        raise StartError(f"{repository} has {lacking}.")
    return [_choose_gguf(repository, choice, every)]


def _choose_gguf(repository: str, choice: str, every: list[str]) -> str:
    whole = [file for file in every if not PART.search(file)]
    if choice in whole or (len(whole) == 1 and not choice):
        return choice or whole[0]
    for quantisation in [choice] if choice else QUANTISATIONS:
        ending = re.compile(rf"(^|[-._/]){re.escape(quantisation)}\.gguf$", re.IGNORECASE)
        if found := list(filter(ending.search, whole)):
            return min(found, key=lambda file: (len(file), file))
    if not whole or any(choice and choice.lower() in f.lower() for f in set(every) - set(whole)):
        raise in_parts(f"{repository} {choice}".strip())
    problem = f"no {choice}" if choice else "none of the usual quantisations"
    raise StartError(
        f"{repository} has {problem}. Name one of its files, as in hf:{repository}/FILE: "
        + ", ".join(whole[:FILES_SHOWN])
    )


def in_parts(name: str) -> StartError:
    return StartError(
        f"{name} is split into several files. Join them with `llama-gguf-split --merge` and give "
        "--llm the result, or choose a smaller quantisation."
    )
