"""What the LLM trial decides on BANKING77, for stand-ins of known skill or for a real LLM."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import Rows, accepted, default_fit, header, read, row, with_llm, without_llm
from shortlist.classifiers import Classifier, Fitted, Settings, make_policy, try_llm
from shortlist.classifiers.llm import Answer, OllamaServer, Question

StandIn = Callable[[Question], Answer]
SEEDS = range(5)
TIMEOUT_SECONDS = 600


def run(data: Path) -> None:
    folder = data / "banking77"
    fitted, rows, test = default_fit(folder), read(folder / "train.csv"), read(folder / "test.csv")
    truth = dict(zip(rows.texts + test.texts, rows.labels + test.labels, strict=True))
    base = test.right(without_llm(fitted).predict(test.texts)).mean()
    header(
        f"Stand-in LLMs, mean of {len(SEEDS)} seeds; the base classifier gets {base:.1%}",
        *("Stand-in is right", "Policy", "Accuracy", "Rows asked", "Accepted"),
        *("Right when accepted", "Trial calls"),
    )
    for skill in (0.3, 0.7, 0.98):
        for policy in ("auto", "always"):
            runs = [_evaluate(fitted, policy, stand_in(truth, skill, seed), test) for seed in SEEDS]
            *shares, calls = np.mean(runs, axis=0)
            row(f"{skill:.0%}", policy, *(f"{share:.1%}" for share in shares), f"{calls:.0f}")


def try_real_llm(data: Path, url: str, name: str) -> None:
    server = OllamaServer(url)
    llm = server.describe(name)
    classifier = after_trial(
        default_fit(data / "banking77"),
        "auto",
        lambda question: server.ask(llm, question, TIMEOUT_SECONDS),
    )
    print(classifier.policy.report["llm"]["sentence"])
    print(classifier.policy.report["trial"])


def stand_in(truth: dict[str, str], skill: float, seed: int) -> StandIn:
    """Right with probability `skill` when the true label is a candidate; otherwise at random."""

    def ask(question: Question) -> Answer:
        chance, right = random.Random(f"{seed} {question.text}"), truth[question.text]
        if chance.random() < skill and right in question.candidates:
            return Answer(right)
        return Answer(chance.choice([label for label in question.candidates if label != right]))

    return ask


def after_trial(fitted: Fitted, llm_policy: str, ask: StandIn, **more: Any) -> Classifier:
    settings = Settings(llm_policy=llm_policy, **more)
    answers = try_llm(fitted, settings, {}, lambda questions: list(map(ask, questions)))
    return Classifier(fitted, make_policy(fitted, settings, answers))


def _evaluate(fitted: Fitted, llm_policy: str, ask: StandIn, test: Rows) -> list[float]:
    classifier = after_trial(fitted, llm_policy, ask)
    asked = np.mean([each.llm_gain is not None for each in classifier.predict(test.texts)])
    predictions = with_llm(classifier, test.texts, ask)
    right, taken = test.right(predictions), accepted(predictions)
    calls = classifier.policy.report["trial"]["calls"]
    return [right.mean(), asked, taken.mean(), right[taken].mean(), calls]


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("--llm", nargs=2, metavar=("OLLAMA_URL", "NAME"), help="try a real LLM")
    arguments = parser.parse_args()
    if arguments.llm:
        try_real_llm(arguments.data, *arguments.llm)
    else:
        run(arguments.data)


if __name__ == "__main__":
    main()
