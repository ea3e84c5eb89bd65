from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q

from shortlist.platform.models.accounts import User
from shortlist.platform.models.datasets import Dataset, Row
from shortlist.platform.models.label_values import named, renamed
from shortlist.platform.models.llm import LLMCall
from shortlist.platform.models.projects import Field, Label, Project
from shortlist.platform.models.training import Model
from shortlist.platform.models.work import Wholes, Work, WorkInParts

if TYPE_CHECKING:
    from shortlist.classifiers import Explanation

# Filters use these very conditions, so that PostgreSQL can answer them from the partial indexes.
PENDING = Q(llm_gain__isnull=False)
CLOSED = Q(annotation__isnull=False) | Q(bulk_accept__isnull=False)
UNCLOSED = Q(annotation__isnull=True, bulk_accept__isnull=True, llm_gain__isnull=True)
IN_QUEUE = Q(needs_review=True) & UNCLOSED
HAS_CONFIDENCE = Q(confidence__gte=0)
IN_TRAINING = Q(in_training__gt=0)
CLASHED = Q(needs_review=True, reason_before_clash__isnull=False)
WRONG = Q(true_label__gt="") & ~Q(true_label=F("predicted_label"))


class Student(models.TextChoices):
    LEARNING = "learning"
    TOOK_OVER = "took_over"
    NOT_USED = "not_used"


class ListedRuns(Wholes):
    def get_queryset(self) -> models.QuerySet[Any]:
        return super().get_queryset().filter(is_live=False)


class Run(WorkInParts):
    """A model applied to a dataset. `done` counts the rows that have their final answers."""

    kind = "run"

    project = models.ForeignKey(Project, models.CASCADE, related_name="runs")
    model = models.ForeignKey(Model, models.RESTRICT, related_name="runs")
    dataset = models.ForeignKey(Dataset, models.RESTRICT, related_name="runs")
    number = models.PositiveIntegerField()
    max_llm_calls = models.PositiveIntegerField(null=True)
    llm_calls = models.PositiveIntegerField(default=0)
    # Whether `max_llm_calls` left some of this field's rows unasked.
    rationed = models.BooleanField(default=False, db_default=False)
    # In a large run, the model that is trained on the LLM's first answers. It may take over.
    student = models.ForeignKey(Model, models.SET_NULL, null=True, related_name="+")
    student_state = models.CharField(max_length=10, blank=True, choices=Student, db_default="")
    student_note = models.TextField(blank=True, db_default="")  # what came of it, and why
    # The first position of each chunk that a student has taken over and has yet to classify.
    stale_chunks = ArrayField(models.IntegerField(), default=list, db_default=[])
    metrics = models.JSONField(default=dict)
    # Set while its audit certifies the rows that it accepts.
    certified_accuracy = models.FloatField(null=True)
    # It holds what its model said of live rows, and has no number, total or metrics. Lists and
    # relations leave it out, but `with_parts` finds it.
    is_live = models.BooleanField(default=False, db_default=False)

    objects: ClassVar[models.Manager["Run"]] = ListedRuns()

    class Meta(Work.Meta):
        constraints = (
            models.UniqueConstraint(
                fields=["project", "number"],
                condition=Q(leader=None, is_live=False),
                name="run_number",
            ),
            models.UniqueConstraint(fields=["model"], condition=Q(is_live=True), name="live_run"),
        )

    def __str__(self) -> str:
        return f"Live rows of {self.model}" if self.is_live else f"Run {self.number}"

    @property
    def field(self) -> Field:
        return self.model.field

    @property
    def field_name(self) -> str:
        return self.model.field_name

    @property
    def labelled_count(self) -> int:
        """The rows that the file labels in this part's field."""
        return self.dataset.labelled_in(self.model.field_id)

    @property
    def promise(self) -> str:
        """What stands behind its accepted rows: its audit, only its model, or nothing."""
        if self.certified_accuracy:
            return "certified"
        return "expected" if self.expected_accuracy else "none"

    @property
    def expected_accuracy(self) -> float | None:
        return self.metrics.get("promised_accuracy")

    @cached_property
    def labels_today(self) -> dict[str, Label]:
        """For each name that the model predicts, the label that stands for it today."""
        labels = self.field.current_labels()
        return {label["name"]: labels[label["ids"][0]] for label in self.model.labels}

    @cached_property
    def _names_today(self) -> dict[str, str]:
        return {name: label.name for name, label in self.labels_today.items()}

    def as_today(self, predicted: str) -> str:
        return renamed(predicted, self._names_today)

    @cached_property
    def label_names(self) -> dict[int, str]:
        """What this run calls each label, by id, so that a label has one name in its results.

        That is the model's name for it, and today's for a label that the model lacks.
        """
        known = {pk: label["name"] for label in self.model.labels for pk in label["ids"]}
        merged = {label: name for name, label in self.labels_today.items()}
        return {
            pk: known.get(pk) or known.get(label.pk) or merged.get(label, label.name)
            for pk, label in self.field.current_labels().items()
        }


class Route(models.TextChoices):
    BASE = "base", "Base classifier"
    LLM = "llm", "LLM"
    FALLBACK = "fallback", "Fallback"


class InTraining(models.IntegerChoices):
    NO = 0
    FITTED = 1
    HELD_OUT = 2


