"""Reporting how far training has come. The callback may raise in order to cancel."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """One stretch of the whole, so that each step can count from 0 to 1."""

    callback: Callable[[str, float], None] | None = None
    stage: str = ""
    start: float = 0.0
    end: float = 1.0

    def __call__(self, done: float) -> None:
        if self.callback:
            self.callback(self.stage, self._overall(done))

    def step(self, start: float, end: float, stage: str = "") -> "Progress":
        """Begin a step that takes from `start` to `end` of this stretch."""
        step = Progress(
            self.callback, stage or self.stage, self._overall(start), self._overall(end)
        )
        step(0)
        return step

    def as_one_stage(self) -> "Progress":
        """This stretch, reported under its own name whatever its steps are called."""
        return Progress(lambda _, done: self(done))

    def standing_still(self) -> "Progress":
        """This stretch without movement, for steps of unknown number.

        They can still be cancelled.
        """
        return Progress(lambda *_: self(0))

    def _overall(self, done: float) -> float:
        return self.start * (1 - done) + self.end * done
