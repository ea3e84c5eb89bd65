"""A model's targets for single labels, which outlive a label's renaming and merging."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from shortlist.platform.errors import InputError
from shortlist.platform.models import Label, Model, Project
from shortlist.platform.projects.labels import find_label

LabelTargets = Mapping[str, Mapping[str, float]]


def as_of_today(project: Project, targets: LabelTargets) -> dict[str, dict[str, float]]:
    """Under the labels' present names. A label that has been removed takes its targets along."""
    return _strictest((label.name, goals) for label, goals in _by_label(project, targets))


def as_learnt(model: Model) -> dict[str, dict[str, float]]:
    """Under the names that the model learnt. It may tell labels apart that are merged by now."""
    today = model.project.current_labels()
    names = defaultdict(list)
    for learnt in model.labels:
        names[today[learnt["ids"][0]]].append(learnt["name"])
    return _strictest(
        (name, goals)
        for label, goals in _by_label(model.project, model.label_targets)
        for name in names.get(label, [label.name])
    )


def require_labels(project: Project, targets: LabelTargets) -> None:
    for name in targets:
        try:
            find_label(project, name)
        except InputError as unknown:
            raise InputError(str(unknown), "label_targets") from unknown


def _by_label(
    project: Project, targets: LabelTargets
) -> Iterable[tuple[Label, Mapping[str, float]]]:
    for name, goals in targets.items():
        try:
            yield find_label(project, name), goals
        except InputError:
            continue


def _strictest(named: Iterable[tuple[str, Mapping[str, float]]]) -> dict[str, dict[str, float]]:
    targets: dict[str, dict[str, float]] = {}
    for name, goals in named:
        for measure, target in goals.items():
            own = targets.setdefault(name, {})
            own[measure] = max(own.get(measure, 0), target)
    return targets
