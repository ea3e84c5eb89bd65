from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q

from shortlist.platform.models import states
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
HAS_CONFIDENCE = Q(confidence__gte=0)
IN_TRAINING = Q(in_training__gt=0)
WRONG = Q(true_label__gt="") & ~Q(true_label=F("predicted_label"))


class RunKind(models.TextChoices):
    # A model classifies a dataset.
    BATCH = "batch"
    # It holds a labelling's guesses. Those have learnt from these very rows, so they measure
    # nothing. Once the labelling has trained a model, that classifies the other rows.
    LABELLING = "labelling"
    # It holds what a model said of live rows, and has no total or metrics.
    LIVE = "live"


class ListedRuns(Wholes):
    def get_queryset(self) -> models.QuerySet[Any]:
        return super().get_queryset().filter(number__isnull=False)


class Run(WorkInParts):
    """The labels of a dataset's rows. `done` counts the rows that have their final answers."""

    work_kind = "run"

    kind = models.CharField(max_length=9, choices=RunKind, default=RunKind.BATCH)
    project = models.ForeignKey(Project, models.CASCADE, related_name="runs")
    field = models.ForeignKey(Field, models.CASCADE, related_name="+")
    # Once it is set, it never changes. Only a labelling's run begins without one.
    model = models.ForeignKey(Model, models.RESTRICT, null=True, related_name="runs")
    dataset = models.ForeignKey(Dataset, models.RESTRICT, related_name="runs")
    # Lists and relations leave out a run without one, but `with_parts` finds it. Live rows never
    # get one, and a labelling's run gets it once its model is ready.
    number = models.PositiveIntegerField(null=True)
    # The labels that a labelling guessed with, in the form of `Model.labels`.
    guessed_labels = models.JSONField(default=list, db_default=[])
    max_llm_calls = models.PositiveIntegerField(null=True)
    llm_calls = models.PositiveIntegerField(default=0)
    # Whether `max_llm_calls` left some of this field's rows unasked.
    rationed = models.BooleanField(default=False, db_default=False)
    # These count the rows as the model and the audit leave them. `runs/counts.py` adds people.
    metrics = models.JSONField(default=dict)
    # Set while its audit certifies the rows that it accepts.
    certified_accuracy = models.FloatField(null=True)
    # Set while workers bring its rows into line with its audit: they have come to this position.
    moved_to = models.IntegerField(null=True)

    objects: ClassVar[models.Manager["Run"]] = ListedRuns()

    class Meta(Work.Meta):
        constraints = (
            models.UniqueConstraint(
                fields=["project", "number"], condition=Q(leader=None), name="run_number"
            ),
            models.UniqueConstraint(fields=["model"], condition=Q(kind="live"), name="live_run"),
        )

    def __str__(self) -> str:
        if self.is_live:
            return f"Live rows of {self.model}"
        return f"Run {self.number}" if self.number else f"Labels of {self.dataset}"

    @property
    def is_live(self) -> bool:
        return self.kind == RunKind.LIVE

    @property
    def is_guessing(self) -> bool:
        """Whether it belongs to a labelling that has no model ready yet."""
        return self.kind == RunKind.LABELLING and self.number is None

    @property
    def trained(self) -> Model:
        """Its model, for work that only a run with one can come to."""
        assert self.model is not None
        return self.model

    @property
    def field_name(self) -> str:
        return self.model.field_name if self.model else self.field.name

    @property
    def labelled_count(self) -> int:
        """The rows whose label in the file can measure this part."""
        return self.dataset.labelled_in(self.field_id) if self.kind == RunKind.BATCH else 0

    @property
    def target_accuracy(self) -> float:
        return (self.model or self.labelling).target_accuracy

    @property
    def labels(self) -> list[dict[str, Any]]:
        """Every label that its predictions can name, in the form of `Model.labels`."""
        learnt = self.model.labels if self.model else []
        names = {label["name"] for label in learnt}
        return [label for label in self.guessed_labels if label["name"] not in names] + learnt

    @property
    def expected_accuracy(self) -> float | None:
        return self.metrics.get("promised_accuracy")

    @cached_property
    def labels_today(self) -> dict[str, Label]:
        """For each name that the model predicts, the label that stands for it today."""
        labels = self.field.current_labels()
        return {label["name"]: labels[label["ids"][0]] for label in self.labels}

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
        known = {pk: label["name"] for label in self.labels for pk in label["ids"]}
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
    """Labels are names from the run's snapshot, so renaming one leaves old results alone."""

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
    # These are the causes of review. `states.py` derives the row's state from them.
    model_reason = models.CharField(max_length=30, blank=True)  # empty if the model accepts it
    # The audit accepts a row that the model held back, or holds back one that it accepted.
    audit_overrules = models.BooleanField(default=False, db_default=False)
    in_theme = models.BooleanField(default=False, db_default=False)
    # A person's answer in another field rules out this label.
    clashes = models.BooleanField(default=False, db_default=False)
    # Its annotation says that no label fits, and was given before a new label.
    answer_is_outdated = models.BooleanField(default=False, db_default=False)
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
    # Not stored: `predictions.mark_hidden` sets it while the text is an open check.
    is_hidden = False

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
                "run", states.QUEUE_ORDER, "row", condition=states.OPEN, name="prediction_queue"
            ),
            models.Index(
                fields=["run", "row"], condition=states.PENDING, name="prediction_pending"
            ),
            models.Index(fields=["run", "row"], condition=WRONG, name="prediction_wrong"),
            models.Index(fields=["run", "row"], condition=IN_TRAINING, name="prediction_trained"),
            models.Index(
                fields=["run", "row"], condition=states.SENT_TO_REVIEW, name="prediction_unsure"
            ),
            models.Index(
                fields=["run", "row"], condition=states.TOUCHED, name="prediction_touched"
            ),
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
    def state(self) -> str:
        return str(states.STATE.of(self))

    @property
    def needs_review(self) -> bool:
        return states.holds(states.NEEDS_REVIEW, self)

    @property
    def review_reason(self) -> str:
        """Why it was sent to review, also once it has been answered. It is empty if it was not."""
        return str(states.REASON.of(self))

    @property
    def urgency(self) -> float:
        return float(states.URGENCY.of(self))

    @property
    def pending(self) -> bool:
        return states.holds(states.PENDING, self)

    @property
    def probabilities(self) -> dict[str, float]:
        return dict(zip(self.top_labels, self.top_probabilities, strict=True))

    @property
    def is_closed(self) -> bool:
        return states.holds(states.CLOSED, self)

    @property
    def is_ruled_out(self) -> bool:
        """Whether an answer in another field rules out its label, and it has no answer itself."""
        return self.clashes and not self.annotation_id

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
