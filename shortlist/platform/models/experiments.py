from django.db import models

from shortlist.classifiers.presets.variants import Variant
from shortlist.platform.models.datasets import Dataset, Row
from shortlist.platform.models.llm import LLMCall
from shortlist.platform.models.projects import Field, Project
from shortlist.platform.models.work import Work


class Experiment(Work):
    """A grid of methods, LLMs, sizes and seeds, compared on the same rows."""

    work_kind = "experiment"

    project = models.ForeignKey(Project, models.CASCADE, related_name="experiments")
    field = models.ForeignKey(Field, models.CASCADE, related_name="experiments")
    number = models.PositiveIntegerField()
    train = models.ForeignKey(Dataset, models.RESTRICT, related_name="experiments")
    # The same as `train` when Shortlist splits one dataset.
    test = models.ForeignKey(Dataset, models.RESTRICT, related_name="tested_in")
    grid = models.JSONField()
    # By name, each LLM as its server described it at the start, digest included.
    llms = models.JSONField(default=dict)
    test_rows = models.IntegerField(default=0)
    # Sentences on what the split left out.
    notes = models.JSONField(default=list)
    # Only those sent to a server. A reused answer is free.
    llm_calls = models.IntegerField(default=0)

    class Meta(Work.Meta):
        constraints = (
            models.UniqueConstraint(fields=["project", "number"], name="experiment_number"),
        )

    def __str__(self) -> str:
        return f"Experiment {self.number}"


class Split(models.Model):
    """The rows that all cells of an experiment share, and its snapshot of the labels."""

    experiment = models.OneToOneField(Experiment, models.CASCADE, related_name="split")
    train_ids = models.JSONField()
    test_ids = models.JSONField()
    label_names = models.JSONField()  # by label id, with merges applied
    descriptions = models.JSONField()

    def __str__(self) -> str:
        return f"Split {self.pk}"


class Cell(models.Model):
    """One method with one LLM (or none), training size and seed. Finished once it has metrics."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="cells")
    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="cells")
    settings = models.JSONField()
    llm = models.CharField(max_length=255, blank=True)
    train_size = models.IntegerField()
    seed = models.BigIntegerField()
    # The arrays that `auto` fitted, on their way from a CPU worker to an LLM worker.
    file = models.FileField(max_length=255, blank=True)
    # What the method learned. Empty until it has made its choice for every test row.
    facts = models.JSONField(default=dict)
    metrics = models.JSONField(default=dict)
    # A byte for each test row, 1 where it was right. Empty for a selector without an LLM.
    correct = models.BinaryField(default=b"")

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"{self.variant} with {self.llm or 'no LLM'}"

    @property
    def variant(self) -> Variant:
        return Variant.from_json(self.settings)


class CellPrediction(models.Model):
    """One test row of one cell."""

    cell = models.ForeignKey(Cell, models.CASCADE, related_name="predictions", db_index=False)
    position = models.IntegerField()
    row = models.ForeignKey(
        Row, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    true_label = models.TextField()
    # Empty after an invalid answer, and for a selector without an LLM.
    label = models.TextField(blank=True)
    # The method's own label stands whichever candidate the LLM picks.
    overruled = models.BooleanField(default=False)
    shortlist = models.JSONField(null=True)
    # Kept only until the LLM has answered it.
    question = models.JSONField(null=True)
    call = models.ForeignKey(
        LLMCall, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    # Without an LLM, what would have been asked: the tokens are then an estimate.
    asks = models.BooleanField()
    prompt_tokens = models.IntegerField(default=0)
    examples = models.IntegerField(default=0)
    examples_with_true_label = models.IntegerField(default=0)
    first_examples = models.JSONField(default=list)
    selection_seconds = models.FloatField()

    class Meta:
        ordering = ("position",)
        constraints = (
            models.UniqueConstraint(fields=["cell", "position"], name="one_prediction_a_cell_row"),
        )

    def __str__(self) -> str:
        return f"Test row {self.position + 1}"
