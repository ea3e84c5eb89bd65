from django.contrib.postgres.fields import ArrayField
from django.db import models

from shortlist.platform.models.runs import Prediction, Run
from shortlist.platform.models.work import Work


class Audit(Work):
    """A run's one audit. It is active while it moves rows into or out of the review queue."""

    kind = "audit"
    is_announced = False

    run = models.OneToOneField(Run, models.CASCADE, related_name="audit")
    # Fixed before the first check: the target, the risk and the tiers, and then the shuffled
    # predictions that may be checked, each with its first tier.
    design = models.JSONField()
    order = ArrayField(models.BigIntegerField())
    tiers = ArrayField(models.SmallIntegerField())
    # Rows that had a decision up to this id are not part of it.
    last_decision = models.BigIntegerField()
    # Whether it draws checks as they are needed, or only when it is told how many.
    steers = models.BooleanField(default=True)
    is_stopped = models.BooleanField(default=False)

    # What the checks show so far. No checks are left once it is over.
    checks_left = models.PositiveIntegerField(default=0)
    certified_rows = models.PositiveIntegerField(default=0)
    # Whether it has taken over from the model, and the score from which it then accepts rows.
    decides = models.BooleanField(default=False)
    threshold = models.FloatField(null=True)

    def __str__(self) -> str:
        return f"Audit of {self.run}"


class AuditRow(models.Model):
    """A prediction that was drawn to be checked. Ids give the order of the draw."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="audit_rows")
    prediction = models.OneToOneField(
        Prediction, models.DO_NOTHING, related_name="audit_row", db_constraint=False
    )
    # Whether the model had accepted it, so that it tests what the model expects.
    was_accepted = models.BooleanField(default=True)

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"Audit row {self.pk}"
