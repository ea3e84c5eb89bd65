"""Experiments: their cost, their results, and each cell's predictions."""

from dataclasses import asdict
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from shortlist.api.base import WORK_FIELDS, Input, Reference, Resource, WorkResource
from shortlist.api.training import ModelSerializer
from shortlist.classifiers.presets.variants import META_TRAINING, METHOD_NAMES
from shortlist.jobs import control
from shortlist.platform.erasing import deletion
from shortlist.platform.experiments import downloads, estimates, grids, operations, results
from shortlist.platform.models import Cell, CellPrediction, Dataset, Experiment


def several(child: Any, help_text: str) -> serializers.ListField:
    return serializers.ListField(
        child=child, required=False, max_length=grids.MOST_VALUES, help_text=help_text
    )


class NewExperimentSerializer(Input):
    field = serializers.CharField(required=False, help_text="By default the first of one label.")
    train = Reference(Dataset)
    test = Reference(Dataset, required=False, help_text="Without it, `train` is split.")
    grid = serializers.ChoiceField(
        list(grids.READY_MADE), required=False, help_text="Other fields are laid over this one."
    )
    methods = several(serializers.ChoiceField(METHOD_NAMES), "Required without `grid`.")
    llms = several(
        serializers.CharField(max_length=255),
        "By default the one given to --llm. Empty to compare the selection alone.",
    )
    seeds = several(serializers.IntegerField(), "42 by default.")
    train_sizes = several(serializers.IntegerField(), "Every training row by default.")
    test_size = serializers.IntegerField(required=False, allow_null=True)
    test_subset = serializers.ChoiceField(grids.TEST_SUBSETS, required=False)
    meta_sel_k = several(serializers.IntegerField(), "Also run Meta-Sel with these values of k.")
    meta_training = several(serializers.ChoiceField(list(META_TRAINING)), "And with these sizes.")
    calibrations = several(serializers.ChoiceField(grids.CALIBRATIONS), "Of CICLe.")
    nearest_first = serializers.BooleanField(
        required=False, help_text="Sort CICLe's examples by similarity, as its authors' code does."
    )
    learning_rows = serializers.IntegerField(required=False)
    online = serializers.BooleanField(
        required=False, help_text="Let the learning methods learn from test labels."
    )
    thinking = serializers.BooleanField(
        required=False, help_text="Let the LLMs think before they answer. Each must be able to."
    )


class ExperimentSerializer(serializers.ModelSerializer[Experiment]):
    field: Any = serializers.StringRelatedField()

    class Meta:
        model = Experiment
        fields: tuple[str, ...] = (
            *WORK_FIELDS, "project", "number", "field", "train", "test", "grid", "llms",
            "test_rows", "notes", "llm_calls",
        )  # fmt: skip


class ExperimentResultsSerializer(ExperimentSerializer):
    results = serializers.SerializerMethodField()

    class Meta(ExperimentSerializer.Meta):
        fields = (*ExperimentSerializer.Meta.fields, "results")

    def get_results(self, experiment: Experiment) -> list[dict[str, Any]]:
        return [asdict(result) for result in results.results_of(experiment)]


class ExperimentEstimateSerializer(Input):
    cells = serializers.IntegerField()
    train_rows = serializers.IntegerField()
    test_rows = serializers.IntegerField()
    llm_calls = serializers.IntegerField(help_text="At most.")
    llm_seconds = serializers.FloatField(allow_null=True)
    problem = serializers.CharField()


class Experiments(WorkResource):
    table = Experiment
    repeatable = ("estimate",)

    def rows(self) -> Any:
        return super().rows().select_related("field")

    def get_serializer_class(self) -> Any:
        return ExperimentSerializer if self.action == "list" else ExperimentResultsSerializer

    @extend_schema(request=NewExperimentSerializer, responses={202: ExperimentResultsSerializer})
    def create(self, request: Request, **path: int) -> Response:
        experiment = operations.create_experiment(self.user, self.project, *self._asked_for())
        return self.answer_started(experiment)

    @extend_schema(request=NewExperimentSerializer, responses=ExperimentEstimateSerializer)
    def estimate(self, request: Request, **path: int) -> Response:
        """The LLM calls and time that this experiment would take."""
        estimate = estimates.estimate_experiment(self.user, self.project, *self._asked_for())
        return self.answer(estimate, 200, ExperimentEstimateSerializer)

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    def download_csv(self, request: Request, **path: int) -> Any:
        return downloads.download_results(self.get_object(), "csv")

    @extend_schema(responses={(200, "text/markdown"): OpenApiTypes.STR})
    def download_markdown(self, request: Request, **path: int) -> Any:
        return downloads.download_results(self.get_object(), "md")

    def destroy(self, request: Request, **path: int) -> Response:
        deletion.delete_experiment(self.user, self.get_object())
        return Response(status=204)

    def _asked_for(self) -> tuple[Dataset, Dataset | None, grids.Grid, str]:
        options = self.read(NewExperimentSerializer)
        train, test = options.pop("train"), options.pop("test", None)
        ready_made, field = options.pop("grid", ""), options.pop("field", "")
        return train, test, operations.grid_from(options, ready_made), field


class CellSerializer(serializers.ModelSerializer[Cell]):
    class Meta:
        model = Cell
        fields = ("id", "experiment", "settings", "llm", "train_size", "seed", "facts", "metrics")


class CellPredictionSerializer(serializers.ModelSerializer[CellPrediction]):
    text = serializers.CharField(source="row.text")
    predicted_label = serializers.CharField(source="label")
    prompt = serializers.CharField(source="call.prompt", default="")
    reply = serializers.CharField(source="call.reply", default="")

    class Meta:
        model = CellPrediction
        fields = (
            "position", "text", "true_label", "predicted_label", "shortlist", "examples",
            "examples_with_true_label", "first_examples", "prompt_tokens", "prompt", "reply",
        )  # fmt: skip


class Cells(Resource):
    table = Cell
    serializer_class = CellSerializer
    ordering = "position"

    @extend_schema(responses=CellPredictionSerializer(many=True))
    def predictions(self, request: Request, **path: int) -> Response:
        return self.answer_page(results.predictions_of(self.get_object()), CellPredictionSerializer)

    @extend_schema(request=None, responses={202: ModelSerializer})
    def train(self, request: Request, **path: int) -> Response:
        """Train a model with this cell's method, LLM and seed on the whole training dataset."""
        model = control.start(operations.train_from_cell(self.user, self.get_object()))
        return self.answer(model, 202, ModelSerializer)
