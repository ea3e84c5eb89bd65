"""Which themes among a run's rows are subjects that its model was never taught.

Only a part of a new subject's rows are unfamiliar; most of the rest are merely unusual, and the
model is unsure of them or wrong. So unusual rows are grouped too, and a theme is judged as a whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from shortlist.classifiers.model.fitted import Fitted
from shortlist.classifiers.scores.novelty import UNFAMILIAR
from shortlist.classifiers.selectors.features import encoder_cosine
from shortlist.classifiers.selectors.pool import Pool
from shortlist.classifiers.themes.grouping import READ_CHARACTERS, Theme, themes_among

# A row is worth grouping if its novelty is above the first, or its confidence below the second.
UNUSUAL, UNSURE = 0.7, 0.5
# A subject can be lost among the unusual rows of a known label beside it. So what is left over is
# grouped again, from this novelty on.
VERY_UNUSUAL = 0.88
# The mean novelty of a new subject. Less will do for one that lies apart from the training rows,
# unless the model is sure of it: that is mostly a known label in new words.
NEW, NEW_IF_APART, SURE = 0.9, 0.8, 0.9
FEWEST_SIGNS = 3
COMPARED_TEXTS, NEAREST_ROWS = 100, 3


@dataclass(frozen=True)
class Candidate:
    text: str
    novelty: float
    confidence: float
    none_fits: bool = False  # a person said that no label does
    stands_for: float = 1  # how many rows of the run, if it is one of a sample

    def is_beyond(self, novelty: float) -> bool:
        return self.none_fits or self.novelty > novelty or self.confidence < UNSURE


def new_subjects(candidates: Sequence[Candidate], fitted: Fitted) -> list[Theme]:
    """The themes that are new to the model, the largest first.

    Their members are positions among the candidates.
    """
    texts = [candidate.text[:READ_CHARACTERS] for candidate in candidates]
    vectors = fitted.vectors(texts)
    subjects: list[Theme] = []
    for least in (0, VERY_UNUSUAL):
        taken = {member for subject in subjects for member in subject.members}
        left = [at for at, row in enumerate(candidates) if at not in taken and row.is_beyond(least)]
        among = None if vectors is None else vectors[left]
        for theme in themes_among([texts[at] for at in left], among):
            members = [left[member] for member in theme.members]
            apart = vectors is not None and _lies_apart(members, texts, vectors, fitted.pool)
            if theme.words and _is_new([candidates[at] for at in members], apart):
                subjects.append(Theme(members, theme.words))
    return sorted(subjects, key=lambda subject: -len(subject.members))


def _lies_apart(members: list[int], texts: list[str], vectors: np.ndarray, pool: Pool) -> bool:
    """Whether a theme's texts are more like one another than the nearest training rows are."""
    distinct = list({vectors[at].tobytes(): at for at in members}.values())
    if len(distinct) < FEWEST_SIGNS:
        return False
    rows = distinct[:: -(-len(distinct) // COMPARED_TEXTS)]
    own = pool.queries([texts[at] for at in rows], vectors[rows])
    to_one_another = (encoder_cosine(own, own).sum(axis=1) - 1) / (len(own) - 1)
    to_training = np.sort(encoder_cosine(own, pool.features).mean(axis=0))
    return bool(np.median(to_one_another) > to_training[-NEAREST_ROWS:].mean())


def _is_new(rows: list[Candidate], lies_apart: bool) -> bool:
    if sum(row.none_fits for row in rows) >= FEWEST_SIGNS:
        return True
    novelty = np.array([1 if row.none_fits else row.novelty for row in rows])
    mean = np.average(novelty, weights=[row.stands_for for row in rows])
    if lies_apart and fmean(row.confidence for row in rows) < SURE:
        return bool(mean >= NEW_IF_APART)
    return bool(mean >= NEW and (novelty > UNFAMILIAR).sum() >= FEWEST_SIGNS)
