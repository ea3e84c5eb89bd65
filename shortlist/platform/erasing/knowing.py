"""Which models know texts that they must forget."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np
from django.db.models import QuerySet

from shortlist.platform.models import Erasure, Model, Project, Row
from shortlist.platform.training import model_files


class Stale(NamedTuple):
    models: list[Model]
    # Texts of deleted datasets and expired live rows that they know. A refit cannot keep those.
    lost_texts: int


def files_of(models: QuerySet[Model]) -> list[str]:
    return sorted(set(models.exclude(file="").values_list("file", flat=True)))


def stale(project: Project, by: str, gone: Collection[int], files: Collection[str]) -> Stale:
    """The models with these `files`, whose datasets lose rows, and those that learnt a text `gone`.

    Nobody can tell whose a lost text was, so a search for somebody's takes all that know one.
    """
    if not (fitted := list(project.models.exclude(file="").order_by("pk"))):
        return Stale([], 0)
    erased, keys_in = np.fromiter(gone, np.int64), cache(model_files.keys_in)
    accounted_for = np.append(keys_held(project), erased)
    models, lost = [], set[int]()
    for model in fitted:
        read = [keys_in(str(part.file.name)) for part in model.parts if model.with_reviews]
        keys = np.concatenate([erased[:0], *(each for each in read if each is not None)])
        own = keys[~np.isin(keys, accounted_for)].tolist()
        may_know = by != Erasure.By.DATASET and (own or any(each is None for each in read))
        if may_know or model.file.name in files or np.isin(keys, erased).any():
            models.append(model)
            lost.update(own)
    return Stale(models, len(lost))


def keys_held(project: Project) -> np.ndarray:
    keys = Row.objects.filter(dataset__project=project).values_list("text_key", flat=True)
    return np.fromiter(keys.iterator(50_000), np.int64)
