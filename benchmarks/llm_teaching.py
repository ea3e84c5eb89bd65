"""What a model learns from an LLM's answers, on BANKING77 with 10 labelled rows a label."""

from pathlib import Path

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import Rows, header, read, row, shared_encoder, with_llm, without_llm
from benchmarks.llm_trial import StandIn, after_trial, stand_in
from shortlist.classifiers import Classifier, Decision, Encoders, Fitted, Settings, fit

ROWS_A_LABEL = 10
CALLS = 2000  # the trial's among them


def run(data: Path, skills: list[float], seeds: range) -> None:
    rows, test = read(data / "banking77/train.csv"), read(data / "banking77/test.csv")
    truth = dict(zip(rows.texts + test.texts, rows.labels + test.labels, strict=True))
    header(
        f"Test accuracy of the base classifier alone, with {CALLS:,} calls",
        *("Seed", "Stand-in is right", "Before", "After", "Labels tried", "Learnt"),
        *("With the LLM, before: rows asked / right", "After"),
    )
    for seed in seeds:
        chosen = rows.few_per_label(ROWS_A_LABEL, seed)
        few, others = rows.take(chosen), rows.take(sorted({*range(len(rows))} - {*chosen})).texts
        first = _fit(few, others, [])
        for skill in skills:
            ask = stand_in(truth, skill, seed)
            earlier = after_trial(first, "auto", ask)
            labels = _llm_labels(earlier, others, ask)
            second = _fit(few, others, labels) if labels else first
            aim = earlier.policy.report["llm"]["unasked_errors"]
            retrained = after_trial(second, "auto", ask, unasked_errors=aim)
            row(
                seed,
                f"{skill:.0%}",
                *(f"{_accuracy(each, test):.1%}" for each in (first, second)),
                *(second.report[f"llm_labels_{what}"] for what in ("tried", "learnt")),
                *(_with_llm(each, test, ask) for each in (earlier, retrained)),
            )


def _fit(few: Rows, others: list[str], labels: list[Decision]) -> Fitted:
    more = {"encoder": Encoders(load=shared_encoder), "unlabelled": others, "llm_labels": labels}
    return fit(few.texts, few.labels, Settings(), **more)


def _llm_labels(earlier: Classifier, texts: list[str], ask: StandIn) -> list[Decision]:
    """As a run makes them: of the least sure rows, unless they stay doubtful."""
    predictions = earlier.predict(texts)
    waiting = [at for at, each in enumerate(predictions) if each.llm_gain is not None]
    waiting.sort(key=lambda at: -predictions[at].llm_gain)
    asked = waiting[: CALLS - earlier.policy.report["trial"]["calls"]]
    texts, predictions = [texts[at] for at in asked], [predictions[at] for at in asked]
    settled = map(earlier.settle, predictions, map(ask, earlier.questions(texts, predictions)))
    return [
        Decision(text, each.label)
        for text, each in zip(texts, settled, strict=True)
        if earlier.policy.may_teach(each)
    ]


def _accuracy(fitted: Fitted, test: Rows) -> float:
    return test.right(without_llm(fitted).predict(test.texts)).mean()


def _with_llm(classifier: Classifier, test: Rows, ask: StandIn) -> str:
    asked = np.mean([each.llm_gain is not None for each in classifier.predict(test.texts)])
    return f"{asked:.0%} / {test.right(with_llm(classifier, test.texts, ask)).mean():.1%}"


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("--skills", nargs="+", type=float, default=[0.98, 0.7])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    run(arguments.data, arguments.skills, range(arguments.seeds))


if __name__ == "__main__":
    main()
