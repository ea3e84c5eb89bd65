"""The best guess for every text, and what to ask next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.data.tags import is_tags, split_tags
from shortlist.classifiers.labelling.asking import MOST_ASKED, choose, spots_owed
from shortlist.classifiers.labelling.forecast import forecast
from shortlist.classifiers.labelling.label_guesses import guess_labels
from shortlist.classifiers.labelling.learning import MOST_FITTED_ANSWERS
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood
from shortlist.classifiers.labelling.tag_guesses import guess_tags
from shortlist.classifiers.labelling.votes import Vote
from shortlist.classifiers.scores.prediction import DECIMALS, Prediction, Proposal


@dataclass(frozen=True, eq=False)
class Guesses:
    proposals: list[Proposal]  # one for each text
    held: np.ndarray  # whether each text is left to people, for the sake of a rare label
    ask: list[int]  # unanswered positions, the most useful first
    answers_left: int  # about how many finish the file, checks included
    audit_now: bool  # whether that is the cheapest way to finish, or learning has stopped paying
    voted: frozenset[int]  # the unanswered texts whose guess counts the LLM's vote

    def predictions(self) -> list[Prediction]:
        """A prediction for each text.

        An answered text has its answer, with a confidence of 0 if no label fits.
        """
        return [
            Prediction(
                label=each.label,
                base_label=next(iter(each.probabilities)) if row in self.voted else each.label,
                confidence=each.confidence,
                probabilities=each.probabilities,
                shortlist=each.shortlist,
                decided_by="llm" if row in self.voted else "base",
                review_reason="rare_label" if held else "unsure",
                priority=round(each.doubt, DECIMALS),
                novelty=0.0,
                llm_gain=None,
            )
            for row, (each, held) in enumerate(zip(self.proposals, self.held, strict=True))
        ]


def guess(
    neighbourhood: Neighbourhood,
    labels: Mapping[str, str],
    answers: Mapping[int, str | None],
    *,
    copies: Sequence[int],
    total_rows: int,
    target: float,
    several: bool = False,
    votes: Mapping[int, Vote] | None = None,
) -> Guesses:
    """Guess every text's label, and choose what to ask next. Equal arguments give equal guesses.

    `labels` maps each name to a description, which may be empty. `answers` maps a text's position
    to its label, or to None if none fits. `copies` says how many of the sample's rows hold each
    text, and `total_rows` is the size of the whole file. With `several`, the labels are tags, and
    answers and guesses are sets from `join_tags`. `votes` are those of an LLM that has passed its
    trial, by position. They are not used for tags.
    """
    count, weights = len(neighbourhood), np.asarray(copies)
    _check(count, labels, answers, len(weights), several)
    rows = np.random.default_rng(0).permutation(np.array(sorted(answers), dtype=np.intp))
    said = [answers[row] for row in rows.tolist()]
    proposals, right, rivals, held, voted = (
        guess_tags(neighbourhood, labels, rows, said, weights)
        if several
        else guess_labels(neighbourhood, labels, rows, said, weights, votes or {})
    )
    left = np.delete(np.arange(count), rows)
    outlook = forecast(
        right[left],
        weights[left],
        answers=len(rows),
        rows_left=max(total_rows - int(weights[rows].sum()), 0),
        target=target,
        votes=len(voted),
    )
    ask = choose(neighbourhood, rivals, rows, weights)
    owed = spots_owed(count, rows) if outlook.audit_now else []
    ask = list(dict.fromkeys(owed + ask))[:MOST_ASKED]
    # Answers that are given now also teach, which finds more of a rare label than the same later.
    is_cheaper_to_learn = len(rows) < min(held.sum(), MOST_FITTED_ANSWERS)
    audit_now = outlook.audit_now and not owed and not is_cheaper_to_learn
    answers_left = max(outlook.answers_left, int(held.sum()))
    return Guesses(proposals, held, ask, answers_left, audit_now, voted)


def _check(
    count: int,
    labels: Mapping[str, str],
    answers: Mapping[int, str | None],
    copies: int,
    several: bool,
) -> None:
    if not labels:
        raise ValueError("Guessing needs at least one label.")
    if copies != count:
        raise ValueError(f"There are {count:,} texts but {copies:,} numbers of copies.")
    for position, label in answers.items():
        if not 0 <= position < count:
            raise ValueError(f"There is no text {position:,} in a sample of {count:,}.")
        if label is None:
            continue
        if is_tags(label) != several:
            raise ValueError("Answers must be sets from `join_tags` with `several`, and only then.")
        for name in split_tags(label) if several else [label]:
            if name not in labels:
                raise ValueError(f"The answer “{name}” is not one of the labels.")
