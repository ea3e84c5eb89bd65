"""The prompts that a trial tries, and which of them it keeps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os.path import commonprefix

import numpy as np

from shortlist.classifiers.llm.prompts import build_prompt, estimate_tokens
from shortlist.classifiers.llm.questions import Prompting, Question
from shortlist.classifiers.results.comparing import Gains

MOST_EXAMPLES = 2
MOST_PROMPTINGS = MOST_EXAMPLES + 2
MOST_SHARED_TOKENS = 1500
SHARED_COST = 0.1  # of a token that the server has in its cache, against one that it must read
AFFORDABLE_LOSS = 0.1  # the share of the best prompt's gain that a cheaper one may lose

Questions = Callable[[Prompting], Sequence[Question]]


def worth_trying(questions: Questions, *, described: bool, tags: bool) -> list[Prompting]:
    """The promptings that a trial should try, the cheapest first.

    `questions` gives some of the trial's questions, as each prompting would ask them.
    """
    bare = Prompting(0, "none", by_name=True, wants_chances=not tags)
    fuller = bare
    if described:
        own, every = (replace(bare, describes=which) for which in ("candidates", "all"))
        shared = questions(every)
        fits = estimate_tokens(build_prompt(shared[0])) <= MOST_SHARED_TOKENS
        fuller = every if fits and _cost(shared) < _cost(questions(own)) else own
    with_examples = [replace(fuller, examples=count + 1) for count in range(MOST_EXAMPLES)]
    return list(dict.fromkeys([bare, fuller, *with_examples]))


def keep(gains: Mapping[Prompting, np.ndarray]) -> tuple[Prompting, list[Prompting]]:
    """The cheapest prompting that keeps the gain, and those that more rows might yet favour.

    `gains` has what each prompting gained on each of the same rows, the cheapest first.
    """
    best = max(gains.values(), key=np.mean)
    affordable = AFFORDABLE_LOSS * max(best.mean(), 0)
    promptings = list(gains)
    chosen = next(each for each in promptings if (best - gains[each]).mean() <= affordable)

    def may_win(other: Prompting) -> bool:
        if promptings.index(other) < promptings.index(chosen):
            loss = Gains(best - gains[other])
            return loss.mean - loss.error <= affordable
        gain = Gains(gains[other] - gains[chosen])
        return gain.mean + gain.error > affordable

    return chosen, [each for each in promptings if each == chosen or may_win(each)]


def in_words(prompting: Prompting) -> str:
    shown = [
        {"none": "", "candidates": "their descriptions", "all": "all descriptions"}[
            prompting.describes
        ],
        {0: "", 1: "one example of each"}.get(prompting.examples or 0, "two examples of each"),
    ]
    added = " and ".join(filter(None, shown))
    return f"The labels’ names, with {added}" if added else "The labels’ names alone"


def _cost(questions: Sequence[Question]) -> float:
    prompts = [build_prompt(question) for question in questions]
    shared = estimate_tokens(commonprefix(prompts))  # noqa: RUF071 (of text, not of paths)
    return float(np.mean([*map(estimate_tokens, prompts)])) - (1 - SHARED_COST) * shared
