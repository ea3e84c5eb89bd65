from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from shortlist.platform.models.projects import Label, Project
from shortlist.platform.models.runs import Run
from shortlist.platform.models.work import Work


class ThemeScan(Work):
    """Looks for a finished run's themes. It is work of its own, so that no run waits for it."""

    work_kind = "scan"

    run = models.OneToOneField(Run, models.CASCADE, related_name="theme_scan")
    # The id of the newest "none of these" that the themes take in, or 0. Null until there are any.
    newest_none = models.BigIntegerField(null=True)
    is_sampled = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"The scan of {self.run} for themes"

    @property
    def project(self) -> Project:
        return self.run.project


class Theme(models.Model):
    """Rows of a run that are about one subject, which its model has no label for."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="themes")
    label = models.ForeignKey(Label, models.SET_NULL, null=True, related_name="+")
    words = ArrayField(models.TextField())
    # Of its distinct texts, the most typical first.
    text_keys = ArrayField(models.BigIntegerField())
    # The rows that hold those texts, and the subject's rows in all of a run that was sampled.
    rows = models.PositiveIntegerField()
    estimated_rows = models.PositiveIntegerField()
    # The ids of the predictions of its most typical texts.
    typical = ArrayField(models.BigIntegerField())
    found_at = models.DateTimeField(db_default=Now())

    class Meta:
        ordering = ("-estimated_rows", "id")

    def __str__(self) -> str:
        return ", ".join(self.words)

    @property
    def suggested_name(self) -> str:
        return " ".join(self.words[:2]).capitalize()

    @property
    def label_today(self) -> Label | None:
        return self.label and (self.label.merged_into or self.label)
