"""Which of conda-forge's builds the private Ollama is, and keeping it up to date."""

import shutil
import time
from pathlib import Path

from rattler import Version

from shortlist import programs, scratch
from shortlist.home import cache
from shortlist.local import StartError, console

OLDEST = "0.16.2"  # The first that obeys OLLAMA_NO_CLOUD.
UPGRADE_SECONDS = 30 * 24 * 3600
LOOKING_SECONDS = 20  # A firewall that drops packets must not hold up the start.
LIBRARIES = "lib/ollama"


def program() -> Path:
    """The CUDA build if the driver can run a recent one, and else the CPU build."""
    cuda = programs.cuda_version()
    # Its name makes another floor or another driver look again at once.
    looked = cache() / "programs" / f"ollama-{OLDEST}-cuda-{cuda or 'none'}.looked"
    is_due = not looked.exists() or time.time() > looked.stat().st_mtime + UPGRADE_SECONDS
    if is_due or not _best(cuda):
        try:
            _upgrade(cuda)
            looked.touch()
        except (programs.InstallError, StartError):
            if not _best(cuda):
                raise
            console.print("Ollama could not be upgraded, so the installed one is used.")
    best = _best(cuda)
    assert best
    if _is_cuda(best):
        _add_cpu_libraries(best)
    elif cuda:
        console.print(
            f"Ollama will run on the processor alone: it has no CUDA build of {OLDEST} or later "
            f"for this NVIDIA driver, which supports CUDA {cuda}. To use the GPU, update the "
            "driver, or install Ollama yourself and set OLLAMA_HOST."
        )
    return best.prefix / "bin/ollama"


def _is_cuda(copy: programs.Copy) -> bool:
    return copy.build.startswith("cuda")


def _best(cuda: str) -> programs.Copy | None:
    usable = [
        copy
        for copy in programs.copies("ollama")
        if copy.version >= Version(OLDEST) and (cuda or not _is_cuda(copy))
    ]
    return max(usable, key=lambda copy: (_is_cuda(copy), copy.version), default=None)


def _upgrade(cuda: str) -> None:
    seconds = LOOKING_SECONDS if _best(cuda) else None
    for build in ("cuda", "cpu") if cuda else ("cpu",):
        if version := programs.newest("ollama", f">={OLDEST}", f"{build}*", seconds):
            _prefix_of(version, build)
            return
    raise StartError(
        f"conda-forge has no Ollama {OLDEST} or later for this machine. "
        "Install one yourself and set OLLAMA_HOST."
    )


def _prefix_of(version: Version, build: str) -> Path:
    for copy in programs.copies("ollama"):
        if copy.version == version and copy.build.startswith(build):
            return copy.prefix
    return programs.install("ollama", f"=={version}", f"{build}*").parent


def _add_cpu_libraries(copy: programs.Copy) -> None:
    """The CUDA build lacks the tuned ones, so what does not fit the card would crawl."""
    try:
        source = _prefix_of(copy.version, "cpu") / LIBRARIES
    except programs.InstallError as error:
        console.print(f"{error}\nWhatever does not fit the GPU will be very slow.")
        return
    folder = copy.prefix / LIBRARIES
    for library in source.iterdir():
        if library.is_file() and not (folder / library.name).exists():
            with scratch.folder(copy.prefix) as draft:
                Path(shutil.copy(library, draft)).replace(folder / library.name)
