"""Which texts are most worth an answer."""

import numpy as np

from shortlist.classifiers.labelling.learning import SHARPNESS, likeness
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood
from shortlist.classifiers.promise.ladder import early_checks_due

MOST_ASKED = 500
CANDIDATES = 1500
# Until there are so many answers, typical texts teach more than close calls.
EXPLORING_ANSWERS, EXPLORING_ANSWERS_A_LABEL = 100, 2
# How fast one answer stops speaking for other texts as their cosine falls.
REACH = 8
FIRST_ANSWERS = 20


def check_rows(count: int) -> np.ndarray:
    """Give the texts of a sample that chance alone sets aside for checks, in their order."""
    return np.random.default_rng(count).permutation(count)[: early_checks_due(count // 3)]


def choose(
    sample: Neighbourhood, probabilities: np.ndarray, answered: np.ndarray, copies: np.ndarray
) -> list[int]:
    """Give unanswered texts, the most useful first, without those that are kept for checks."""
    rows = np.setdiff1d(np.arange(len(sample)), np.append(answered, check_rows(len(sample))))
    return _most_useful(sample, probabilities, rows, answered, copies) if len(rows) else []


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
        # Names may mean nothing, so close calls count fully only once answers have borne them out.
        trust = min(len(answered) / FIRST_ANSWERS, 1)
        doubts = (1 - best + trust * second) ** (1 + 2 * trust)
        doubts = (copies * doubts * (1 - known)).clip(min=1e-9)
        return rows[_typical(vectors, doubts, np.random.default_rng(len(answered)))].tolist()
    return rows[_close_calls(vectors, copies * (1 - best + second) ** 2)].tolist()


def _typical(vectors: np.ndarray, doubts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The texts that speak for the most doubt around them."""
    # A sample in proportion to doubt, where a text too heavy for that keeps its own weight.
    priorities = doubts / (1 - random.random(len(doubts)))
    order = np.argsort(-priorities, kind="stable")
    candidates = order[:CANDIDATES]
    weights = doubts[candidates].clip(min=priorities[order[CANDIDATES:]].max(initial=0))
    own = np.ones(len(candidates))
    return candidates[_speakers(vectors[candidates], weights, own)]


def _close_calls(vectors: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    """The close calls that have the most other close calls around them."""
    candidates = np.argsort(-doubts, kind="stable")[:CANDIDATES]
    doubts = doubts[candidates].clip(min=1e-9)
    return candidates[_speakers(vectors[candidates], doubts, doubts)]


def _speakers(vectors: np.ndarray, doubts: np.ndarray, own: np.ndarray) -> list[int]:
    """Pick, one by one, the text whose `own` merit times the unspoken doubt around it is most."""
    alike = likeness(vectors, vectors, REACH).clip(max=1)
    unspoken, chosen = np.ones(len(vectors), dtype=np.float32), list[int]()
    doubts = doubts.astype(np.float32)
    for _ in range(min(MOST_ASKED, len(vectors))):
        gains = own * unspoken * (alike @ (doubts * unspoken))
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        unspoken *= 1 - alike[chosen[-1]]
        unspoken = (unspoken / max(unspoken.max(), 1e-9)).clip(min=1e-6)
    return chosen
