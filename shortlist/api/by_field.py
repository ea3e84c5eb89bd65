"""How a call names a field, and how an answer holds several fields or several labels."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.fields import SkipField

from shortlist.api.base import Input
from shortlist.platform.models.label_values import shown

MOST_NAMES = 2000


@extend_schema_field(
    {"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}
)
class OneOrSeveral(serializers.CharField):
    """A name, or a list of names. A form gives a list by repeating the option."""

    def get_value(self, given: Any) -> Any:
        repeated = given.getlist(self.field_name) if hasattr(given, "getlist") else []
        return repeated if repeated[1:] else super().get_value(given)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        if not isinstance(data, list):
            return super().run_validation(data)
        each = serializers.CharField(
            allow_blank=self.allow_blank, trim_whitespace=self.trim_whitespace
        )
        return serializers.ListField(child=each, max_length=MOST_NAMES).run_validation(data)

    def to_representation(self, value: str) -> Any:
        return shown(value)


class ByField(serializers.DictField):
    """Each part of a model, a run or a row's prediction, under the model's name for its field."""

    def __init__(self, child: serializers.BaseSerializer[Any]) -> None:
        super().__init__(child=child, required=False, help_text="Only with several fields.")

    def get_attribute(self, whole: Any) -> dict[str, Any]:
        if not whole.parts[1:]:
            raise SkipField
        return {part.field_name: part for part in whole.parts}


class FieldChoiceSerializer(Input):
    field = serializers.CharField(
        required=False, allow_blank=True, default="", help_text="Its name. The first by default."
    )
