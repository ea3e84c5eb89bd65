"""The guesses in a field of one label."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shortlist.classifiers.labelling.asking import spot_rows
from shortlist.classifiers.labelling.confidence import chances
from shortlist.classifiers.labelling.learning import Answered, learn
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood
from shortlist.classifiers.labelling.rare_rows import rare_rows
from shortlist.classifiers.prediction import DECIMALS, Proposal

TOP_LABELS = 5
LEAST_SHORTLISTED = 0.02
CAUTION = 4  # Guesses put far too little on a rare label that they have missed.


class Guessed(NamedTuple):
    """One entry a text."""

    proposals: list[Proposal]
    chances: np.ndarray  # of being right. They mean nothing for an answered text
    rivals: np.ndarray  # the probabilities of its likeliest answers, in a column for each label
    held: np.ndarray


def guess_labels(
    sample: Neighbourhood,
    labels: Mapping[str, str],
    rows: np.ndarray,
    said: Sequence[str | None],
    copies: np.ndarray,
) -> Guessed:
    """`said` are the answers at `rows`."""
    names = list(labels)
    positions = {name: position for position, name in enumerate([*names, None])}
    answered = Answered(rows, np.array([positions[label] for label in said], np.intp))
    is_spot = np.isin(rows, spot_rows(len(sample)))
    learnt = learn(sample, labels, answered[~is_spot])
    top, shares = likeliest(learnt.shared[:, : len(names)], TOP_LABELS)
    right = chances(learnt, top[:, 0], sample.links, rows[~is_spot], answered[is_spot])

    # The other labels share what the guess leaves, and none may pass it.
    shares *= ((1 - right) / (1 - shares[:, 0]).clip(min=shares[:, 1:].sum(axis=1) + 1e-9))[:, None]
    shares = np.minimum(shares, right[:, None])
    shares[:, 0] = right
    named = answered[answered.truths < len(names)]
    top[named.rows] = likeliest(np.eye(len(names), dtype=np.float32)[named.truths], TOP_LABELS)[0]
    shares[rows], shares[named.rows, 0] = 0, 1
    missed = CAUTION * shares * (np.arange(top.shape[1]) > 0)
    best = np.array(names, dtype=object)[top].tolist()
    proposals = list(map(_proposal, best, shares.round(DECIMALS).tolist()))
    return Guessed(proposals, right, learnt.shared, rare_rows(top, shares, missed, copies, rows))


def _proposal(best: list[str], shares: list[float]) -> Proposal:
    shortlist = best[: max(sum(share >= LEAST_SHORTLISTED for share in shares), 1)]
    known = dict(zip(best, shares, strict=True))
    return Proposal(best[0], shares[0], known, shortlist, 1 - shares[0])


def likeliest(probabilities: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first few labels, and their probabilities."""
    count = min(most, probabilities.shape[1])
    top = np.argpartition(-probabilities, count - 1, axis=1)[:, :count]
    shares = np.take_along_axis(probabilities, top, axis=1).astype(np.float64)
    order = np.argsort(-shares, axis=1, kind="stable")
    return np.take_along_axis(top, order, axis=1), np.take_along_axis(shares, order, axis=1)
