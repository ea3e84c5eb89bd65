"""An Ollama server on a loopback port of its own, and getting an LLM onto a server."""

import os
import subprocess
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import hf_hub_download, list_repo_files
from rich.progress import DownloadColumn, Progress

from shortlist import programs, scratch
from shortlist.classifiers.llm import OllamaServer, ollama_tag
from shortlist.home import cache
from shortlist.local import StartError, console
from shortlist.local.processes import Service, answers

HUB_PREFIX = "hf:"
MODEL_FILES = ("*.safetensors", "*.json", "*.jinja", "tokenizer.model", "merges.txt")


def ollama(data_folder: Path, port: int) -> Service:
    """The server for `http://127.0.0.1:PORT`. Its LLMs are kept in the cache."""
    url = f"http://127.0.0.1:{port}"
    return Service(
        "ollama",
        [_program(), "serve"],
        data_folder,
        is_ready=lambda: answers(f"{url}/api/version"),
        environment={
            "HOME": str(data_folder),  # Where it writes a key pair.
            "OLLAMA_HOST": url,
            "OLLAMA_MODELS": str(cache() / "llms"),
            "OLLAMA_NO_CLOUD": "1",
            # Another data folder's server may be in the middle of a download.
            "OLLAMA_NOPRUNE": "1",
        },
    )


def provide_llm(server: OllamaServer, name: str) -> None:
    """Pull an Ollama tag, or import `hf:ORG/REPO`, unless the server has it already."""
    if ollama_tag(name) in server.digests():
        return
    if name.startswith(HUB_PREFIX):
        _import_from_hub(server, name)
        return
    with Progress(*Progress.get_default_columns(), DownloadColumn(), console=console) as progress:
        console.print(f"Pulling {name}")
        bar = progress.add_task("", total=None)
        for _status, done, total in server.pull(name):
            if total:
                progress.update(bar, completed=done, total=total)


def _import_from_hub(server: OllamaServer, name: str) -> None:
    repository = name.removeprefix(HUB_PREFIX)
    console.print(f"Downloading {repository} from Hugging Face")
    cache().mkdir(parents=True, exist_ok=True)
    # Real files in one folder: Ollama refuses the links of Hugging Face's own cache.
    with scratch.folder(cache()) as folder:
        _download(repository, str(folder))
        Path(folder, "Modelfile").write_text("FROM .\n")
        console.print(f"Importing {repository} into Ollama")
        result = subprocess.run(
            [_program(), "create", ollama_tag(name)],
            cwd=folder,
            env={**os.environ, "OLLAMA_HOST": server.url, "HOME": str(folder)},
            capture_output=True,
            text=True,
            check=False,
        )
    if result.returncode:
        reason = result.stderr.rpartition("Error: ")[2].strip()
        raise StartError(f"Ollama could not import {repository}: {reason}")


def _download(repository: str, folder: str) -> None:
    try:
        files = [
            file
            for file in list_repo_files(repository)
            if "/" not in file and any(fnmatch(file, pattern) for pattern in MODEL_FILES)
        ]
        if not any(file.endswith(".safetensors") for file in files):
            raise StartError(f"{repository} has no safetensors weights, which Ollama imports from.")
        for file in files:
            hf_hub_download(repository, file, local_dir=folder)
    except StartError:
        raise
    except Exception as error:  # The hub raises its own, its HTTP client's and the system's.
        raise StartError(
            f"Could not download {repository} from Hugging Face: {error}\n"
            "Check the name, and set HF_TOKEN if the model is gated."
        ) from error


def _program() -> Path:
    build = "cuda*" if programs.has_cuda() else "cpu*"
    return programs.install("ollama", build=build) / "ollama"
