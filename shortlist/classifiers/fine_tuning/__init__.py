"""Fine-tuning an encoder on labelled texts.

Only a child process imports PyTorch. `launching.py` has `fine_tune`, and is slow to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shortlist.classifiers.fine_tuning.recipe import estimate_seconds
from shortlist.classifiers.reporting.errors import CannotFineTune

if TYPE_CHECKING:
    from shortlist.classifiers.fine_tuning.launching import fine_tune

__all__ = ["CannotFineTune", "estimate_seconds", "fine_tune"]


def __getattr__(name: str) -> Any:
    if name != "fine_tune":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.launching").fine_tune
