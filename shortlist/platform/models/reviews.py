from django.db import models

from shortlist.platform.models.accounts import User
from shortlist.platform.models.runs import Prediction, Run


class BulkAccept(models.Model):
    """Closes many rows of a run at once. It teaches no model and overrules nobody."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="bulk_accepts")
    rows = models.PositiveIntegerField()
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Bulk accept {self.pk}"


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
