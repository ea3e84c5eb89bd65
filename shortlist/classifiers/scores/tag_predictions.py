"""The tags of a prediction, and the LLM's vote on the doubtful ones."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from shortlist.classifiers.data.tags import is_tags, join_tags, split_tags
from shortlist.classifiers.scores.prediction import DECIMALS, Prediction, Proposal

LEAST_CHANCE = 10**-DECIMALS
MISSED_ERRORS = 0.2  # about this share of wrong sets cannot be mended by their doubtful tags


def tag_proposals(
    probabilities: np.ndarray,
    given: np.ndarray,
    chances: np.ndarray,
    doubtful: np.ndarray,
    tags: Sequence[str],
) -> Iterator[Proposal]:
    """A proposal for each text.

    `chances` has a number for each text, and the other arrays are shaped (texts, tags).
    """
    rows, columns = np.nonzero(given | doubtful)
    places = rows, columns[np.lexsort((-probabilities[rows, columns], rows))]
    listed = list(
        zip(
            [tags[column] for column in places[1].tolist()],
            probabilities[places].astype(np.float64).round(DECIMALS).tolist(),
            given[places].tolist(),
            doubtful[places].tolist(),
            strict=True,
        )
    )
    starts = np.searchsorted(rows, np.arange(len(chances) + 1)).tolist()
    for row, chance in enumerate(chances.round(DECIMALS).tolist()):
        own = listed[starts[row] : starts[row + 1]]
        yield Proposal(
            label=join_tags(tag for tag, _, is_given, _ in own if is_given),
            confidence=chance,
            probabilities={tag: probability for tag, probability, _, _ in own},
            shortlist=[tag for tag, _, _, is_doubtful in own if is_doubtful],
            doubt=1 - chance,
        )


def with_sure_tags(prediction: Prediction, vote: str) -> str | None:
    """The whole set that a vote on the doubtful tags stands for. None if it names any other."""
    sure = {*split_tags(prediction.base_label)} - {*prediction.shortlist}
    if not is_tags(vote) or {*split_tags(vote)} - sure - {*prediction.shortlist}:
        return None
    return join_tags([*sure, *split_tags(vote)])


def chances_of_set(prediction: Prediction, label: str, tags: Sequence[str]) -> list[float]:
    """For each of `tags`, the base probability that it is in or out as `label` has it."""
    known, within = prediction.probabilities, set(split_tags(label))
    return [max(known[tag] if tag in within else 1 - known[tag], LEAST_CHANCE) for tag in tags]


def count_tag_vote(prediction: Prediction, vote: str, weight: float | None) -> tuple[str, float]:
    """The set and its confidence after the LLM's vote, which counts for each doubtful tag apart."""
    doubtful, base = prediction.shortlist, prediction.base_label
    tags = set(split_tags(base))
    disputed = tags ^ set(split_tags(vote))
    of_base = of_tags = 1.0
    for tag, voted in zip(doubtful, chances_of_set(prediction, vote, doubtful), strict=True):
        chance = voted if weight is None else weight * voted / (1 + (weight - 1) * voted)
        overturns = tag in disputed and (weight is None or chance >= 0.5)
        kept = 1 - chance if tag in disputed else chance
        of_base, of_tags = of_base * kept, of_tags * (chance if overturns else kept)
        if overturns:
            tags ^= {tag}

    # Tags are not independent. So these factors make the chances before the vote agree with the
    # confidence, for the base set and for the other sets that the shortlist allows.
    confidence = prediction.confidence
    before = math.prod(chances_of_set(prediction, base, doubtful))
    covered = 1 - MISSED_ERRORS * (1 - confidence)
    for_base = max(confidence, LEAST_CHANCE) / max(before, LEAST_CHANCE)
    for_others = (covered - confidence) / max(1 - before, LEAST_CHANCE)
    label, total = join_tags(tags), for_base * of_base + for_others * (1 - of_base)
    share = of_tags * (for_base if label == base else for_others) / max(total, LEAST_CHANCE)
    return label, round(covered * share, DECIMALS)
