"""Erasures: what one would touch, starting it, and its record."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from shortlist.api.base import WORK_FIELDS, Input, Reference, Text, WorkResource
from shortlist.platform.erasing import erasures, summary
from shortlist.platform.erasing.finding import Search
from shortlist.platform.models import Dataset, Erasure, Role
from shortlist.platform.projects.access import require


class NamedSerializer(Input):
    id = serializers.IntegerField()
    name = serializers.CharField()


class TouchedWorkSerializer(NamedSerializer):
    deleted = serializers.BooleanField(help_text="None of its rows is left.")


class TouchedDatasetSerializer(TouchedWorkSerializer):
    rows = serializers.IntegerField()


class TouchedModelSerializer(NamedSerializer):
    outcome = serializers.ChoiceField(
        [*summary.OUTCOMES], help_text="The first two are yet to come."
    )
    lost_labels = serializers.ListField(
        child=serializers.CharField(), help_text="No row that remains teaches them."
    )


class UnsearchedSerializer(Input):
    name = serializers.CharField()
    reason = serializers.CharField()
    columns = serializers.ListField(
        child=serializers.CharField(), help_text="Its other columns that hold one of the values."
    )


class TouchedSerializer(Input):
    rows = serializers.IntegerField(help_text="With `live_rows` and `copies`.")
    live_rows = serializers.IntegerField()
    expired_rows = serializers.IntegerField(help_text="Live rows that only models still hold.")
    copies = serializers.IntegerField(help_text="Rows that have the text of one that is named.")
    shared_texts = serializers.IntegerField(help_text="They stay, in somebody else's rows.")
    set_aside_rows = serializers.IntegerField()
    annotations = serializers.IntegerField()
    answers = serializers.IntegerField(
        allow_null=True, help_text="The annotations that people or programs gave."
    )
    predictions = serializers.IntegerField()
    datasets = TouchedDatasetSerializer(many=True)
    runs = TouchedWorkSerializer(many=True)
    experiments = TouchedWorkSerializer(many=True)
    models = TouchedModelSerializer(many=True)
    lost_texts = serializers.IntegerField(
        help_text="Learnt from rows that went under 0.4.0 or earlier. A refit cannot keep them."
    )
    programs = serializers.CharField(help_text="Which programs will get errors. Empty for none.")
    unsearched = UnsearchedSerializer(many=True, help_text="Where it could not look.")
    uploads = NamedSerializer(
        many=True,
        help_text="Not imported. A preview lists those to search, a record the discarded.",
    )
    prompts = serializers.IntegerField(allow_null=True, help_text="Null until they are searched.")
    replays = serializers.IntegerField(allow_null=True)


class ErasureSerializer(serializers.ModelSerializer[Erasure]):
    created_by = serializers.CharField(allow_null=True)
    touched = TouchedSerializer(
        source="touched_so_far", allow_null=True, help_text="Null until the rows are erased."
    )

    class Meta:
        model = Erasure
        fields = (*WORK_FIELDS, "project", "created_by", "by", "column", "value_count", "touched")


class SearchSerializer(Input):
    column = serializers.CharField(
        required=False, trim_whitespace=False, help_text="Of any dataset. `text` is every row's."
    )
    values = serializers.ListField(child=Text(), required=False)
    item_ids = serializers.ListField(
        child=Text(), required=False, help_text="The ids that came with `items`."
    )
    dataset = Reference(Dataset, required=False, help_text="All of its rows.")


class Erasures(WorkResource):
    table = Erasure
    serializer_class = ErasureSerializer
    repeatable = ("preview",)

    def get_object(self) -> Any:
        erasure = super().get_object()
        require(self.user, erasure.project, Role.OWNER)
        return erasure

    def list(self, request: Request, **path: int) -> Response:
        require(self.user, self.project, Role.OWNER)
        return super().list(request, **path)

    @extend_schema(request=SearchSerializer, responses={202: ErasureSerializer})
    def create(self, request: Request, **path: int) -> Response:
        """Erase rows by `column` and `values`, by `item_ids` or by `dataset`, for good."""
        return self.answer_started(erasures.create_erasure(self.user, self._search()))

    @extend_schema(request=SearchSerializer, responses=TouchedSerializer)
    def preview(self, request: Request, **path: int) -> Response:
        """What the same body would erase. It changes nothing."""
        return self.answer(erasures.preview(self._search()), serializer=TouchedSerializer)

    def _search(self) -> Search:
        return erasures.search_for(self.user, self.project, **self.read(SearchSerializer))
