"""Whether labels that were left out of training come back as a run's themes."""

import random
from collections import Counter
from pathlib import Path

from benchmarks import corpus
from benchmarks.corpus import Rows, header, read, row, train, without_llm
from shortlist.classifiers.themes.subjects import UNUSUAL, Candidate, new_subjects

TRIPLES = 8
ROWS_A_LABEL = 20


def run(data: Path) -> None:
    rows, test = read(data / "clinc150" / "train.csv"), read(data / "clinc150" / "test.csv")
    rows = rows.take(rows.few_per_label(ROWS_A_LABEL, 0))
    names, sizes = sorted(set(rows.labels)), Counter(test.labels)
    header(
        f"CLINC150 from {ROWS_A_LABEL} rows a label, run on its test rows. A label is back if it "
        "makes up most of a theme",
        *("Labels left out: their rows in their theme", "Back", "Themes of known labels"),
    )
    found = []
    for left_out in [*(random.Random(seed).sample(names, 3) for seed in range(TRIPLES)), []]:
        known = [at for at, label in enumerate(rows.labels) if label not in left_out]
        themes = _themes(rows.take(known), test)
        back = {
            label: max(own, key=lambda theme: theme[label])
            for label in left_out
            if (own := [theme for theme in themes if 2 * theme[label] > theme.total()])
        }
        cells = [_described(label, back.get(label), themes, sizes[label]) for label in left_out]
        known_labels = sum(2 * sum(t[label] for label in left_out) < t.total() for t in themes)
        row("; ".join(cells) or "none", len(back), known_labels)
        found.append(len(back))
    print(f"\n{sum(found)} of {3 * TRIPLES} came back, and all three in {found.count(3)} runs.")


def _described(
    label: str, theme: Counter[str] | None, themes: list[Counter[str]], rows: int
) -> str:
    if theme is None:
        return f"{label}: MISSED"
    place, others = themes.index(theme) + 1, theme.total() - theme[label]
    return f"{label}: {theme[label]} of {rows} and {others} others, in place {place}"


def _themes(known: Rows, test: Rows) -> list[Counter[str]]:
    """The true labels of each theme's rows. Nobody has answered "none of these"."""
    fitted = train(known)
    predictions = without_llm(fitted).predict(test.texts)
    rows = [
        Candidate(text, prediction.novelty, prediction.confidence)
        for text, prediction in zip(test.texts, predictions, strict=True)
    ]
    odd = [at for at, candidate in enumerate(rows) if candidate.is_beyond(UNUSUAL)]
    return [
        Counter(test.labels[odd[member]] for member in theme.members)
        for theme in new_subjects([rows[at] for at in odd], fitted)
    ]


if __name__ == "__main__":
    run(corpus.parser(__doc__).parse_args().data)
