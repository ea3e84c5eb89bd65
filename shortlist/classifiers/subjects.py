"""Which themes among a run's rows are subjects that its model was never taught.

Only a part of a new subject's rows are unfamiliar; most of the rest are merely unusual, and the
model is unsure of them or wrong. So unusual rows are grouped too, and a theme is judged as a whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shortlist.classifiers.bases.novelty import UNFAMILIAR
from shortlist.classifiers.encoders import Encoder

if TYPE_CHECKING:
    from shortlist.classifiers.themes import Theme

# A row is worth grouping if its novelty is above the first, or its confidence below the second.
UNUSUAL, UNSURE = 0.7, 0.5
# The mean novelty of a new subject. A known label's unusual rows have 0.85, halfway from UNUSUAL.
NEW = 0.9
FEWEST_SIGNS = 3


@dataclass(frozen=True)
class Candidate:
    text: str
    novelty: float
    none_fits: bool = False  # a person said that no label does
    stands_for: float = 1  # how many rows of the run, if it is one of a sample


def new_subjects(candidates: Sequence[Candidate], encoder: Encoder | None) -> "list[Theme]":
    """Their members are positions among the candidates."""
    from shortlist.classifiers.themes import find_themes  # scikit-learn is slow to load

    themes = find_themes([candidate.text for candidate in candidates], encoder)
    return [
        theme
        for theme in themes
        if theme.words and _is_new([candidates[member] for member in theme.members])
    ]


def _is_new(rows: list[Candidate]) -> bool:
    if sum(row.none_fits for row in rows) >= FEWEST_SIGNS:
        return True
    novelty = np.array([1 if row.none_fits else row.novelty for row in rows])
    mean = np.average(novelty, weights=[row.stands_for for row in rows])
    return bool(mean >= NEW and (novelty > UNFAMILIAR).sum() >= FEWEST_SIGNS)
