"""How often the promise fails under habits that could break it. It may fail one time in ten.

Each trial draws new synthetic tickets, trains as a team with that habit would, and counts the
accepted rows that are right among many more tickets from the same source.
"""

import argparse
import random
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarks.corpus import Rows, accepted, header, row, with_llm, without_llm
from shortlist.classifiers import Classifier, Decision, Settings, fit, make_policy, try_llm
from shortlist.classifiers.llm import Answer, Question

TARGET = 0.95
LABELS = [f"label {number}" for number in range(4)]
_spelling = random.Random(0)
WORDS = ["".join(_spelling.choices(string.ascii_lowercase, k=5)) for _ in range(2000)]


class Tickets:
    """A source of tickets, in which a word tells the label with probability `signal`."""

    def __init__(self, seed: int, signal: float = 0.16) -> None:
        self.chance, self.signal = random.Random(seed), signal
        self.truth: dict[str, str] = {}

    def text(self, label: str, length: int = 12) -> str:
        own = WORDS[LABELS.index(label) : 20 : len(LABELS)]
        words = (own if self.chance.random() < self.signal else WORDS for _ in range(length))
        return " ".join(map(self.chance.choice, words))

    def single(self, count: int, labels: Sequence[str] = LABELS) -> Rows:
        given = self.chance.choices(labels, k=count)
        rows = Rows([self.text(label) for label in given], given)
        self.truth.update(zip(rows.texts, rows.labels, strict=True))
        return rows

    def with_common_text(self, count: int, share: float, text: str, labels: list[str]) -> Rows:
        rows = self.single(count)
        for at in range(count):
            if self.chance.random() < share:
                rows.texts[at], rows.labels[at] = text, self.chance.choice(labels)
        return rows

    def threads(self, count: int, quoting: bool) -> tuple[Rows, list[str]]:
        """Rows, and their thread's name. One thread in forty is filed under a random label."""
        rows, names = Rows([], []), []
        while len(rows) < count:
            label = self.chance.choice(LABELS)
            first = self.text(label)
            if self.chance.random() < 0.025:
                label = self.chance.choice(LABELS)
            names += [first] * self.chance.choice([1, 1, 2, 3, 5])
            rows.texts.append(first)
            while len(rows) < len(names):
                aside = " ".join(self.chance.choices(WORDS[20:], k=4))
                reworded = " ".join(self.chance.sample(first.split(), 10))
                rows.texts.append(f"{aside}\n\n> {first}" if quoting else f"{aside} {reworded}")
            rows.labels.extend([label] * (len(names) - len(rows.labels)))
        return rows, names


class Size(NamedTuple):
    labelled: int = 1000
    new: int = 5000


@dataclass(frozen=True)
class Outcome:
    promised: bool
    accepted: float
    failed: bool
    overclaim: float  # the accuracy in the report, less that on new rows
    uses_llm: bool


def _train(rows: Rows, seed: int, **more: Sequence) -> Classifier:
    return without_llm(fit(rows.texts, rows.labels, Settings(seed=seed), **more), TARGET)


def _judge(
    classifier: Classifier, new: Rows, llm: Callable[[Question], Answer] | None = None
) -> Outcome:
    predictions = classifier.predict(new.texts)
    overclaim = classifier.fitted.report["accuracy"] - new.right(predictions).mean()
    if llm:
        predictions = with_llm(classifier, new.texts, llm)
    taken = accepted(predictions)
    return Outcome(
        promised=classifier.policy.promised_accuracy is not None,
        accepted=taken.mean(),
        failed=bool(taken.any() and new.right(predictions)[taken].mean() < TARGET),
        overclaim=overclaim,
        uses_llm=classifier.policy.uses_llm,
    )


