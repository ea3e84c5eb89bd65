"""Loading the libraries that a process keeps for its whole life."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def kept_for_life() -> Iterator[None]:
    """The garbage collector leaves alone what exists when this block ends. Use it while starting.

    Its searches through the libraries' objects would take a third of a command's time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def set_up_django() -> None:
    with kept_for_life():
        import django

        django.setup()
