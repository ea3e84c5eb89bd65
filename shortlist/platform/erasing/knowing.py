"""Which models know texts that they must forget, and what forgetting them will cost."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from django.db.models import Q, QuerySet

from shortlist.platform.annotations import annotations, learnt_answers
from shortlist.platform.erasing.finding import Found
from shortlist.platform.models import Model, Project, Row
from shortlist.platform.models.label_values import Ids, each_id, named
from shortlist.platform.models.queries import among
from shortlist.platform.training import model_files
from shortlist.platform.training.training_rows import labels_as_learnt


@dataclass(frozen=True)
class Forecast:
    """What refitting a model will come to, as far as the rows that remain can tell."""

    model: Model
    lost_labels: list[str]
    is_withdrawn: bool


@dataclass(frozen=True)
class Knowing:
    to_refit: list[Forecast]
    # Releases up to 0.4.0 left texts in models after their rows had gone, with no trace of whose
    # they were. These are the keys of such texts for each model that has any.
    untraced: dict[Model, set[int]]

    @property
    def lost_texts(self) -> int:
        """The untraced texts that the refits cannot keep, since no row holds them."""
        return len(set().union(*(self.untraced.get(each.model, ()) for each in self.to_refit)))


def files_of(models: QuerySet[Model]) -> list[str]:
    return sorted(set(models.exclude(file="").values_list("file", flat=True)))


def look_into_models(project: Project, found: Found, files: Collection[str]) -> Knowing:
    """Find the models that have these `files`, or that learnt a text which goes.

    It gives the same before and after the rows of `found` are removed.
    """
    knowing = Knowing([], {})
    if not (fitted := list(project.models.exclude(file="").order_by("pk"))):
        return knowing
    erased, keys_in = np.fromiter(found.gone, np.int64), cache(model_files.keys_in)
    accounted_for = np.append(keys_held(project), erased)
    for model in fitted:
        read = [keys_in(str(part.file.name)) for part in model.parts if model.with_reviews]
        keys = np.concatenate([erased[:0], *(each for each in read if each is not None)])
        if untraced := set(keys[~np.isin(keys, accounted_for)].tolist()):
            knowing.untraced[model] = untraced
        may_know = bool(found.gone) and any(each is None for each in read)
        if may_know or model.file.name in files or np.isin(keys, erased).any():
            knowing.to_refit.append(forecast(model, found))
    return knowing


def forecast(model: Model, found: Found) -> Forecast:
    is_bereft = all(map(found.empties, model.datasets.defer("preview", "report")))
    lost, is_withdrawn = [], is_bereft
    for part in (each for each in model.parts if not each.from_names):
        names = {pk: label.name for pk, label in labels_as_learnt(part).items()}
        taught = list(_taught(part, found))
        left = {names[pk] for ids in taught for pk in each_id(ids)}
        lost += [name for name in model_files.labels_in(str(part.file.name)) if name not in left]
        is_withdrawn |= len({named(ids, names) for ids in taught} - {""}) < 2
    return Forecast(model, [] if is_withdrawn else lost, is_withdrawn)


def keys_held(project: Project) -> np.ndarray:
    """The keys of all texts that the project can still trace to a row."""
    tables = Row.objects.filter(dataset__project=project), learnt_answers.of_project(project)
    return np.concatenate(
        [
            np.fromiter(each.values_list("text_key", flat=True).iterator(50_000), np.int64)
            for each in tables
        ]
    )


def _taught(part: Model, found: Found) -> Iterator[Ids]:
    """The labels or sets of tags that some remaining text teaches this part."""
    field = part.field
    in_files = annotations.file_labels(part.whole.datasets.all()).filter(field=field)
    going = Q(row__in=among(found.row_ids)) | Q(text_key=annotations.EMPTY)
    yield from in_files.exclude(going).values_list(field.column, flat=True).distinct()
    keys = model_files.keys_in(str(part.file.name)) if part.with_reviews else None
    if keys is not None and part.learnt_at:
        known = set(keys.tolist()) - found.gone
        decided = annotations.standing(field, part.learnt_at).values_list("text_key", field.column)
        expired = [(x.text_key, x.ids) for x in learnt_answers.standing(field, part.learnt_at)]
        yield from (ids for key, ids in (*decided, *expired) if key in known)