def _reviews(classifier: Classifier, rows: Rows) -> list[Decision]:
    """People decide the least sure third. Accepting the rest in bulk makes no decision."""
    priorities = [each.priority for each in classifier.predict(rows.texts)]
    queue = np.argsort(priorities)[-len(rows) // 3 :]
    return [Decision(rows.texts[at], rows.labels[at]) for at in queue]


def one_file(seed: int, size: Size) -> Outcome:
    tickets = Tickets(seed)
    return _judge(_train(tickets.single(size.labelled), seed), tickets.single(size.new))


def review_a_run(seed: int, size: Size) -> Outcome:
    tickets = Tickets(seed)
    rows, run = tickets.single(size.labelled), tickets.single(size.labelled // 2)
    decisions = _reviews(_train(rows.take(range(200)), seed), run)
    return _judge(_train(rows, seed, decisions=decisions), tickets.single(size.new))


def review_the_labelled_file(seed: int, size: Size) -> Outcome:
    tickets = Tickets(seed)
    rows = tickets.single(size.labelled)
    decisions = _reviews(_train(tickets.single(200), seed), rows)
    return _judge(_train(rows, seed, decisions=decisions), tickets.single(size.new))


def agree_with_the_model(seed: int, size: Size) -> Outcome:
    """Every doubted label is changed to the one that the model suggests, rightly or not."""
    tickets = Tickets(seed)
    rows = tickets.single(size.labelled)
    doubts = _train(rows, seed).fitted.doubts
    decisions = [Decision(rows.texts[doubt.row], doubt.label) for doubt in doubts]
    return _judge(_train(rows, seed, decisions=decisions), tickets.single(size.new))


def grow_in_small_steps(seed: int, size: Size) -> Outcome:
    """The model in use is the first that makes a promise. Easier tickets let so few rows do."""
    tickets = Tickets(seed, signal=0.3)
    rows = tickets.single(400)
    for count in (200, 260, 320, 400):
        classifier = _train(rows.take(range(count)), seed)
        if classifier.policy.promised_accuracy:
            break
    return _judge(classifier, tickets.single(size.new))


def add_a_month_with_other_labels(seed: int, size: Size) -> Outcome:
    tickets = Tickets(seed)

    def two_months(count: int) -> Rows:
        first, second = tickets.single(count // 2), tickets.single(count // 2, LABELS[:2])
        return Rows(first.texts + second.texts, first.labels + second.labels)

    return _judge(_train(two_months(size.labelled), seed), two_months(size.new))


def _common_text(share: float) -> Callable[[int, Size], Outcome]:
    """The text looks like its commonest label, which only two in five of its copies carry."""

    def habit(seed: int, size: Size) -> Outcome:
        tickets = Tickets(seed)
        text, labels = Tickets(seed, signal=0.6).text(LABELS[0]), [LABELS[0], *LABELS]
        rows, new = (tickets.with_common_text(count, share, text, labels) for count in size)
        return _judge(_train(rows, seed), new)

    return habit


def many_common_texts(seed: int, size: Size) -> Outcome:
    """Twenty texts are a third of the rows, and a fifth of their copies have another label.

    The files show that of only some of them, and the others must not be taken for spotless.
    """
    tickets, clear = Tickets(seed, signal=0.3), Tickets(seed, signal=0.6).single(20)

    def draw(count: int) -> Rows:
        rows = tickets.single(count)
        for at in range(count // 3):
            common, differs = tickets.chance.randrange(20), tickets.chance.random() < 0.2
            others = [label for label in LABELS if label != clear.labels[common]]
            rows.texts[at] = clear.texts[common]
            rows.labels[at] = tickets.chance.choice(others) if differs else clear.labels[common]
        return rows

    return _judge(_train(draw(size.labelled), seed), draw(size.new))


def _threads(quoting: bool) -> Callable[[int, Size], Outcome]:
    def habit(seed: int, size: Size) -> Outcome:
        tickets = Tickets(seed)
        rows, names = tickets.threads(2 * size.labelled, quoting)
        classifier = _train(rows, seed, groups=None if quoting else names)
        return _judge(classifier, tickets.threads(size.new, quoting)[0])

    return habit


def _llm(skill: float) -> Callable[[int, Size], Outcome]:
    """The LLM knows the label with probability `skill`, and otherwise guesses."""

    def habit(seed: int, size: Size) -> Outcome:
        tickets = Tickets(seed)
        rows, new, settings = (
            tickets.single(size.labelled),
            tickets.single(size.new),
            Settings(seed=seed),
        )

        def llm(question: Question) -> Answer:
            right = tickets.truth[question.text]
            knows = tickets.chance.random() < skill and right in question.candidates
            return Answer(right if knows else tickets.chance.choice(question.candidates))

        fitted = fit(rows.texts, rows.labels, settings)
        answers = try_llm(fitted, settings, {}, lambda questions: list(map(llm, questions)))
        return _judge(Classifier(fitted, make_policy(fitted, settings, answers)), new, llm)

    return habit


HABITS: dict[str, Callable[[int, Size], Outcome]] = {
    "Train once on one file": one_file,
    "Review a run, accept the rest in bulk, retrain": review_a_run,
    "Review the queue of a labelled file, then train on it": review_the_labelled_file,
    "Take every label that the model suggests": agree_with_the_model,
    "Train on 200, 260, 320 and 400 rows": grow_in_small_steps,
    "Add a month that lacks half of the labels": add_a_month_with_other_labels,
    "One text with conflicting labels is 9% of the rows": _common_text(0.09),
    "The same text is 3% of the rows": _common_text(0.03),
    "Follow-ups quote their ticket": _threads(quoting=True),
    "Follow-ups reword their ticket, and a column names it": _threads(quoting=False),
    "Try an LLM that guesses": _llm(0),
    "Try an LLM that knows half of the labels": _llm(0.5),
    "Try an LLM that knows nine labels in ten": _llm(0.9),
    "Twenty texts with conflicting labels are a third of the rows": many_common_texts,
}


def run(trials: int = 50, only: str = "") -> None:
    header(
        f"The promise of {TARGET:.0%} over {trials} trials of each habit",
        *("Habit", "Promised", "Mean accepted", "Failed", "Points overclaimed", "LLM used"),
    )
    for name, habit in HABITS.items():
        if only not in name:
            continue
        outcomes = [vars(habit(seed, Size())) for seed in range(trials)]
        mean = {key: np.mean([each[key] for each in outcomes]) for key in outcomes[0]}
        shares = (f"{mean[key]:.0%}" for key in ("promised", "accepted", "failed"))
        row(name, *shares, f"{100 * mean['overclaim']:.1f}", f"{mean['uses_llm']:.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--only", default="", help="the habits whose name holds this")
    run(**vars(parser.parse_args()))
