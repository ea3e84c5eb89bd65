"""A model's targets for single labels, which outlive a label's renaming and merging."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from shortlist.platform.errors import InputError
from shortlist.platform.models import Field, Label, Model
from shortlist.platform.projects.labels import find_label

LabelTargets = Mapping[str, Mapping[str, float]]


def as_of_today(field: Field, targets: LabelTargets) -> dict[str, dict[str, float]]:
    """Under the labels' present names. Those of removed labels and other fields' are left out."""
    return _strictest((label.name, goals) for label, goals in _by_label(field, targets))


def as_learnt(model: Model) -> dict[str, dict[str, float]]:
    """Under the names that the model learnt. It may tell labels apart that are merged by now."""
    today = model.field.current_labels()
    names = defaultdict(list)
    for learnt in model.labels:
        names[today[learnt["ids"][0]]].append(learnt["name"])
    return _strictest(
        (name, goals)
        for label, goals in _by_label(model.field, model.label_targets)
        for name in names.get(label, [label.name])
    )


def require_labels(fields: Sequence[Field], targets: LabelTargets) -> None:
    for name in targets:
        if not any(list(_by_label(field, {name: {}})) for field in fields):
            where = " or ".join(f"“{field}”" for field in fields)
            raise InputError(
                f"This project has no label “{name[:80]}” in {where}.", "label_targets"
            )


def _by_label(field: Field, targets: LabelTargets) -> Iterable[tuple[Label, Mapping[str, float]]]:
    for name, goals in targets.items():
        try:
            yield find_label(field, name), goals
        except InputError:
            continue


def _strictest(named: Iterable[tuple[str, Mapping[str, float]]]) -> dict[str, dict[str, float]]:
    targets: dict[str, dict[str, float]] = {}
    for name, goals in named:
        for measure, target in goals.items():
            own = targets.setdefault(name, {})
            own[measure] = max(own.get(measure, 0), target)
    return targets
