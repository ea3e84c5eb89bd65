"""Scoring a text as if the model had never been taught it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.data.texts import text_key
from shortlist.classifiers.scores.scores import Scores


@dataclass(frozen=True, eq=False)
class Unseen:
    """The scores that the LLM-labelled texts got out of fold, which they are served with.

    The model knows those texts by heart, and would else accept the LLM's mistakes as sure.
    """

    keys: np.ndarray  # of the texts as they are read, sorted
    scores: Scores

    @classmethod
    def of(cls, texts: Sequence[str], scores: Scores) -> "Unseen":
        keys, firsts = np.unique(np.array([*map(text_key, texts)], np.int64), return_index=True)
        return cls(keys, scores[firsts])

    def amend(self, read: Sequence[str], scores: Scores) -> None:
        wanted = np.array([*map(text_key, read)], dtype=np.int64)
        at = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        found = np.flatnonzero(self.keys[at] == wanted)
        scores[found] = self.scores[at[found]]
