"""Which texts are most worth an answer."""

import numpy as np

from shortlist.classifiers.labelling.learning import SHARPNESS, likeness
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood

MOST_ASKED = 500
CANDIDATES = 1500
# Until there are so many answers, typical texts teach more than close calls.
EXPLORING_ANSWERS, EXPLORING_ANSWERS_A_LABEL = 100, 2
# How fast one answer stops speaking for other texts as their cosine falls.
WIDE_SHARPNESS, NARROW_SHARPNESS = 6, 20
MOST_SPOTS, TEXTS_A_SPOT = 100, 20
SPOTS_BEFORE_AUDIT = 50
SPOT_SPACING = 0.5  # the nth is due so many times n squared answers after exploring


def spot_rows(count: int) -> np.ndarray:
    """The texts of a sample that chance alone sets aside to test the guesses. They never teach."""
    return np.random.default_rng(count).permutation(count)[: min(MOST_SPOTS, count // TEXTS_A_SPOT)]


def spots_owed(count: int, answered: np.ndarray) -> list[int]:
    """The spot checks still to be answered before the guesses' confidence may start an audit."""
    first = spot_rows(count)[:SPOTS_BEFORE_AUDIT]
    return first[~np.isin(first, answered)].tolist()


def choose(
    sample: Neighbourhood, probabilities: np.ndarray, answered: np.ndarray, copies: np.ndarray
) -> list[int]:
    """Unanswered texts, the most useful first, with a spot check wherever one falls due."""
    spots = spot_rows(len(sample))
    waiting = spots[~np.isin(spots, answered)].tolist()
    rows = np.setdiff1d(np.arange(len(sample)), np.concatenate([answered, spots]))
    chosen = _most_useful(sample, probabilities, rows, answered, copies) if len(rows) else []
    for turn, row in enumerate(waiting):
        number = len(spots) - len(waiting) + turn + 1
        due = EXPLORING_ANSWERS + int(SPOT_SPACING * number**2) - len(answered)
        chosen.insert(max(due, 4 * turn), row)  # Overdue ones do not crowd out the rest.
    return chosen[:MOST_ASKED]


def _most_useful(
    sample: Neighbourhood,
    probabilities: np.ndarray,
    rows: np.ndarray,
    answered: np.ndarray,
    copies: np.ndarray,
) -> list[int]:
    """The most useful of `rows`, in order. Each pick takes account of those before it."""
    second, best = np.partition(probabilities[rows], -2, axis=1)[:, -2:].T
    vectors, copies = sample.vectors[rows], copies[rows]
    if len(answered) < max(EXPLORING_ANSWERS, EXPLORING_ANSWERS_A_LABEL * probabilities.shape[1]):
        known = likeness(vectors, sample.vectors[answered], SHARPNESS).max(axis=1, initial=0)
        doubts = (copies * (1 - best) * (1 - known)).clip(min=1e-9)
        return rows[_typical(vectors, doubts, np.random.default_rng(len(answered)))].tolist()
    return rows[_close_calls(vectors, copies * (1 - best + second).clip(min=1e-9))].tolist()


def _typical(vectors: np.ndarray, doubts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The texts that speak for the most doubt around them."""
    # A sample in proportion to doubt, where a text too heavy for that keeps its own weight.
    priorities = doubts / (1 - random.random(len(doubts)))
    order = np.argsort(-priorities, kind="stable")
    candidates = order[:CANDIDATES]
    weights = doubts[candidates].clip(min=priorities[order[CANDIDATES:]].max(initial=0))
    weights = weights.astype(np.float32)
    alike = likeness(vectors[candidates], vectors[candidates], WIDE_SHARPNESS).clip(max=1)
    unspoken, chosen = np.ones(len(candidates), dtype=np.float32), list[int]()
    for _ in range(min(MOST_ASKED, len(candidates))):
        gains = unspoken * (alike @ (weights * unspoken))
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        unspoken *= 1 - alike[chosen[-1]]
    return candidates[chosen]


def _close_calls(vectors: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    candidates = np.argsort(-doubts, kind="stable")[:CANDIDATES]
    alike = likeness(vectors[candidates], vectors[candidates], NARROW_SHARPNESS).clip(max=1)
    gains, chosen = doubts[candidates], list[int]()
    for _ in range(min(MOST_ASKED, len(candidates))):
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        gains *= 1 - alike[chosen[-1]]
    return candidates[chosen]
