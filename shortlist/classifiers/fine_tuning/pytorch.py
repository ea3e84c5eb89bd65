"""Finding a Python that has PyTorch. Run as a program, this downloads one."""

import sys
from contextlib import suppress
from importlib.util import find_spec

from shortlist import programs
from shortlist.classifiers.fine_tuning.children import ChildFailed, run_child
from shortlist.classifiers.fine_tuning.trainer.parent import serve_parent
from shortlist.classifiers.reporting.errors import CannotFineTune
from shortlist.classifiers.reporting.progress import Progress

PACKAGE, VERSION = "pytorch", "2.*"


def python_with_torch(progress: Progress) -> list[str]:
    """The command that starts a Python which has PyTorch. It downloads one if need be."""
    if find_spec("torch"):
        return [sys.executable]
    if programs.has_cuda():
        with suppress(CannotFineTune):
            return _fetched("cuda*", progress)
    return _fetched("cpu*", progress)


def _fetched(build: str, progress: Progress) -> list[str]:
    if not programs.installed(PACKAGE, VERSION, build):
        waiting = progress.step(0, 0, "Downloading PyTorch")
        try:
            # In a process of its own, a download can be cancelled.
            run_child([sys.executable, "-P", "-m", __name__, build], lambda: waiting(0))
        except ChildFailed as error:
            raise CannotFineTune(
                f"Fine-tuning needs PyTorch, which could not be downloaded ({error}). Check the "
                "network and the free disk space, or install the Python package torch."
            ) from error
    # Our own packages are for another Python, and must stay out of its sight.
    return [str(programs.install(PACKAGE, VERSION, build) / "python"), "-E", "-s"]


def _download(build: str) -> None:
    try:
        programs.install(PACKAGE, VERSION, build)
    except programs.InstallError as error:
        raise OSError(str(error.__cause__)) from error


if __name__ == "__main__":
    serve_parent(lambda: _download(sys.argv[1]))
