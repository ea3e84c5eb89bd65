"""How each label fares, for a model's held-out rows and for a run's labelled ones."""

from collections import defaultdict
from collections.abc import Iterable

from shortlist.classifiers.data.tags import NO_TAGS, split_tags
from shortlist.classifiers.reporting.reports import ByLabelReport, LabelReport

Cells = Iterable[tuple[str, str, float]]  # a true label, the label given, and so many rows


def by_label(answered: Cells, accepted: Cells) -> ByLabelReport:
    """Report on each label, from all rows as `answered` and from those that are `accepted`.

    An empty name stands for no label. Each tag counts by itself.
    """
    answered = list(answered)
    rows, _, found = _totals(answered)
    taken, given, right = _totals(accepted)
    names = [name for name in sorted({*rows, *given}) if name]
    labels = [
        LabelReport(
            label=name,
            rows=round(rows[name]),
            precision=_share(right[name], given[name]),
            lost=_share(taken[name] - right[name], rows[name]),
            found=_share(found[name], rows[name]),
        )
        for name in names
    ]
    answers = defaultdict[str, float](float)
    for true, _, count in answered:
        answers[true] += count
    commonest = max(sorted(answers), key=lambda true: (bool(true), answers[true]))
    return ByLabelReport(
        labels=sorted(labels, key=_weakness, reverse=True),
        commonest_label=", ".join(split_tags(commonest)) or NO_TAGS,
        commonest_accuracy=answers[commonest] / sum(answers.values()),
    )


def _totals(cells: Cells) -> list[defaultdict[str, float]]:
    """For each label, the rows that have it, those that are given it, and those of both kinds."""
    having, given, both = totals = [defaultdict[str, float](float) for _ in range(3)]
    for true, label, count in cells:
        names = split_tags(label)
        for name in split_tags(true):
            having[name] += count
            both[name] += count * (name in names)
        for name in names:
            given[name] += count
    return totals


def _share(part: float, whole: float) -> float | None:
    return min(part / whole, 1.0) if whole else None


def _weakness(label: LabelReport) -> tuple[float, float]:
    precision, found = (1 if x is None else x for x in (label["precision"], label["found"]))
    return max(label["lost"] or 0, 1 - precision), 1 - found
