"""The figures of the Meta-Sel and CICLe papers that need no LLM, beside the published ones.

python -m benchmarks.papers DATA_FOLDER
"""

import time
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.metrics import f1_score

from benchmarks import corpus
from shortlist.classifiers.baselines.catalogue import build_method
from shortlist.classifiers.baselines.challenge import smallest_margins
from shortlist.classifiers.baselines.interface import Choice
from shortlist.classifiers.baselines.sampling import stratified_order, training_sample
from shortlist.classifiers.baselines.training import Training
from shortlist.classifiers.llm import build_prompt, estimate_tokens
from shortlist.classifiers.presets.variants import Variant
from shortlist.classifiers.selectors import MetaSel, Pool

SEEDS = (42, 43, 44)
TEST_ROWS = 1000
SIZES = (100, 200, 300, 400, 500, 1000, 2000, 3000, 4000, 5000)
INTENT_SETS = ("banking77", "clinc150", "hwu64", "liu54")
# The sizes used, and the published base macro-F1 and reductions in examples and prompt tokens.
CICLE_SETS = {
    "ag_news": (SIZES, 0.808, 44.04, 34.73),
    "dbpedia14": (SIZES, 0.901, 54.62, 49.91),
    "goemotions": (SIZES[6:], 0.139, 21.81, 18.93),
}


def meta_sel(folder: Path) -> None:
    train, test = corpus.read(folder / "train.csv"), corpus.read(folder / "test.csv")
    texts, labels, queries, truths = train.texts, train.labels, test.texts, test.labels
    hardest = smallest_margins(texts, labels, queries)[:TEST_ROWS]
    weights, seconds, found = [], [], []
    for seed in SEEDS:
        started = time.process_time()
        selector = MetaSel.fit(Pool.fit(texts, labels), seed)
        seconds.append(time.process_time() - started)
        weights.append(selector.weights)
        chosen = zip(selector.select(queries), truths, strict=True)
        found.append([truth in {e.label for e in examples} for examples, truth in chosen])
    print(f"{folder.name}: trains in {fmean(seconds):.2f} s of processor time, TF-IDF included")
    for name in weights[0]:
        values = [each[name] for each in weights]
        print(f"  {name:10} {fmean(values):6.2f} ({min(values):.2f} to {max(values):.2f})")
    print(
        f"  true label among the 5: {np.mean(found):.1%} of all test rows, "
        f"{np.mean(np.array(found)[:, hardest]):.1%} of the challenge subset"
    )


def costs(choices: list[Choice], truths: list[str]) -> dict[str, float]:
    questions = [choice.question for choice in choices if choice.question]
    covered = [truth in (c.shortlist or ()) for c, truth in zip(choices, truths, strict=True)]
    return {
        "calls": len(questions) / len(choices),
        "examples": sum(len(question.examples) for question in questions) / len(choices),
        "tokens": sum(estimate_tokens(build_prompt(each)) for each in questions) / len(choices),
        "coverage": fmean(covered),
    }


def smoothed_share(training: Training, queries: list[str]) -> float:
    """The share of labels shortlisted with per-class, randomly smoothed p-values.

    That is how the authors' notebooks do it. They also ask the LLM about a single label, so this
    is their share of the baselines' examples.
    """
    probabilities, truths = training.calibration
    calibration = 1 - probabilities[np.arange(len(truths)), truths]
    nonconformity = 1 - training.base.score(queries).probabilities
    random = np.random.default_rng(training.seed)
    kept = []
    for label, column in enumerate(nonconformity.T):
        own = calibration[truths == label]
        higher, equal = (own > column[:, None]).sum(axis=1), (own == column[:, None]).sum(axis=1)
        kept.append((higher + random.random(len(column)) * (equal + 1)) / (len(own) + 1) > 0.05)
    return float(np.mean(kept))


def cicle(folder: Path) -> None:
    """Every baseline shows two examples a label, so the sparse one stands for all three."""
    sizes, published_f1, published_examples, published_tokens = CICLE_SETS[folder.name]
    train, test = corpus.read(folder / "train.csv"), corpus.read(folder / "test.csv")
    test = test.take(stratified_order(test.labels, SEEDS[0])[:TEST_ROWS])
    queries, truths = test.texts, test.labels
    baseline = Variant("per-class-sparse")
    variants = (baseline, Variant("cicle", per_class=True), Variant("cicle"))
    scores, smoothed, runs = [], [], {variant: [] for variant in variants}
    for size in sizes:
        sample = train.take(training_sample(train.labels, size, SEEDS[0]))
        training = Training(sample.texts, sample.labels)
        answers = [c.label for c in build_method(training, Variant("base")).choose(queries)]
        scores.append(f1_score(truths, answers, average="macro"))
        smoothed.append(smoothed_share(training, queries))
        for variant in variants:
            runs[variant].append(costs(build_method(training, variant).choose(queries), truths))

    def mean(variant: Variant, name: str) -> float:
        return fmean(run[name] for run in runs[variant])

    print(f"{folder.name}: base macro-F1 {fmean(scores):.3f} (published {published_f1})")
    print("  by size:", ", ".join(f"{n}: {f1:.3f}" for n, f1 in zip(sizes, scores, strict=True)))
    print(f"  published: {published_examples}% fewer examples, {published_tokens}% fewer tokens")
    print(f"  as in the authors' notebooks: {1 - fmean(smoothed):.1%} fewer examples")
    for variant in variants[1:]:
        examples, tokens = (
            1 - mean(variant, name) / mean(baseline, name) for name in ("examples", "tokens")
        )
        asked = 1 - mean(variant, "examples") / mean(variant, "calls") / mean(baseline, "examples")
        print(
            f"  {variant}: {examples:.1%} fewer examples ({asked:.1%} in the prompts built), "
            f"{tokens:.1%} fewer tokens, {1 - mean(variant, 'calls'):.1%} skip the LLM, "
            f"coverage {mean(variant, 'coverage'):.1%}"
        )
        by_size = zip(sizes, runs[variant], runs[baseline], strict=True)
        print(
            "    fewer examples by size:",
            ", ".join(f"{n}: {1 - a['examples'] / b['examples']:.0%}" for n, a, b in by_size),
        )


if __name__ == "__main__":
    data = corpus.parser(__doc__).parse_args().data
    for name in INTENT_SETS:
        meta_sel(data / name)
    for name in CICLE_SETS:
        cicle(data / name)
