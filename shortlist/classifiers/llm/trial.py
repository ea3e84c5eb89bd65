"""Trying the LLM beside the base classifier, to learn whether and where it helps.

The trial runs in rounds on unsure rows that were scored out of fold, and stops early for an LLM
that shows no gain. Each round is judged by the vote that the earlier rounds tuned, so no row
vouches for a choice that it helped to make. If the LLM is to be used, a last round on held-out
rows gives the evidence that certifies its route. The same answers always lead to the same rounds.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom, norm

from shortlist.classifiers.fitted import Fitted
from shortlist.classifiers.llm.questions import Answer, Ask
from shortlist.classifiers.policy import LLMUse, Policy, probability_of
from shortlist.classifiers.prediction import Prediction
from shortlist.classifiers.presets import PRESETS
from shortlist.classifiers.promise.evidence import Evidence
from shortlist.classifiers.promise.shortlists import calibrate_shortlists
from shortlist.classifiers.reports import TrialReport
from shortlist.classifiers.settings import Settings
from shortlist.classifiers.tags.predictions import chances_of_set
from shortlist.classifiers.tags.sets import is_tags, split_tags

ROUND_ROWS = 40
MAX_CHOOSING_ROWS = 200
MAX_CERTIFYING_ROWS = 200
MAX_TRIAL_CALLS = MAX_CHOOSING_ROWS + MAX_CERTIFYING_ROWS
FEWEST_CERTIFYING_ROWS = 20
SIGNIFICANCE = 0.05
VOTE_WEIGHTS = np.geomspace(1, 1000, 61)
FIRST_VOTE_WEIGHT = 6.0  # suits an LLM that picks the right one of four labels two times in three

# Gets the LLM's answers about some entries, given their base predictions.
Consult = Callable[[Evidence, list[Prediction]], Sequence[Answer]]


@dataclass(frozen=True, eq=False)
class Asked:
    """Entries that the LLM has answered."""

    evidence: Evidence
    truths: list[str | None]
    predictions: list[Prediction]
    answers: list[Answer]

    def __len__(self) -> int:
        return len(self.answers)

    def settled(self, policy: Policy) -> list[Prediction]:
        asks = policy.asks(self.evidence.scores)
        return [
            policy.settle(prediction, answer) if asked else prediction
            for prediction, answer, asked in zip(self.predictions, self.answers, asks, strict=True)
        ]

    def right(self, policy: Policy) -> np.ndarray:
        pairs = zip(self.settled(policy), self.truths, strict=True)
        return np.array([prediction.label == truth for prediction, truth in pairs], dtype=bool)


@dataclass(frozen=True, eq=False)
class Trial:
    policy: Policy  # with its routes chosen, and no threshold yet
    choosing: Asked | None = None
    certifying: Asked | None = None
    report: TrialReport | None = None


def try_llm(
    fitted: Fitted, settings: Settings, descriptions: Mapping[str, str], ask: Ask
) -> list[Answer]:
    """Put the trial's questions to `ask`, a round at a time. `make_policy` takes the answers."""
    answers: list[Answer] = []

    def consult(evidence: Evidence, predictions: list[Prediction]) -> Sequence[Answer]:
        # A new text finds no example from its own thread, so these must not either.
        hidden = [
            {fitted.pool.texts[row] for row in np.flatnonzero(fitted.pool_groups == group)}
            for group in evidence.groups
        ]
        shortlists = [prediction.shortlist for prediction in predictions]
        given = ask(fitted.asker.questions(evidence.texts, shortlists, descriptions, hidden))
        answers.extend(given)
        return given

    without_llm = Policy(fitted.preset, calibrate_shortlists(fitted, settings)[0])
    _run_trial(fitted, settings, without_llm, consult)
    return answers


def replay_trial(
    fitted: Fitted, settings: Settings, without_llm: Policy, answers: Sequence[Answer]
) -> Trial:
    left = list(answers)

    def consult(evidence: Evidence, _: list[Prediction]) -> Sequence[Answer]:
        given, left[:] = left[: len(evidence)], left[len(evidence) :]
        return given

    return _run_trial(fitted, settings, without_llm, consult)


