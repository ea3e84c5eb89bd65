"""Live rows: their figures and settings, feedback on them, and notices."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from shortlist.api.base import Input, Resource, Text
from shortlist.api.by_field import OneOrSeveral
from shortlist.platform.live import keeping, notices, rows, summary
from shortlist.platform.models import Notice, Project
from shortlist.platform.review import feedback


class KeepingSerializer(Input):
    keeps_live = serializers.BooleanField(
        required=False, help_text="Keep the rows of calls that do not say `store`."
    )
    live_days = serializers.IntegerField(required=False, help_text="Rows are then deleted.")
    keeps_labelled = serializers.BooleanField(
        required=False, help_text="Keep texts that have decisions beyond that, for training."
    )
    audit_share = serializers.FloatField(
        required=False, help_text="The fraction of rows that is drawn to be checked."
    )
    retrain_after = serializers.IntegerField(
        required=False, allow_null=True, help_text="A number of new decisions. Null for never."
    )


class KeepingChangeSerializer(KeepingSerializer):
    delete_answers = serializers.BooleanField(
        default=False, help_text="Go ahead even if people's answers would be deleted sooner."
    )


class ChecksSerializer(Input):
    drawn = serializers.IntegerField(source="checks.drawn")
    checked = serializers.IntegerField(source="checks.checked")
    accuracy = serializers.FloatField(
        source="checks.accuracy",
        allow_null=True,
        help_text="Of accepted rows, by their checks. One that was skipped counts as wrong.",
    )
    unsure_checked = serializers.IntegerField(source="unsure_checks.checked")
    unsure_accuracy = serializers.FloatField(
        source="unsure_checks.accuracy", allow_null=True, help_text="Of the rows sent to review."
    )


class LiveThemeSerializer(Input):
    id = serializers.IntegerField()
    words = serializers.ListField(child=serializers.CharField())
    estimated_rows = serializers.IntegerField()


class DaySerializer(ChecksSerializer):
    date = serializers.DateField()
    rows = serializers.IntegerField()
    accepted = serializers.IntegerField()
    labelled = serializers.IntegerField(help_text="By a review, a check or feedback, at any time.")
    labels = serializers.DictField(
        child=serializers.IntegerField(), help_text="The rows that each was predicted for."
    )
    themes = LiveThemeSerializer(many=True)


class WeekSerializer(ChecksSerializer):
    start = serializers.DateField(source="week.start", help_text="A Monday.")
    model_number = serializers.IntegerField(source="week.model_number")
    target_accuracy = serializers.FloatField(source="week.target")
    audit_share = serializers.FloatField(source="week.share")
    verdict = serializers.ChoiceField(["open", "kept", "broken"])
    is_over = serializers.BooleanField()


class FieldLiveSerializer(Input):
    days = DaySerializer(many=True, help_text="Those that had rows, the oldest first.")
    weeks = WeekSerializer(many=True, help_text="The newest first.")


class LiveQueueSerializer(Input):
    run = serializers.IntegerField(source="run.pk", help_text="For `runs/{id}/next/`.")
    model = serializers.IntegerField(source="run.model_id")
    open = serializers.IntegerField(help_text=f"Counted up to {rows.MOST_COUNTED:,}.")
    checks = serializers.IntegerField()


class NoticeSerializer(serializers.ModelSerializer[Notice]):
    model = serializers.IntegerField(source="model.whole.pk")

    class Meta:
        model = Notice
        fields = ("id", "kind", "message", "model", "comparison", "created_at")


class LiveSerializer(FieldLiveSerializer, KeepingSerializer):
    queues = LiveQueueSerializer(many=True, help_text="One for each model that has live rows.")
    notices = NoticeSerializer(many=True)
    fields = serializers.DictField(  # type: ignore[assignment]
        child=FieldLiveSerializer(), required=False, help_text="Only with several fields."
    )


class PeriodSerializer(Input):
    until = serializers.DateField(required=False, help_text="The last day. Today by default.")
    days = serializers.IntegerField(min_value=1, max_value=summary.MOST_DAYS, default=summary.DAYS)


class FeedbackItemSerializer(Input):
    id = Text()
    label = OneOrSeveral(  # type: ignore[assignment]
        required=False, allow_null=True, help_text="Null when no label fits. Tags are a list."
    )
    fields = serializers.DictField(  # type: ignore[assignment]
        child=OneOrSeveral(allow_null=True), required=False,
        help_text="Beside `label` or instead of it: the labels in other fields, by name.",
    )  # fmt: skip

    def validate(self, attrs: dict[str, Any]) -> feedback.Feedback:
        labels = {"": attrs["label"]} if "label" in attrs else {}
        if not (labels := labels | attrs.get("fields", {})):
            raise serializers.ValidationError({"label": "This field is required."})
        return feedback.Feedback(attrs["id"], labels)


class FeedbackSerializer(Input):
    items = serializers.ListField(child=FeedbackItemSerializer(), max_length=feedback.MAX_ITEMS)


class ReceiptSerializer(Input):
    recorded = serializers.IntegerField()
    unchanged = serializers.IntegerField(
        help_text="The items that had these labels already, or that a person has answered."
    )
    overruled_ids = serializers.ListField(
        child=serializers.CharField(), help_text="A person chose another label, which stands."
    )
    unknown_ids = serializers.ListField(
        child=serializers.CharField(), help_text="They were never stored, or have expired."
    )


class Live(Resource):
    table = Project
    serializer_class = LiveSerializer
    checking = ("give_feedback",)

    def get_object(self, **period: Any) -> dict[str, Any]:
        project = self.project
        by_field = {
            field.name: summary.summary_of(field, **period) for field in summary.fields_of(project)
        }
        first, *others = by_field.values()
        return {
            **{name: getattr(project, name) for name in keeping.Choices.__annotations__},
            "days": first.days,
            "weeks": first.weeks,
            "queues": rows.waiting(project),
            "notices": notices.current(project),
            **({"fields": by_field} if others else {}),
        }

    @extend_schema(parameters=[PeriodSerializer])
    def retrieve(self, request: Request, **path: int) -> Response:
        """The live rows by day, their audit by week, and what waits for people."""
        return self.answer(self.get_object(**self.read_query(PeriodSerializer)))

    @extend_schema(request=KeepingChangeSerializer)
    def partial_update(self, request: Request, **path: int) -> Response:
        """Change what is kept. A shorter time deletes the older rows."""
        keeping.change_keeping(self.user, self.project, **self.read(KeepingChangeSerializer))
        return self.answer(self.get_object())

    @extend_schema(request=FeedbackSerializer, responses=ReceiptSerializer)
    def give_feedback(self, request: Request, **path: int) -> Response:
        """Say which labels stored items ended with. That teaches, and never certifies."""
        receipt = feedback.give_feedback(self.user, self.project, **self.read(FeedbackSerializer))
        return self.answer(receipt, serializer=ReceiptSerializer)


class Notices(Resource):
    table = Notice
    serializer_class = NoticeSerializer

    def destroy(self, request: Request, **path: int) -> Response:
        """Dismiss it, for everybody."""
        notices.dismiss(self.user, self.get_object())
        return Response(status=204)
