from typing import Any

from django.db import models

from shortlist.platform.models.projects import Project
from shortlist.platform.models.work import Work


class Erasure(Work):
    """Removes some rows and all that gives them away. It is also the record, and holds no text."""

    work_kind = "erasure"

    class By(models.TextChoices):
        COLUMN = "column"
        ITEM_IDS = "item_ids"
        DATASET = "dataset"

    class Reached(models.TextChoices):
        START = "start"
        ROWS = "rows"  # The project's other work waits meanwhile.
        COUNTS = "counts"
        MODELS = "models"
        END = "end"

    project = models.ForeignKey(Project, models.CASCADE, related_name="erasures")
    by = models.CharField(max_length=8, choices=By)
    column = models.TextField(blank=True)
    value_count = models.PositiveIntegerField(default=0)
    reached = models.CharField(max_length=6, choices=Reached, default=Reached.START)
    # Counts, and the names of datasets, runs and models. See `erasing/summary.py`.
    touched = models.JSONField(default=dict)
    # When it began to search the stored prompts.
    swept_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Erasure {self.pk}"

    @property
    def touched_so_far(self) -> dict[str, Any] | None:
        return self.touched or None


class Trail(models.Model):
    """What an erasure has to remember between its steps. Its last step deletes it."""

    erasure = models.OneToOneField(Erasure, models.CASCADE, related_name="+")
    # What it looks for, until the rows are gone.
    values = models.JSONField(default=list)
    # 64-bit hashes: the keys of the texts that are gone, and the marks that prompts may bear.
    keys = models.BinaryField(default=b"")
    marks = models.BinaryField(default=b"")
    # What it has to do: the ids of datasets, and the names of files in storage.
    to_recount = models.JSONField(default=list)
    to_refit = models.JSONField(default=list)
    to_delete = models.JSONField(default=list)
    # By the file that it is to replace, what a refit has made of each part.
    fits = models.JSONField(default=dict, db_default={})
    # Since when refits have waited for an "encoder" or an "LLM", as Unix times.
    waits = models.JSONField(default=dict, db_default={})

    def __str__(self) -> str:
        return f"Trail of erasure {self.erasure_id}"

    @property
    def files_of_fits(self) -> list[str]:
        return [part["file"] for fit in self.fits.values() for part in fit]
