"""Precision, recall and F1 of tags."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from shortlist.classifiers.data.tags import split_tags
from shortlist.classifiers.reporting.reports import TagFigures, TagReport

BOOTSTRAP_DRAWS = 300


def tag_figures(
    true: Sequence[str], predicted: Sequence[str], counts: Sequence[float]
) -> TagFigures:
    """The figures of `predicted` sets against `true` ones, each pair standing for `counts` rows.

    Macro-F1 is the mean over the tags that occur on either side, with a bootstrap 95% interval.
    Where none does, nothing is wrong, and both F1 are 1.
    """
    tags = sorted({tag for label in {*true, *predicted} for tag in split_tags(label)})
    having, given = _by_tag(true, tags), _by_tag(predicted, tags)
    both, rows = having.multiply(given), np.asarray(counts, dtype=np.float64)
    either = having + given

    def macro_f1(rows: np.ndarray) -> float:
        hits, sizes = both @ rows, either @ rows
        return float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0])) if sizes.any() else 1.0

    random, whole = np.random.default_rng(0), rows.sum()
    resampled = [
        macro_f1(random.multinomial(round(whole), rows / whole) if whole else rows)
        for _ in range(BOOTSTRAP_DRAWS)
    ]
    hits, sizes, picks = (each @ rows for each in (both, having, given))
    return TagFigures(
        micro_f1=float(2 * hits.sum() / (sizes + picks).sum()) if (sizes + picks).any() else 1.0,
        macro_f1=macro_f1(rows),
        macro_f1_interval=np.quantile(resampled, [0.025, 0.975]).tolist(),
        per_label=[
            TagReport(
                label=tag,
                rows=round(size),
                precision=hit / picked if picked else None,
                recall=hit / size if size else None,
                f1=2 * hit / (size + picked),
            )
            for tag, hit, size, picked in zip(
                tags, hits.tolist(), sizes.tolist(), picks.tolist(), strict=True
            )
            if size + picked
        ],
    )


def _by_tag(labels: Sequence[str], tags: list[str]) -> sparse.csc_array:
    """A matrix shaped (tags, labels), with a 1 where a label has a tag."""
    positions = {tag: position for position, tag in enumerate(tags)}
    own = [[positions[tag] for tag in split_tags(label)] for label in labels]
    places = np.array([position for each in own for position in each], dtype=np.intp)
    starts = np.cumsum([0, *map(len, own)])
    return sparse.csc_array((np.ones(len(places)), places, starts), shape=(len(tags), len(labels)))
