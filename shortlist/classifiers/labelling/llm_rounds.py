"""Which texts the LLM is asked about next, and what it is shown of each."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shortlist.classifiers.data.texts import read_alike
from shortlist.classifiers.labelling.asking import check_rows
from shortlist.classifiers.labelling.guessing import Guesses
from shortlist.classifiers.labelling.label_guesses import as_answered, rank
from shortlist.classifiers.labelling.llm_trial import TRIAL_TEXTS, VoteTrial
from shortlist.classifiers.labelling.neighbourhood import Neighbourhood
from shortlist.classifiers.llm import Example, Question
from shortlist.classifiers.model.asking import EXAMPLE_CHARACTERS, TEXT_CHARACTERS
from shortlist.classifiers.presets.preset import AUTO

MOST_CALLS = 2000
ROUND_TEXTS, FEWEST_TEXTS = 250, 20  # Each round costs a refit.
# The calls keep pace with people, whose answers improve the shortlists, examples and weights.
CALLS_AN_ANSWER = 5
ASK_BELOW = 0.9
# A trial's round takes the least sure of at least and at most so many answered texts.
FEWEST_CANDIDATES, MOST_CANDIDATES = 2 * TRIAL_TEXTS, 4 * TRIAL_TEXTS
HIDDEN_SHARE = 0.2  # of the answers at a time


class Query(NamedTuple):
    """A question, by positions in the sample."""

    row: int
    offered: dict[str, float]  # as in a Vote
    examples: list[tuple[int, float]]  # answered texts and their similarity, the likest first


def next_round(
    sample: Neighbourhood,
    labels: Mapping[str, str],
    answers: Mapping[int, str | None],
    guesses: Guesses,
    *,
    copies: Sequence[int],
    trial: VoteTrial,
    asked: Collection[int],
) -> list[Query]:
    """The questions to put to the LLM now, if any.

    No text that was `asked` is asked again. Fields of tags are not supported.
    """
    doubts = {
        row: copies[row] * each.doubt
        for row, each in enumerate(guesses.proposals)
        if each.confidence < ASK_BELOW and row not in answers and row not in asked
    }
    offers = {}
    if trial.verdict == "use":
        room = min(ROUND_TEXTS, max(MOST_CALLS - len(asked), 0))
        if len(doubts) >= FEWEST_TEXTS and len(asked) + room <= CALLS_AN_ANSWER * len(answers):
            chosen = sorted(doubts, key=lambda row: -doubts[row])[:room]
            offers = {row: guesses.proposals[row].probabilities for row in chosen}
    elif doubts and trial.is_due(len(answers)):
        offers = _without_their_answers(sample, labels, answers, asked)
    teaching = defaultdict(list)
    for row in _teaching(sample, answers).tolist():
        teaching[answers[row]].append(row)
    return [
        Query(row, offered, _examples(sample, row, [teaching[label] for label in offered]))
        for row, offered in offers.items()
    ]


def question(
    text: str, offered: Collection[str], examples: Sequence[Example], labels: Mapping[str, str]
) -> Question:
    """The question about one text.

    Labels come in order of name, so the LLM cannot echo the guess.
    """
    text = text[:TEXT_CHARACTERS]
    return Question(
        text=text,
        candidates=tuple(sorted(offered)),
        examples=tuple(
            Example(each.text[:EXAMPLE_CHARACTERS], each.label, each.similarity)
            for each in examples
            # Two texts may differ only in what was cleaned or cut away.
            if not read_alike(each.text[:TEXT_CHARACTERS], text)
        ),
        style=AUTO.prompt_style,
        descriptions={name: labels[name] for name in offered if labels[name]},
        wants_chances=True,
    )


def _teaching(sample: Neighbourhood, answers: Mapping[int, str | None]) -> np.ndarray:
    return np.setdiff1d(np.array(list(answers), dtype=np.intp), check_rows(len(sample)))


def _without_their_answers(
    sample: Neighbourhood,
    labels: Mapping[str, str],
    answers: Mapping[int, str | None],
    asked: Collection[int],
) -> dict[int, dict[str, float]]:
    """The answered texts that would be most doubtful, as they would be guessed."""
    untried = np.setdiff1d(_teaching(sample, answers), list(asked))
    if len(untried) < FEWEST_CANDIDATES:
        return {}
    names, random = list(labels), np.random.default_rng(len(asked))
    candidates, rows = (
        random.permutation(untried)[:MOST_CANDIDATES],
        random.permutation(sorted(answers)),
    )
    answered = as_answered(names, rows, [answers[row] for row in rows.tolist()])
    checks = answered[np.isin(rows, check_rows(len(sample)))]
    guessed: dict[int, dict[str, float]] = {}
    for hidden in np.array_split(candidates, np.ceil(len(candidates) / (HIDDEN_SHARE * len(rows)))):
        ranked = rank(sample, labels, answered[~np.isin(rows, hidden)], checks)
        guessed |= {row: ranked.of(row, names) for row in hidden.tolist()}
    least_sure = sorted(guessed, key=lambda row: max(guessed[row].values()))
    return {row: guessed[row] for row in least_sure[:TRIAL_TEXTS]}


def _examples(
    sample: Neighbourhood, row: int, by_label: Sequence[list[int]]
) -> list[tuple[int, float]]:
    found = []
    for rows in by_label:
        others = [other for other in rows if other != row]
        cosines = sample.vectors[others] @ sample.vectors[row]
        likest = np.argsort(-cosines, kind="stable")[: AUTO.example_count]
        found += [(others[place], float(cosines[place])) for place in likest]
    return sorted(found, key=lambda example: -example[1])
