"""Reviews, the queue, the audit and doubted labels."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from shortlist.api.base import Input, Resource
from shortlist.api.predictions import (
    ExplainSerializer,
    FiltersSerializer,
    FullPredictionSerializer,
    as_check,
)
from shortlist.jobs import control
from shortlist.platform.models import Annotation, BulkAccept, Doubt, Model, Prediction, Run
from shortlist.platform.review import annotations, audits, doubts, review_queue, reviews, verdicts
from shortlist.platform.runs import explanations
from shortlist.platform.runs.predictions import Filters


class ReviewSerializer(serializers.ModelSerializer[Annotation]):
    label = serializers.CharField(source="label_name")  # type: ignore[assignment]
    origin = serializers.CharField(source="source")
    user: Any = serializers.StringRelatedField(allow_null=True)

    class Meta:
        model = Annotation
        fields = ("id", "prediction", "label", "origin", "user", "created_at", "undone_at")


class NewReviewSerializer(Input):
    label = serializers.CharField(allow_null=True, help_text="Null when no label fits.")  # type: ignore[assignment]
    replaces = serializers.IntegerField(
        required=False,
        allow_null=True,
        help_text="The id of somebody else's review, to overrule it.",
    )


class AcceptedSerializer(Input):
    accepted = serializers.IntegerField()
    bulk_accept = serializers.IntegerField(allow_null=True, help_text="Its id, to undo it by.")


class Reviews(Resource):
    table = Annotation
    serializer_class = ReviewSerializer

    def list(self, request: Request, **path: int) -> Response:
        """What people said of this prediction's text, in any run."""
        prediction = self.find(Prediction, path["prediction_id"])
        said = annotations.decisions(prediction.run.project).filter(
            text_key=prediction.row.text_key
        )
        return self.answer_page(said.select_related("user", "label"))

    @extend_schema(request=NewReviewSerializer)
    def create(self, request: Request, **path: int) -> Response:
        prediction = self.find(Prediction, path["prediction_id"])
        # Only `next` hides the model's answer.
        blind = prediction.holds.filter(user=self.user).exists()
        given = self.read(NewReviewSerializer)
        review = reviews.review_prediction(self.user, prediction, blind=blind, **given)
        control.follow_up(prediction.run)
        return self.answer(review, 201)

    @extend_schema(request=None)
    def undo(self, request: Request, **path: int) -> Response:
        reviews.undo_review(self.user, self.get_object())
        return self.answer(self.get_object())


class BulkAccepts(Resource):
    table = BulkAccept
    serializer_class = AcceptedSerializer

    @extend_schema(request=FiltersSerializer, responses=AcceptedSerializer)
    def accept_all(self, request: Request, **path: int) -> Response:
        """Close every open row that matches the filters, with its predicted label."""
        run = self.find(Run, path["run_id"])
        accept = reviews.accept_all(self.user, run, Filters(**self.read(FiltersSerializer)))
        return Response(
            {"accepted": accept.rows if accept else 0, "bulk_accept": accept and accept.pk}
        )

    def destroy(self, request: Request, **path: int) -> Response:
        """Undo it: its rows are open again."""
        reviews.undo_accept(self.user, self.get_object())
        return Response(status=204)


class QueueChoiceSerializer(ExplainSerializer):
    audit = serializers.BooleanField(default=False, help_text="Take only the audit's checks.")
    forget_skips = serializers.BooleanField(default=False)


class NextSerializer(Input):
    prediction = FullPredictionSerializer(allow_null=True)
    blind = serializers.BooleanField(
        help_text="The row is an audit's check, so all that tells of the model's answer is null."
    )


class AuditSerializer(Input):
    drawn = serializers.IntegerField()
    checked = serializers.IntegerField()
    checks_left = serializers.IntegerField(allow_null=True, help_text="Null until it is started.")
    accuracy = serializers.FloatField(allow_null=True)
    interval = serializers.ListField(child=serializers.FloatField(), allow_null=True)
    promised_accuracy = serializers.FloatField(allow_null=True, help_text="What the model expects.")
    target_accuracy = serializers.FloatField()
    certified_rows = serializers.IntegerField()
    verdict = serializers.ChoiceField(["open", "kept", "broken"])


class DrawSerializer(Input):
    rows = serializers.IntegerField(
        min_value=1, max_value=audits.MAX_ROWS, required=False,
        help_text="Draw just so many more. Without it, checks are drawn as they are needed.",
    )  # fmt: skip
    stop = serializers.BooleanField(default=False, help_text="Settle for what is certified now.")


class Queue(Resource):
    table = Run
    serializer_class = AuditSerializer

    @extend_schema(request=QueueChoiceSerializer, responses=NextSerializer)
    def next(self, request: Request, **path: int) -> Response:
        """An audit's next check, or else the most useful row. It is yours for ten minutes."""
        run, choice = self.get_object(), self.read(QueueChoiceSerializer)
        if choice["forget_skips"]:
            review_queue.forget_skips(self.user, run)
        handed = review_queue.hand_out(self.user, run, audit=choice["audit"])
        if choice["explain"] and not handed.blind:
            explanations.explain(run.model, handed.predictions)
        shown = as_check if handed.blind else lambda row: FullPredictionSerializer(row).data
        prediction = shown(handed.predictions[0]) if handed.predictions else None
        return Response({"prediction": prediction, "blind": handed.blind})

    @extend_schema(request=None, responses={204: None})
    def skip(self, request: Request, **path: int) -> Response:
        review_queue.skip(self.user, self.find(Prediction, path["prediction_id"]))
        return Response(status=204)

    def audit(self, request: Request, **path: int) -> Response:
        """How far the audit is, and what it has certified."""
        return self.answer(verdicts.audit_state(self.get_object()))

    @extend_schema(request=DrawSerializer)
    def draw(self, request: Request, **path: int) -> Response:
        """Start the audit, go on with it, or stop it."""
        run, asked = self.get_object(), self.read(DrawSerializer)
        if asked["stop"]:
            control.start(audits.stop_audit(self.user, run))
        else:
            control.start(audits.draw_audit(self.user, run, asked.get("rows")))
        return self.audit(request)


class DoubtSerializer(serializers.ModelSerializer[Doubt]):
    text = serializers.CharField(source="row.text")
    position = serializers.IntegerField(source="row.position")
    dataset = serializers.IntegerField(source="row.dataset_id")
    label = serializers.CharField(source="file_label_name")  # type: ignore[assignment]
    suggested_label = serializers.CharField(source="label.name")
    held_out = serializers.BooleanField(help_text="A correction is recorded, but not trained on.")

    class Meta:
        model = Doubt
        fields = (
            "id",
            "dataset",
            "position",
            "text",
            "label",
            "suggested_label",
            "score",
            "held_out",
        )


class CorrectionSerializer(Input):
    label = serializers.CharField()  # type: ignore[assignment]


class Doubts(Resource):
    table = Doubt
    serializer_class = DoubtSerializer
    ordering = "id"

    def list(self, request: Request, **path: int) -> Response:
        """Training rows whose label is likely wrong, the most doubtful first."""
        found = doubts.open_doubts(self.find(Model, path["model_id"]))
        named = found.annotate(file_label_name=annotations.file_label_of(column="label__name"))
        return self.answer_page(named.select_related("row", "label").defer("row__cells"))

    @extend_schema(request=CorrectionSerializer, responses={201: ReviewSerializer})
    def correct(self, request: Request, **path: int) -> Response:
        decision = doubts.correct(self.user, self.get_object(), **self.read(CorrectionSerializer))
        return self.answer(decision, 201, ReviewSerializer)
