"""Labelling each training file from nothing, with its true labels standing in for people."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import process_time

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import Rows, header, read, row, without_llm
from benchmarks.llm_trial import StandIn, stand_in
from shortlist.classifiers import Settings, fit, text_key
from shortlist.classifiers.labelling import MOST_TEXTS, Guesses, Neighbourhood, guess
from shortlist.classifiers.labelling.llm_rounds import next_round, question
from shortlist.classifiers.labelling.llm_trial import VoteTrial
from shortlist.classifiers.labelling.votes import Vote
from shortlist.classifiers.llm import Answer, Example, Question
from shortlist.classifiers.model.asking import TEXT_CHARACTERS
from shortlist.classifiers.promise import auditing

DATASETS = ("banking77", "hwu64", "clinc150")
TARGET, RISK = 0.95, 0.08
CHECKS_AT_ONCE = 20
AUDITS = 10  # of each seed's frozen guesses, as the luck of one audit moves the total by hundreds
COLUMNS = (
    *("Answers", "Learning / checks / rest", "Foretold after 500"),
    *("At the audit: expected / right", "Right after 100", "Right at the end", "Refit"),
)


@dataclass(frozen=True, eq=False)
class File:
    """One entry for each distinct text."""

    sample: Neighbourhood
    labels: list[str]
    truths: np.ndarray
    copies: np.ndarray
    texts: list[str]

    @classmethod
    def draw(cls, rows: Rows, seed: int) -> "File":
        rows = rows.take(random.Random(seed).sample(range(len(rows)), min(len(rows), MOST_TEXTS)))
        keys = [text_key(text) for text in rows.texts]
        distinct = rows.take(list({key: at for at, key in enumerate(keys)}.values()))
        sample = Neighbourhood.build(distinct.texts, corpus.shared_encoder())
        copies = np.array(list(Counter(keys).values()))
        return cls(
            sample, sorted(set(rows.labels)), np.array(distinct.labels), copies, distinct.texts
        )

    def with_meaningless_names(self) -> "File":
        labels = [f"K{number}" for number in range(len(self.labels))]
        truths = np.array(labels)[np.searchsorted(self.labels, self.truths)]
        return replace(self, labels=labels, truths=truths)

    def guess(self, answers: dict[int, str], votes: dict[int, Vote] | None = None) -> Guesses:
        labels, copies = dict.fromkeys(self.labels, ""), self.copies.tolist()
        return guess(
            self.sample,
            labels,
            answers,
            copies=copies,
            total_rows=sum(copies),
            target=TARGET,
            votes=votes,
        )

    def said(self, mistakes: float, seed: int) -> list[str]:
        """What people would answer for each text. A mistake is any other label."""
        chance = random.Random(seed)
        return [
            chance.choice([label for label in self.labels if label != truth])
            if chance.random() < mistakes
            else truth
            for truth in self.truths.tolist()
        ]

    def accuracy(self, labels: Sequence[str] | np.ndarray) -> float:
        return float(np.average(np.array(labels) == self.truths, weights=self.copies))


@dataclass
class Consultation:
    """An LLM that gets through one round while people answer one batch."""

    ask: StandIn
    trial: VoteTrial = field(default_factory=VoteTrial)
    votes: dict[int, Vote] = field(default_factory=dict)
    rounds: int = 0

    def go_on(self, file: File, answers: dict[int, str], guesses: Guesses) -> None:
        labels, copies, latest = dict.fromkeys(file.labels, ""), file.copies.tolist(), {}
        for query in next_round(
            file.sample, labels, answers, guesses, copies=copies, trial=self.trial, asked=self.votes
        ):
            examples = [Example(file.texts[at], answers[at], near) for at, near in query.examples]
            asked = question(file.texts[query.row], query.offered, examples, labels)
            latest[query.row] = Vote(query.offered, self.ask(asked), self.rounds)
        if latest:
            self.votes |= latest
            self.trial = self.trial.after(self.rounds, self.votes, answers)
            self.rounds += 1


def stand_ins(file: File, seed: int) -> dict[str, StandIn]:
    """Random mistakes cancel out. A real LLM's do not, so the last always confuses some labels."""
    texts = [text[:TEXT_CHARACTERS] for text in file.texts]
    truth = dict(zip(texts, file.truths.tolist(), strict=True))
    made = {f"Right {skill:.0%}": stand_in(truth, skill, seed) for skill in (0.98, 0.7, 0.3)}
    confused = set(random.Random(seed).sample(file.labels, len(file.labels) // 5))

    def biased(asked: Question) -> Answer:
        if (right := truth[asked.text]) not in confused:
            return made["Right 98%"](asked)
        likest = (each.label for each in asked.examples if each.label != right)
        return Answer(next(likest, asked.candidates[0]))

    return made | {"Never right on a fifth of the labels": biased}


@dataclass(frozen=True)
class Ending:
    learning: int
    checks: int
    rest: int
    after_100: float  # the file's accuracy
    accuracy: float  # of the finished file
    expected: float  # the accuracy of the unanswered texts when the audit begins
    found: float
    foretold: int  # the total, as it was put after 500 answers
    slowest: float  # refit, in processor seconds

    @property
    def total(self) -> int:
        return self.learning + self.checks + self.rest


def finish(
    file: File, seed: int, mistakes: float = 0.0, llm: Consultation | None = None
) -> list[Ending]:
    said, answers = file.said(mistakes, seed), dict[int, str]()
    after_100, foretold, slowest = np.nan, 0, 0.0
    while True:
        start = process_time()
        guesses = file.guess(answers, llm.trial.counted(llm.votes) if llm else None)
        slowest = max(slowest, process_time() - start)
        if len(answers) == 100:
            after_100 = file.accuracy(_labels(guesses))
        if len(answers) <= 500:
            foretold = len(answers) + guesses.answers_left
        if guesses.audit_now:
            break
        if llm:
            llm.go_on(file, answers, guesses)
        batch = 20 if len(answers) < 100 else 50 if len(answers) < 500 else 100
        answers |= {text: said[text] for text in guesses.ask[:batch]}

    labels, learning = _labels(guesses), len(answers)
    left = np.delete(np.arange(len(said)), list(answers))
    if not len(left):
        return [Ending(learning, 0, 0, after_100, file.accuracy(said), 1, 1, foretold, slowest)]
    held, left = left[guesses.held[left]], left[~guesses.held[left]]
    rows = np.repeat(left, file.copies[left])
    scores = np.array([each.confidence for each in guesses.predictions()])[rows]
    expected, found = float(scores.mean()), float((labels == file.truths)[rows].mean())
    endings = []
    for draw in range(AUDITS * seed, AUDITS * (seed + 1)):
        checked, accepted = _audit(scores, (labels == np.array(said))[rows], draw)
        checks = np.unique(rows[checked])
        rest = np.union1d(np.setdiff1d(rows[~accepted], checks), held)
        final = np.where(np.isin(np.arange(len(said)), [*checks, *rest]), said, labels)
        figures = after_100, file.accuracy(final), expected, found, foretold, slowest
        endings.append(Ending(learning, len(checks), len(rest), *figures))
    return endings


def _labels(guesses: Guesses) -> np.ndarray:
    return np.array([each.label for each in guesses.proposals])


def _audit(scores: np.ndarray, agreed: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that were checked, and whether each row is accepted."""
    design = auditing.design_audit(scores, TARGET, np.random.default_rng(seed), RISK, check_cost=0)
    outcomes = np.full(len(design.order), auditing.UNDRAWN)
    while (finding := auditing.judge(design, outcomes)).goal is not None:
        places = auditing.next_checks(design, outcomes, finding.goal, CHECKS_AT_ONCE)
        outcomes[places] = np.where(agreed[design.order[places]], auditing.RIGHT, auditing.WRONG)
    least = np.inf if finding.certified is None else design.thresholds[finding.certified]
    return design.order[outcomes != auditing.UNDRAWN], scores >= least


def after_batches(file: File, batches: Sequence[int]) -> float:
    answers: dict[int, str] = {}
    for batch in batches:
        answers |= {text: str(file.truths[text]) for text in file.guess(answers).ask[:batch]}
    return file.accuracy(_labels(file.guess(answers)))


def show(name: str, endings: Sequence[Ending], *more: str) -> None:
    def mean(figure: str) -> float:
        return float(np.mean([getattr(each, figure) for each in endings]))

    totals = [each.total for each in endings]
    row(
        name,
        f"{mean('total'):,.0f} ({min(totals):,} to {max(totals):,})",
        " / ".join(f"{mean(part):,.0f}" for part in ("learning", "checks", "rest")),
        f"{mean('foretold'):,.0f}",
        f"{mean('expected'):.1%} / {mean('found'):.1%}",
        f"{mean('after_100'):.1%}",
        f"{mean('accuracy'):.1%}",
        f"{mean('slowest'):.1f} s",
        *more,
    )


def from_ten_a_label(rows: Rows, test: Rows, seed: int, *, with_the_rest: bool) -> list[float]:
    """Test accuracy, mean confidence, and the accuracy that the report gives."""
    few = rows.few_per_label(10, seed)
    given, rest = rows.take(few), rows.take(sorted(set(range(len(rows))) - set(few)))
    fitted = fit(
        given.texts,
        given.labels,
        Settings(),
        encoder=corpus.shared_encoder(),
        unlabelled=rest.texts if with_the_rest else (),
    )
    predictions = without_llm(fitted).predict(test.texts)
    confidence = float(np.mean([each.confidence for each in predictions]))
    return [test.right(predictions).mean(), confidence, fitted.report["accuracy"] or np.nan]


def run(data: Path, datasets: Sequence[str], seeds: range) -> None:
    rows = {name: read(data / name / "train.csv") for name in datasets}
    files = {name: [File.draw(rows[name], seed) for seed in seeds] for name in datasets}
    cases: dict[str, Callable[[File, int], list[Ending]]] = {
        "People are always right": finish,
        "People are wrong 5% of the time": lambda file, seed: finish(file, seed, 0.05),
        "The names mean nothing": lambda file, seed: finish(file.with_meaningless_names(), seed),
    }
    for title, case in cases.items():
        header(title, "Dataset", *COLUMNS)
        for name in datasets:
            show(name, [ending for seed in seeds for ending in case(files[name][seed], seed)])

    header("The file's accuracy after 100 answers", "Dataset", "In one batch", "In two")
    for name in datasets:
        found = [[after_batches(file, each) for each in ([100], [50, 50])] for file in files[name]]
        row(name, *(f"{mean:.1%}" for mean in np.mean(found, axis=0)))

    header("10 rows a label", "Dataset", "Unlabelled rest", "Accuracy", "Confidence", "Reported")
    for name in datasets:
        test = read(data / name / "test.csv")
        for used in (False, True):
            found = [from_ten_a_label(rows[name], test, seed, with_the_rest=used) for seed in seeds]
            row(name, "yes" if used else "no", *(f"{mean:.1%}" for mean in np.mean(found, axis=0)))


def run_with_llms(data: Path, datasets: Sequence[str], seeds: range) -> None:
    for name in datasets:
        for seed in seeds:
            file = File.draw(read(data / name / "train.csv"), seed)
            header(f"{name}, seed {seed}", "Stand-in LLM", *COLUMNS, "Calls", "VoteTrial")
            show("None", finish(file, seed), "0", "")
            for title, ask in stand_ins(file, seed).items():
                endings = finish(file, seed, llm=(llm := Consultation(ask)))
                show(title, endings, f"{len(llm.votes):,}", llm.trial.verdict)


if __name__ == "__main__":
    parser = corpus.parser(__doc__)
    parser.add_argument("--datasets", nargs="+", default=DATASETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--llms", action="store_true", help="compare stand-in LLMs instead")
    arguments = parser.parse_args()
    measure = run_with_llms if arguments.llms else run
    measure(arguments.data, arguments.datasets, range(arguments.seeds))