class Prediction(models.Model):
    """Labels are names from the model's snapshot, so renaming one leaves old results alone."""

    # Predictions come and go a run at a time, in SQL. Checking a key for each would slow both.
    run = models.ForeignKey(
        Run, models.DO_NOTHING, related_name="predictions", db_index=False, db_constraint=False
    )
    row = models.ForeignKey(
        Row, models.DO_NOTHING, related_name="predictions", db_index=False, db_constraint=False
    )
    llm_call = models.ForeignKey(
        LLMCall, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    # The person's decision that stands for this text, wherever in the project it was made.
    annotation = models.ForeignKey(
        "Annotation",
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_index=False,
        db_constraint=False,
    )
    bulk_accept = models.ForeignKey(
        "BulkAccept",
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_index=False,
        db_constraint=False,
    )
    confidence = models.FloatField()
    priority = models.FloatField()
    novelty = models.FloatField()
    # Set while the row waits for the LLM: how much an answer is expected to help.
    llm_gain = models.FloatField(null=True)
    in_training = models.SmallIntegerField(choices=InTraining)
    needs_review = models.BooleanField()
    review_reason = models.CharField(max_length=30, blank=True)
    # Set once a person's answer in another field has ruled out this label: how the row would stand
    # without that answer. An empty reason says that it would be accepted.
    reason_before_clash = models.CharField(max_length=30, blank=True, null=True)  # noqa: DJ001
    priority_before_clash = models.FloatField(null=True)
    decided_by = models.CharField(max_length=8, choices=Route)
    # Empty for a row that could not be classified.
    predicted_label = models.TextField(blank=True)
    base_label = models.TextField(blank=True)
    true_label = models.TextField(blank=True)
    shortlist = ArrayField(models.TextField())
    top_labels = ArrayField(models.TextField())
    top_probabilities = ArrayField(models.FloatField())
    # Not stored: `explanations.explain` sets it.
    explanation: "Explanation | None" = None

    class Meta:
        constraints = (models.UniqueConstraint(fields=["run", "row"], name="one_prediction_a_row"),)
        indexes = (
            # Only the index above may serve a query on the run alone. While a run is too new for
            # the planner's statistics, any such index looks free, and each chunk would scan it all.
            models.Index(fields=["predicted_label", "run", "row"], name="prediction_label"),
            models.Index(
                fields=["run", "confidence"], condition=HAS_CONFIDENCE, name="prediction_confidence"
            ),
            models.Index(
                fields=["run", "-priority", "row"], condition=IN_QUEUE, name="prediction_queue"
            ),
            models.Index(fields=["run", "row"], condition=PENDING, name="prediction_pending"),
            models.Index(fields=["run", "row"], condition=WRONG, name="prediction_wrong"),
            models.Index(fields=["run", "row"], condition=IN_TRAINING, name="prediction_trained"),
            models.Index(
                fields=["run", "row"], condition=Q(needs_review=True), name="prediction_unsure"
            ),
            models.Index(fields=["run", "row"], condition=CLOSED, name="prediction_closed"),
            models.Index(
                fields=["run", "decided_by", "row"],
                condition=Q(decided_by__in=["llm", "fallback"]),
                name="prediction_route",
            ),
            models.Index(
                fields=["llm_call"], condition=Q(llm_call__isnull=False), name="prediction_call"
            ),
        )

    def __str__(self) -> str:
        return f"Prediction {self.pk}"

    @cached_property
    def parts(self) -> list["Prediction"]:
        """Its row's prediction in each field. `predictions.with_parts` fills in many at once."""
        found = (
            self if part == self.run else part.predictions.filter(row=self.row_id).first()
            for part in self.run.parts
        )
        return [each for each in found if each]

    @property
    def field(self) -> Field:
        return self.run.field

    @property
    def field_name(self) -> str:
        return self.run.field_name

    @property
    def is_open(self) -> bool:
        return self.needs_review and not (self.is_closed or self.pending)

    @property
    def pending(self) -> bool:
        return self.llm_gain is not None

    @property
    def probabilities(self) -> dict[str, float]:
        return dict(zip(self.top_labels, self.top_probabilities, strict=True))

    @property
    def is_closed(self) -> bool:
        return bool(self.annotation_id or self.bulk_accept_id)

    @property
    def is_ruled_out(self) -> bool:
        """By a person's answer in another field, and nobody has answered this one yet."""
        return self.reason_before_clash is not None and not self.annotation_id

    @property
    def reviewed_label(self) -> str | None:
        """None until reviewed or accepted in bulk; empty when a person said that no label fits."""
        return self.final_label if self.is_closed else None

    @property
    def final_label(self) -> str:
        if self.annotation:
            return named(self.annotation.ids, self.run.label_names)
        return "" if self.is_ruled_out else self.predicted_label


class Comparison(models.Model):
    """Two runs over one labelled dataset."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="comparisons")
    baseline = models.ForeignKey(Run, models.CASCADE, related_name="+")
    candidate = models.ForeignKey(Run, models.CASCADE, related_name="+")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"{self.candidate.model} against {self.baseline.model}"

    @property
    def unfinished_run(self) -> Run | None:
        return next((run for run in (self.baseline, self.candidate) if not run.is_ready), None)
