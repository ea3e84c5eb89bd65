"""Log lines that hold no users' texts."""

import logging
import traceback
from typing import Any


class PrivateFormatter(logging.Formatter):
    """Gives an exception's type and stack, but not its message, which may quote a text."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def formatException(self, ei: Any) -> str:  # noqa: N802
        parts = []
        error = ei[1]
        while error is not None:
            stack = "".join(traceback.format_tb(error.__traceback__))
            parts.append(f"{stack}{type(error).__module__}.{type(error).__qualname__}")
            error = error.__cause__
        return "\n  which caused:\n".join(reversed(parts))