def _run_trial(fitted: Fitted, settings: Settings, without_llm: Policy, consult: Consult) -> Trial:
    def put(evidence: Evidence, earlier: Sequence[Answer] = ()) -> Asked:
        """Ask about the entries that the `earlier` answers do not reach."""
        predictions = without_llm.decide(evidence.scores, fitted.labels)
        new = np.arange(len(earlier), len(evidence))
        answers = [*earlier, *consult(evidence[new], predictions[len(earlier) :])]
        if len(answers) != len(evidence):
            raise ValueError("The trial needs one answer to each question that try_llm asks.")
        return Asked(evidence, evidence.names(fitted.labels), predictions, answers)

    if settings.effective_llm_policy == "never":
        return Trial(without_llm)
    trial = Trial(replace(without_llm, llm=LLMUse()))
    if settings.effective_llm_policy == "auto":
        trial = _choose(_one_a_group(fitted.tuning, trial.policy), without_llm, put)
    held_out = _whole_groups(fitted.calibration, trial.policy)
    if not PRESETS[fitted.preset].promises or len(held_out) < FEWEST_CERTIFYING_ROWS:
        return trial
    certifying = put(held_out)
    if trial.choosing is None or trial.report is None:
        report = _report(certifying, certifying.right(trial.policy), trial.policy)
        report["overridden"] = True
    else:
        report = trial.report.copy()
        report["calls"], report["invalid_answers"], report["seconds_per_call"] = _costs(
            trial.choosing.answers + certifying.answers
        )
    return replace(trial, certifying=certifying, report=report)


def _choose(
    unsure: Evidence, without_llm: Policy, put: Callable[[Evidence, Sequence[Answer]], Asked]
) -> Trial:
    """Whether to use the LLM, and how."""
    if not len(unsure):
        return Trial(without_llm)
    alone = replace(without_llm, llm=LLMUse())
    policy = _weighing(without_llm, FIRST_VOTE_WEIGHT)
    answers: list[Answer] = []
    right: list[bool] = []
    hopeful = True
    while hopeful and len(answers) < len(unsure):
        asked = put(unsure[np.arange(len(unsure))[: len(answers) + ROUND_ROWS]], answers)
        answers = asked.answers
        right += asked.right(policy)[len(right) :].tolist()
        policy = _best_use(asked, without_llm)
        before = asked.right(without_llm)
        hopeful = max(asked.right(alone).sum(), asked.right(policy).sum()) > before.sum()
    fixed, broken = _changes(before, np.array(right))
    # A one-sided sign test on the rows that changed.
    if not hopeful or binom.cdf(broken, fixed + broken, 0.5) > SIGNIFICANCE:
        policy = without_llm
    return Trial(policy, choosing=asked, report=_report(asked, np.array(right), policy))


