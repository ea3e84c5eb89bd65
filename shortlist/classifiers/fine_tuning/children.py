"""Running a child process that ends with its caller. `trainer/parent.py` is the child's side."""

import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

REPORT_SECONDS = 0.5


class ChildFailed(Exception):
    """The message says why, to be put in brackets."""


def run_child(
    command: Sequence[str | Path],
    report: Callable[[], None],
    *,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> None:
    """`report` is called all the while, and may raise to end the child."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log
        ) as child:
            try:
                while child.returncode is None:
                    report()
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(REPORT_SECONDS)
            finally:
                child.kill()
                child.wait()
        if child.returncode == -signal.SIGKILL:
            raise ChildFailed("it was killed, most likely for lack of memory")
        if child.returncode < 0:
            raise ChildFailed(f"it ended on the signal: {signal.strsignal(-child.returncode)}")
        if child.returncode:
            log.seek(0)
            raise ChildFailed(log.read().strip().rpartition("\n")[2])
