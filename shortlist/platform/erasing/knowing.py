"""Which models know texts that they must forget."""

from collections.abc import Collection
from functools import cache

import numpy as np

from shortlist.platform.models import Model, Project, Row
from shortlist.platform.training import model_files


def models_of(project: Project, datasets: Collection[int]) -> list[Model]:
    """The fitted ones that learnt from these datasets. Unlabelled rows leave traces too."""
    return list(project.models.exclude(file="").filter(datasets__in=datasets).distinct())


def models_with_lost_texts(project: Project, gone: Collection[int]) -> list[Model]:
    """Those that learnt a decision on a text that is `gone`, or that no row holds any more.

    Nobody can tell whose a text was once its dataset is deleted, so every erasure takes those.
    """
    if not (models := list(project.models.exclude(file="").filter(with_reviews=True))):
        return []
    kept = np.setdiff1d(keys_held(project), np.fromiter(gone, np.int64))

    @cache
    def has_lost(file: str) -> bool:
        keys = model_files.keys_in(file)
        return keys is None or not np.isin(keys, kept).all()

    return [model for model in models if any(has_lost(part.file.name) for part in model.parts)]


def keys_held(project: Project) -> np.ndarray:
    keys = Row.objects.filter(dataset__project=project).values_list("text_key", flat=True)
    return np.fromiter(keys.iterator(50_000), np.int64)
