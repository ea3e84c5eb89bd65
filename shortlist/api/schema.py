"""What the OpenAPI schema says of every call."""

from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers


class ErrorSerializer(serializers.Serializer[Any]):
    error = serializers.CharField()
    code = serializers.CharField()
    # `fields` is a property of serializers, so the field is declared by name.
    vars()["fields"] = serializers.DictField(
        child=serializers.ListField(child=serializers.CharField())
    )


class Schema(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        if self.method != "POST":
            return []
        description = "A retry with the same key gets the first answer again, for a day."
        return [OpenApiParameter("Idempotency-Key", str, "header", description=description)]

    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            error = self.resolve_serializer(ErrorSerializer(), "response").ref
            content = {"application/json": {"schema": error}}
            operation["responses"]["default"] = {"description": "An error", "content": content}
        return operation
