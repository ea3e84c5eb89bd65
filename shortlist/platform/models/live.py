"""What live rows need beside the tables that all rows use.

Their texts are the rows of one unlisted dataset a project, and each model's answers are the
predictions of one unlisted run. No table here holds a caller's id.
"""

from hashlib import blake2b
from uuid import UUID

from django.db import models
from django.db.models import Q
from django.utils import timezone

from shortlist.platform.models.datasets import Row
from shortlist.platform.models.projects import Field, Project
from shortlist.platform.models.runs import Comparison, Run
from shortlist.platform.models.training import Model
from shortlist.platform.models.work import Status, Work

ALL_LABELS = 0


def key_of(item_id: str) -> UUID:
    return UUID(bytes=blake2b(item_id.encode(), digest_size=16).digest())


class LiveRow(models.Model):
    # These are written while a caller waits. Checking keys would slow that.
    row = models.OneToOneField(
        Row, models.DO_NOTHING, primary_key=True, related_name="live", db_constraint=False
    )
    project = models.ForeignKey(
        Project, models.CASCADE, related_name="live_rows", db_index=False, db_constraint=False
    )
    # A digest of the caller's id. Null without one, and once the id has come with another text.
    key = models.UUIDField(null=True)
    # The first field of the model that answered it, which a feedback's bare `label` is about.
    field = models.ForeignKey(
        Field, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    created_at = models.DateTimeField()
    # Its time is up, and only its text and people's decisions are kept, for training.
    is_expired = models.BooleanField(default=False, db_default=False)
    # It came while the decisions were locked, so one on its text has yet to be looked for.
    is_unmatched = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["key", "project"], name="one_row_an_id"),)
        indexes = (
            models.Index(fields=["project", "is_expired", "created_at"], name="live_row_age"),
            models.Index(
                fields=["project", "row"], condition=Q(is_unmatched=True), name="live_row_unmatched"
            ),
        )

    def __str__(self) -> str:
        return f"Live row {self.pk}"


class LearntAnswer(models.Model):
    """An answer whose live row has expired, kept only while a model that may have learnt it exists.

    That model holds the text anyway. With this, an erasure can tell whose the text is, and a refit
    can keep the texts of everybody else. No page shows it, and no new model learns it.
    """

    field = models.ForeignKey(Field, models.CASCADE, related_name="learnt_answers")
    # The digest of the id that its row came with, as in `LiveRow.key`.
    key = models.UUIDField(null=True)
    text = models.TextField()
    text_key = models.BigIntegerField()
    ids = models.JSONField(null=True)  # of its label or tags
    source = models.CharField(max_length=10)
    answered_at = models.DateTimeField()
    undone_at = models.DateTimeField(null=True)
    expired_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Learnt answer {self.pk}"


class Tally(models.Model):
    """Counts of a day's live rows in a field. They outlast the rows.

    Each call appends its own, so that no caller waits for another. The sweep folds them into one.
    """

    field = models.ForeignKey(
        Field, models.CASCADE, related_name="tallies", db_index=False, db_constraint=False
    )
    day = models.DateField()
    # The id of the predicted label or tag, or ALL_LABELS. Only that one counts more than `rows`.
    label = models.BigIntegerField(default=ALL_LABELS)
    rows = models.BigIntegerField(default=0)
    accepted = models.BigIntegerField(default=0)
    labelled = models.BigIntegerField(default=0)
    is_folded = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["field", "day", "label"], condition=Q(is_folded=True), name="folded_once"
            ),
        )
        indexes = (
            models.Index(fields=["field"], condition=Q(is_folded=False), name="tally_unfolded"),
        )

    def __str__(self) -> str:
        return f"Tally of {self.day}"


class Week(models.Model):
    """The audit of one model's live rows in one field, from a Monday on."""

    field = models.ForeignKey(Field, models.CASCADE, related_name="weeks")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="weeks")
    model_number = models.PositiveIntegerField()
    start = models.DateField()
    target = models.FloatField()
    # Each of its rows has had this chance to be drawn.
    share = models.FloatField()
    # How often its checks have been drawn anew, and the risk that is left for the present ones.
    attempt = models.PositiveIntegerField(default=0)
    risk = models.FloatField()
    is_broken = models.BooleanField(default=False)

    class Meta:
        ordering = ("-start", "-id")
        constraints = (models.UniqueConstraint(fields=["run", "start"], name="one_week_a_run"),)

    def __str__(self) -> str:
        return f"Week of {self.start}"


class Watch(Work):
    """Looks over a project's live rows now and then, and retrains if the project asks for that."""

    work_kind = "watch"
    is_announced = False

    project = models.OneToOneField(Project, models.CASCADE, related_name="watch")
    # When it last looked for shifts and themes.
    looked_at = models.DateTimeField(default=timezone.now)
    # The id of the newest decision at the last retraining, and how far that has come.
    seen_decision = models.BigIntegerField(default=0)
    candidate = models.ForeignKey(Model, models.SET_NULL, null=True, related_name="+")
    comparison = models.ForeignKey(Comparison, models.SET_NULL, null=True, related_name="+")
    # Since when that retraining has been failing, and when it is tried again.
    set_back_at = models.DateTimeField(null=True)
    retry_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return "The watch over live rows"

    @classmethod
    def ensure(cls, project: Project) -> None:
        cls.objects.get_or_create(project=project, defaults={"status": Status.SUCCEEDED})


class Notice(models.Model):
    """Something about live rows that people should know. A webhook told of it once."""

    class Kind(models.TextChoices):
        BROKEN = "broken"
        SHIFTED = "shifted"
        PROPOSED = "proposed"
        NOT_PROPOSED = "not_proposed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="notices")
    kind = models.CharField(max_length=12, choices=Kind)
    # The part that it is about.
    model = models.ForeignKey(Model, models.CASCADE, related_name="+")
    week = models.OneToOneField(Week, models.CASCADE, null=True, related_name="notice")
    comparison = models.ForeignKey(Comparison, models.SET_NULL, null=True, related_name="+")
    message = models.TextField()
    is_over = models.BooleanField(default=False)
    is_dismissed = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return self.message
