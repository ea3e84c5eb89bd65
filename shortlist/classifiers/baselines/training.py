"""The training rows of one size and seed, and what several methods would each fit on them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shortlist.classifiers.bases.paper import PaperBase
from shortlist.classifiers.encoders import Encoder
from shortlist.classifiers.fitted import Fitted
from shortlist.classifiers.roles import Roles, assign_roles
from shortlist.classifiers.selectors import Pool
from shortlist.classifiers.settings import Settings


@dataclass(frozen=True, eq=False)
class Training:
    texts: list[str]
    labels: list[str]
    seed: int = 42
    descriptions: Mapping[str, str] = field(default_factory=dict)
    encoder: Encoder | None = None
    fitted: Fitted | None = None  # the arrays of `auto`, if they were fitted elsewhere
    check: Callable[[], None] = lambda: None  # called during slow work; may raise to cancel

    @cached_property
    def pool(self) -> Pool:
        """Shared by Meta-Sel and its baselines: every row, without English stop words."""
        return Pool.fit(self.texts, self.labels)

    @cached_property
    def roles(self) -> Roles:
        """CICLe's stratified split: four fifths to fit, and a fifth to calibrate."""
        return assign_roles(self.texts, self.labels, Settings(preset="cicle", seed=self.seed))

    @cached_property
    def cicle_pool(self) -> Pool:
        texts, truths = self.part(held_out=False)
        return Pool.fit(texts, [self.roles.labels[truth] for truth in truths], stop_words=None)

    @cached_property
    def base(self) -> PaperBase:
        return PaperBase.fit(*self.part(held_out=False), len(self.roles.labels))

    def part(self, held_out: bool) -> tuple[list[str], np.ndarray]:
        """Texts on one side of CICLe's split, and their labels' positions in `roles.labels`."""
        rows = np.flatnonzero(self.roles.held_out == held_out)
        return [self.roles.texts[row] for row in rows], self.roles.truths[rows]
