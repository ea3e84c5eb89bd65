"""Leaving to people the rows beyond a labelling's sample that may have a rare label."""

import numpy as np

from shortlist.classifiers import split_tags
from shortlist.platform.models import Run
from shortlist.platform.models.queries import among
from shortlist.platform.models.states import ANSWERED
from shortlist.platform.runs.metrics import recount

MOST_LABELS = 5


def rare_ids(run: Run, target: float) -> list[int]:
    """Apply the sample's rule to all rows, by the probabilities that are stored with them."""
    from shortlist.classifiers.labelling.rare_rows import held_among

    positions = {label["name"]: place for place, label in enumerate(run.labels)}
    ids = np.zeros(run.total, np.int64)
    top = np.zeros((run.total, MOST_LABELS), np.int32)
    shares, given = np.zeros(top.shape), np.zeros(top.shape, bool)
    is_answered = np.zeros(run.total, bool)
    columns = "pk", "annotation", "predicted_label", "top_labels", "top_probabilities"
    found = run.predictions.values_list(*columns).iterator(20_000)
    for row, (pk, answer, label, names, chances) in enumerate(found):
        own, count = split_tags(label), min(len(names), MOST_LABELS)
        ids[row], is_answered[row], shares[row, :count] = pk, bool(answer), chances[:count]
        top[row, :count] = [positions[name] for name in names[:count]]
        given[row, :count] = [name in own for name in names[:count]]
    given[is_answered] = True
    several, answered = run.field.takes_several, np.flatnonzero(is_answered)
    held = held_among(top, shares, given, np.ones(run.total), answered, target, several=several)
    return list(ids[held].tolist())


def hold(run: Run, ids: list[int]) -> None:
    if run.predictions.filter(~ANSWERED, pk__in=among(ids)).update(model_reason="rare_label"):
        run.store(metrics=recount(run))
