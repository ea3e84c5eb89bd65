"""Shortlist: a self-hosted platform for text classification.

from shortlist import ShortlistClassifier
ShortlistClassifier().fit(texts, labels).predict(["Where is my card?"])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shortlist.library.client import Client
    from shortlist.library.estimator import ShortlistClassifier, load
    from shortlist.library.papers import CicleSelector, ConformalShortlist, MetaSelSelector

__all__ = [
    "CicleSelector",
    "Client",
    "ConformalShortlist",
    "MetaSelSelector",
    "ShortlistClassifier",
    "load",
]

# Every process of the platform imports this package, so these load on first use.
_MODULES = {
    "CicleSelector": "papers",
    "Client": "client",
    "ConformalShortlist": "papers",
    "MetaSelSelector": "papers",
    "ShortlistClassifier": "estimator",
    "load": "estimator",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker would take any name for one of ours.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.library.{_MODULES[name]}"), name)