def _one_a_group(evidence: Evidence, policy: Policy) -> Evidence:
    """Independent entries about which `policy` asks the LLM, each weighing for its group's.

    Where there are enough, they come from the less sure half: a vote seldom changes the others.
    """
    unsure = np.flatnonzero(policy.asks(evidence.scores))
    order = np.argsort(evidence.scores.confidence[unsure], kind="stable")
    asked = evidence[np.sort(unsure[order[: max(len(unsure) // 2, MAX_CHOOSING_ROWS)]])]
    _, firsts, group_of = np.unique(asked.groups, return_index=True, return_inverse=True)
    weights = np.bincount(group_of, asked.weights)[group_of]
    return replace(asked, weights=weights)[np.sort(firsts)[:MAX_CHOOSING_ROWS]]


def _whole_groups(evidence: Evidence, policy: Policy) -> Evidence:
    """The entries about which `policy` asks the LLM, of as many groups as the calls allow.

    Large groups must all be among them, and keep their share of the rows.
    """
    asked = np.flatnonzero(policy.asks(evidence.scores))
    route = evidence[asked[np.argsort(~evidence.large[asked], kind="stable")]]
    taken = ~np.isin(route.groups, route.groups[MAX_CERTIFYING_ROWS:])
    sampled = route.weights[taken & ~route.large].sum()
    if not sampled or not taken[route.large].all():
        return route[np.arange(0)]
    scale = np.where(route.large, sampled / route.weights[~route.large].sum(), 1)
    return replace(route, weights=route.weights * scale)[np.flatnonzero(taken)]


def _weighing(without_llm: Policy, weight: float, ask_below: float = 1.0) -> Policy:
    """The LLM is asked only where its vote can overturn the base label."""
    return replace(without_llm, llm=LLMUse(min(ask_below, weight / (1 + weight)), weight))


def _best_use(asked: Asked, without_llm: Policy) -> Policy:
    """Weigh the LLM's vote against the base probabilities, and ask as seldom as will do."""
    weight = _vote_weight(asked)
    median = float(np.median([prediction.confidence for prediction in asked.predictions]))
    uses = _weighing(without_llm, weight, median), _weighing(without_llm, weight)
    return max(uses, key=lambda policy: asked.right(policy).sum())


def _vote_weight(asked: Asked) -> float:
    """The factor on the voted label's probability that makes the true labels likeliest."""
    votes = [
        vote
        for prediction, answer, truth in zip(
            asked.predictions, asked.answers, asked.truths, strict=True
        )
        if answer.label is not None
        for vote in _votes(prediction, answer.label, truth)
    ]
    voted = np.array([probability for probability, _ in votes])
    right = sum(is_right for _, is_right in votes)
    totals = np.log1p(np.outer(VOTE_WEIGHTS - 1, voted)).sum(axis=1)
    return float(VOTE_WEIGHTS[np.argmax(right * np.log(VOTE_WEIGHTS) - totals)])


def _votes(prediction: Prediction, vote: str, truth: str | None) -> list[tuple[float, bool]]:
    """The base probability of what is voted for, and whether it is right. Each tag is a vote."""
    if not is_tags(prediction.base_label):
        return [(probability_of(prediction, vote), vote == truth)]
    tags, wrong = prediction.shortlist, {*split_tags(vote)} ^ {*split_tags(truth or "")}
    chances = chances_of_set(prediction, vote, tags)
    return [(chance, tag not in wrong) for tag, chance in zip(tags, chances, strict=True)]


def _changes(before: np.ndarray, after: np.ndarray) -> tuple[int, int]:
    """How many rows were fixed, and how many broken."""
    return int((after & ~before).sum()), int((before & ~after).sum())


def _costs(answers: Sequence[Answer]) -> tuple[int, int, float]:
    """Calls, invalid answers and seconds a call."""
    invalid = sum(answer.label is None for answer in answers)
    return len(answers), invalid, float(np.mean([answer.seconds for answer in answers]))


def _report(asked: Asked, combined: np.ndarray, policy: Policy) -> TrialReport:
    """`combined` says which rows the base classifier and the LLM got right together."""
    base = asked.right(replace(policy, llm=None))
    fixed, broken = _changes(base, combined)
    # Agresti and Min's interval for a paired difference: half a row more in each of four cells.
    rows = len(asked) + 2
    margin = norm.ppf(0.95) * np.sqrt(fixed + broken + 1 - (fixed - broken) ** 2 / rows) / rows
    calls, invalid, seconds = _costs(asked.answers)
    return TrialReport(
        rows=len(asked),
        calls=calls,
        base_accuracy=float(base.mean()),
        llm_accuracy=float(asked.right(replace(policy, llm=LLMUse())).mean()),
        combined_accuracy=float(combined.mean()),
        fixed=fixed,
        broken=broken,
        gain=(fixed - broken) / len(asked),
        gain_interval=[float((fixed - broken) / rows + side * margin) for side in (-1, 1)],
        invalid_answers=invalid,
        seconds_per_call=seconds,
        decision="use" if policy.uses_llm else "do not use",
        overridden=False,
    )
