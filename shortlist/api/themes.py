"""A run's new subjects."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from shortlist.api.base import Input, Resource
from shortlist.api.by_field import FieldChoiceSerializer
from shortlist.jobs import control
from shortlist.platform.models import Theme, ThemeScan
from shortlist.platform.projects.fields import part_named
from shortlist.platform.runs import theme_scans, themes


class TypicalTextSerializer(Input):
    prediction = serializers.IntegerField(source="id")
    text = serializers.CharField(help_text=f"Its first {themes.SHOWN_CHARACTERS} characters.")


class ThemeSerializer(serializers.ModelSerializer[Theme]):
    run = serializers.IntegerField(source="run.whole.pk")
    suggested_name = serializers.CharField()
    texts = TypicalTextSerializer(many=True, help_text="The most typical first.")
    label: Any = serializers.StringRelatedField(source="label_today", allow_null=True)

    class Meta:
        model = Theme
        fields = (
            "id", "run", "words", "texts", "rows", "estimated_rows", "suggested_name", "label",
        )  # fmt: skip


class ThemeScanSerializer(serializers.ModelSerializer[ThemeScan]):
    sampled = serializers.BooleanField(source="is_sampled")
    themes = ThemeSerializer(many=True, help_text="The largest first.")

    class Meta:
        model = ThemeScan
        fields = ("status", "error", "sampled", "themes")


class ThemeNameSerializer(Input):
    name = serializers.CharField(required=False, help_text="The suggested name if left out.")


class QueuedThemeSerializer(Input):
    theme = ThemeSerializer()
    queued = serializers.IntegerField(help_text="The rows that this call put first in the queue.")


class Themes(Resource):
    table = Theme
    serializer_class = ThemeScanSerializer

    @extend_schema(parameters=[FieldChoiceSerializer])
    def scan(self, request: Request, **path: int) -> Response:
        """Subjects that the model has no label for. Poll it until `status` is `succeeded`."""
        scan: Any = self._scan()
        if scan.is_active:
            control.start(scan)
        scan.themes = themes.themes_of(scan.run)
        return self.answer(scan)

    @extend_schema(request=None, parameters=[FieldChoiceSerializer])
    def resume(self, request: Request, **path: int) -> Response:
        """Look again after a scan that failed or was cancelled."""
        control.resume(self.user, self._scan())
        return self.scan(request, **path)

    @extend_schema(request=ThemeNameSerializer, responses=QueuedThemeSerializer)
    def make_label(self, request: Request, **path: int) -> Response:
        """Make the theme a label, and put its rows first in the review queue."""
        theme = self.get_object()
        name = self.read(ThemeNameSerializer).get("name", theme.suggested_name)
        queued = themes.make_label(self.user, theme, name)
        made = {"theme": themes.with_texts([theme])[0], "queued": queued}
        return self.answer(made, serializer=QueuedThemeSerializer)

    def _scan(self) -> ThemeScan:
        run = self.find_run(self.kwargs["run_id"])
        return theme_scans.scan_of(part_named(run, self.read_query(FieldChoiceSerializer)["field"]))
