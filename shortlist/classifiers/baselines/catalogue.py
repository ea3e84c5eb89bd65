"""Building a method by its name, and taking it through the test rows."""

import time
from collections.abc import Iterator, Sequence

from shortlist.classifiers.baselines.a2c import A2C
from shortlist.classifiers.baselines.auto import Auto
from shortlist.classifiers.baselines.chain_of_thought import FewShotCoT, ZeroShotCoT
from shortlist.classifiers.baselines.cicle import Base, Cicle
from shortlist.classifiers.baselines.diversity import Diversity
from shortlist.classifiers.baselines.influence import Influence
from shortlist.classifiers.baselines.interface import Choice, Method
from shortlist.classifiers.baselines.learner import Learner
from shortlist.classifiers.baselines.meta_sel import MetaSelMethod
from shortlist.classifiers.baselines.per_class import PerClassDense, PerClassRandom, PerClassSparse
from shortlist.classifiers.baselines.random_examples import ICL, Random
from shortlist.classifiers.baselines.rdes import RDES, Reinforce
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.baselines.ts_bandit import TSBandit
from shortlist.classifiers.baselines.uncertainty import Uncertainty
from shortlist.classifiers.llm import Answer, Ask, Question
from shortlist.classifiers.presets.variants import Variant

METHODS: dict[str, type[Method]] = {
    "base": Base,
    "auto": Auto,
    "meta-sel": MetaSelMethod,
    "cicle": Cicle,
    "random": Random,
    "icl": ICL,
    "few-shot-cot": FewShotCoT,
    "zero-shot-cot": ZeroShotCoT,
    "diversity": Diversity,
    "uncertainty": Uncertainty,
    "influence": Influence,
    "ts-bandit": TSBandit,
    "a2c": A2C,
    "rdes": RDES,
    "reinforce": Reinforce,
    "per-class-random": PerClassRandom,
    "per-class-sparse": PerClassSparse,
    "per-class-dense": PerClassDense,
}
TEXTS_AT_ONCE = 100


def build_method(training: Training, variant: Variant) -> Method:
    return METHODS[variant.method](training, variant)


def timed_choices(
    method: Method, texts: Sequence[str], labels: Sequence[str], ask: Ask | None, start: int = 0
) -> Iterator[tuple[list[Choice], float]]:
    """Batches of choices from `start` on, with the seconds that each took apart from the LLM.

    Only a learner under the online protocol is shown `labels`, each after its choice is made.
    """
    if isinstance(method, Learner) and method.variant.online:
        yield from _online(method, texts, labels, ask, start)
        return
    for at in range(start, len(texts), TEXTS_AT_ONCE):
        batch = texts[at : at + TEXTS_AT_ONCE]
        started = time.perf_counter()
        choices = method.choose(batch)
        seconds = time.perf_counter() - started
        yield method.settle(batch, choices, ask) if ask else choices, seconds


def _online(
    learner: Learner, texts: Sequence[str], labels: Sequence[str], ask: Ask | None, start: int
) -> Iterator[tuple[list[Choice], float]]:
    """The rows before `start` are gone through again: the learner's state comes from them."""
    seconds = 0.0

    def untimed(questions: Sequence[Question]) -> Sequence[Answer]:
        nonlocal seconds
        assert ask is not None
        started = time.perf_counter()
        answers = ask(questions)
        seconds -= time.perf_counter() - started
        return answers

    for position, (text, label) in enumerate(zip(texts, labels, strict=True)):
        seconds, started = 0.0, time.perf_counter()
        choice = learner.practise(text, label, learner.every_row, untimed if ask else None)
        if position >= start:
            yield [choice], seconds + time.perf_counter() - started
