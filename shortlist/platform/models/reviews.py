from django.db import models

from shortlist.platform.models.accounts import User
from shortlist.platform.models.datasets import Row
from shortlist.platform.models.projects import Label, Project
from shortlist.platform.models.runs import Prediction, Run


class Origin(models.TextChoices):
    QUEUE = "queue"
    AUDIT = "audit"
    BULK = "bulk"
    CORRECTION = "correction"


class Review(models.Model):
    """A person's label for a prediction or, as a correction, for a training row.

    Reviews are only appended: undoing one marks it. Without a label, it says that none fits.
    """

    project = models.ForeignKey(Project, models.DO_NOTHING, related_name="reviews")
    row = models.ForeignKey(Row, models.DO_NOTHING, related_name="reviews", db_constraint=False)
    prediction = models.ForeignKey(
        Prediction, models.DO_NOTHING, null=True, related_name="reviews", db_constraint=False
    )
    label = models.ForeignKey(Label, models.DO_NOTHING, null=True, related_name="+")
    label_name = models.TextField(blank=True)
    origin = models.CharField(max_length=10, choices=Origin)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    undone_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Review {self.pk}"


class Hold(models.Model):
    """Keeps a prediction for one reviewer for a while, or, once skipped, away from them."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="holds")
    prediction = models.ForeignKey(
        Prediction, models.DO_NOTHING, related_name="holds", db_constraint=False
    )
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    skipped = models.BooleanField(default=False)
    until = models.DateTimeField()

    def __str__(self) -> str:
        return f"Hold {self.pk}"


class AuditRow(models.Model):
    """An accepted prediction drawn at random for a run's audit. Ids give the order of the draw."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="audit_rows")
    prediction = models.OneToOneField(
        Prediction, models.DO_NOTHING, related_name="audit_row", db_constraint=False
    )

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"Audit row {self.pk}"
