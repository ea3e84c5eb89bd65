"""What a model learns from: labelled rows, with merges, corrections and reviews on top."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import connection

from shortlist.platform.labels import current_labels
from shortlist.platform.models import Label, Model, Origin, Preset, TextRole


@dataclass
class TrainingRows:
    """Parallel lists. `held_out` is None where training may choose the role."""

    row_ids: list[int] = field(default_factory=list)
    keys: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    held_out: list[bool | None] = field(default_factory=list)
    sources: Counter[str] = field(default_factory=lambda: Counter(rows=0, corrections=0, reviews=0))

    def add(self, row_id: int, key: int, text: str, label: Label, held_out: bool | None) -> None:
        self.row_ids.append(row_id)
        self.keys.append(key)
        self.texts.append(text)
        self.labels.append(label)
        self.held_out.append(held_out)


def training_rows(model: Model) -> TrainingRows:
    """Reviewed and corrected rows are no random sample, so they are only ever fitted.

    A text that the project holds out keeps that role and its label, whatever was said of it since.
    The papers' presets make their own split, so they take no other role from earlier training.
    """
    project = model.project
    labels = current_labels(project)
    roles = dict(TextRole.objects.filter(project=project).values_list("text_key", "held_out"))
    said = project.reviews.filter(undone_at=None).order_by("id")
    corrections = dict(said.filter(origin=Origin.CORRECTION).values_list("row_id", "label_id"))
    reviews: dict[int, list[Any]] = {}
    if model.with_reviews:
        of_predictions = said.exclude(origin=Origin.CORRECTION).exclude(row__text="")
        for key, *review in of_predictions.values_list(
            "row__text_key", "row_id", "row__text", "label_id"
        ):
            reviews[key] = review
    reviews = {key: review for key, review in reviews.items() if review[2] and not roles.get(key)}

    rows = TrainingRows()
    labelled = model.dataset.rows.exclude(label=None).exclude(text="").order_by("position")
    for row_id, key, text, label_id in labelled.values_list("id", "text_key", "text", "label_id"):
        label, held_out = labels[label_id], roles.get(key) if model.preset == Preset.AUTO else None
        if row_id in corrections and not roles.get(key):
            corrected = labels[corrections[row_id]]
            rows.sources["corrections"] += corrected != label
            label, held_out = corrected, False
        if key in reviews:
            label, held_out = labels[reviews[key][2]], False
        rows.add(row_id, key, text, label, held_out)
    rows.sources["rows"] = len(rows.texts)
    rows.sources["reviews"] = len(reviews)
    in_dataset = set(rows.keys)
    for key, (row_id, text, label_id) in reviews.items():
        if key not in in_dataset:
            rows.add(row_id, key, text, labels[label_id], False)
    return rows


def keep_roles(model: Model, keys: Sequence[int], held_out: Sequence[bool]) -> None:
    if model.preset != Preset.AUTO:
        return
    with connection.cursor() as cursor:
        cursor.execute(
            """
            INSERT INTO platform_textrole (project_id, text_key, held_out)
            SELECT %s, * FROM unnest(%s::bigint[], %s::boolean[]) ORDER BY 2 ON CONFLICT DO NOTHING
            """,
            [model.project_id, list(keys), list(held_out)],
        )
