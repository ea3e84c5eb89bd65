"""The best guess for every text, and what to ask next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shortlist.classifiers.labelling.asking import MOST_ASKED, choose, spot_rows, spots_owed
from shortlist.classifiers.labelling.confidence import chances
from shortlist.classifiers.labelling.forecast import forecast
from shortlist.classifiers.labelling.learning import MOST_FITTED_ANSWERS, Answered, learn
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood
from shortlist.classifiers.labelling.rare_rows import rare_rows
from shortlist.classifiers.prediction import DECIMALS, Prediction

TOP_LABELS = 5
LEAST_SHORTLISTED = 0.02


@dataclass(frozen=True, eq=False)
class Guesses:
    labels: list[str]
    top: np.ndarray  # each text's likeliest labels, as positions in `labels`, best first
    probabilities: np.ndarray  # of those; the first is the chance that the guess is right
    held: np.ndarray  # whether each text is left to people, for the sake of a rare label
    ask: list[int]  # unanswered positions, the most useful first
    answers_left: int  # about how many finish the file, checks included
    audit_now: bool  # whether that is the cheapest way to finish, or learning has stopped paying

    def predictions(self) -> list[Prediction]:
        """One for each text. An answered text has its answer; if none fits, a confidence of 0."""
        names = np.array(self.labels, dtype=object)[self.top].tolist()
        return [
            Prediction(
                label=best[0],
                base_label=best[0],
                confidence=shares[0],
                probabilities=dict(zip(best, shares, strict=True)),
                shortlist=best[: max(sum(share >= LEAST_SHORTLISTED for share in shares), 1)],
                decided_by="base",
                review_reason="rare_label" if held else "unsure",
                priority=round(1 - shares[0], DECIMALS),
                novelty=0.0,
                llm_gain=None,
            )
            for best, shares, held in zip(
                names, self.probabilities.round(DECIMALS).tolist(), self.held, strict=True
            )
        ]


def guess(
    neighbourhood: Neighbourhood,
    labels: Mapping[str, str],
    answers: Mapping[int, str | None],
    *,
    copies: Sequence[int],
    total_rows: int,
    target: float,
) -> Guesses:
    """The same arguments always give the same guesses.

    `labels` maps each name to a description, which may be empty. `answers` maps a text's position
    to its label, or to None if none fits. `copies` says how many of the sample's rows hold each
    text, and `total_rows` is the size of the whole file.
    """
    count, names, weights = len(neighbourhood), list(labels), np.asarray(copies)
    _check(count, labels, answers, len(weights))
    positions = {name: position for position, name in enumerate([*names, None])}
    rows = np.random.default_rng(0).permutation(np.array(sorted(answers), dtype=np.intp))
    answered = Answered(rows, np.array([positions[answers[row]] for row in rows.tolist()], np.intp))
    is_spot = np.isin(rows, spot_rows(count))

    learnt = learn(neighbourhood, labels, answered[~is_spot])
    top, shares = _likeliest(learnt.shared[:, : len(names)])
    right = chances(learnt, top[:, 0], neighbourhood.links, rows[~is_spot], answered[is_spot])
    left = np.delete(np.arange(count), rows)
    outlook = forecast(
        right[left],
        weights[left],
        answers=len(rows),
        rows_left=max(total_rows - int(weights[rows].sum()), 0),
        target=target,
    )
    ask = choose(neighbourhood, learnt.shared, rows, weights)
    owed = spots_owed(count, rows) if outlook.audit_now else []
    ask = list(dict.fromkeys(owed + ask))[:MOST_ASKED]

    # The other labels share what the guess leaves, and none may pass it.
    shares *= ((1 - right) / (1 - shares[:, 0]).clip(min=shares[:, 1:].sum(axis=1) + 1e-9))[:, None]
    shares = np.minimum(shares, right[:, None])
    shares[:, 0] = right
    named = answered[answered.truths < len(names)]
    top[named.rows] = _likeliest(np.eye(len(names), dtype=np.float32)[named.truths])[0]
    shares[rows], shares[named.rows, 0] = 0, 1
    held = rare_rows(top, shares, weights, len(names), rows)
    # Answers that are given now also teach, which finds more of a rare label than the same later.
    is_cheaper_to_learn = len(rows) < min(held.sum(), MOST_FITTED_ANSWERS)
    audit_now = outlook.audit_now and not owed and not is_cheaper_to_learn
    answers_left = max(outlook.answers_left, int(held.sum()))
    return Guesses(names, top, shares, held, ask, answers_left, audit_now)


def _check(
    count: int, labels: Mapping[str, str], answers: Mapping[int, str | None], copies: int
) -> None:
    if not labels:
        raise ValueError("Guessing needs at least one label.")
    if copies != count:
        raise ValueError(f"There are {count:,} texts but {copies:,} numbers of copies.")
    for position, label in answers.items():
        if not 0 <= position < count:
            raise ValueError(f"There is no text {position:,} in a sample of {count:,}.")
        if label is not None and label not in labels:
            raise ValueError(f"The answer “{label}” is not one of the labels.")


def _likeliest(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first few labels, and their probabilities."""
    count = min(TOP_LABELS, probabilities.shape[1])
    top = np.argpartition(-probabilities, count - 1, axis=1)[:, :count]
    shares = np.take_along_axis(probabilities, top, axis=1).astype(np.float64)
    order = np.argsort(-shares, axis=1, kind="stable")
    return np.take_along_axis(top, order, axis=1), np.take_along_axis(shares, order, axis=1)
