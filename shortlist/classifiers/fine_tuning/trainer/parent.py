"""What a child owes to the process that started it."""

import os
import sys
import threading
from collections.abc import Callable
from typing import NoReturn


def serve_parent(work: Callable[[], None]) -> NoReturn:
    """Do the work for as long as the parent lives. If it fails, the last line printed says why."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        work()
    except Exception as error:
        print(" ".join(str(error).split())[:300] or type(error).__name__, flush=True)
        os._exit(1)
    os._exit(0)  # Python's own shutdown can crash while rattler's threads still run.


def _end_with_parent() -> None:
    """The parent writes nothing, and the system closes its pipe however it ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
