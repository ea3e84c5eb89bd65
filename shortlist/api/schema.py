"""What the OpenAPI schema says of every call."""

from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import force_instance
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers

from shortlist.api.pagination import Pages


class ErrorSerializer(serializers.Serializer[Any]):
    error = serializers.CharField()
    code = serializers.CharField()
    # `fields` is a property of serializers, so the field is declared by name.
    vars()["fields"] = serializers.DictField(
        child=serializers.ListField(child=serializers.CharField())
    )


class Schema(AutoSchema):
    @classmethod
    def of(cls, view: Any) -> "Schema":
        """Of the call that the view is answering. `extend_schema` leaves it on the action."""
        schema: Schema = getattr(getattr(view, view.action), "kwargs", {}).get("schema", cls)()
        schema.view, schema.method = view, view.request.method
        return schema

    def takes_a_body(self) -> bool:
        return self.method in ("POST", "PUT", "PATCH") and self.get_request_serializer() is not None

    def query_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for parameter in self.get_override_parameters():
            if not isinstance(parameter, OpenApiParameter):
                fields.update(force_instance(parameter).fields)
            elif parameter.location == OpenApiParameter.QUERY:
                fields[parameter.name] = serializers.CharField()
        if self.method == "GET" and self._is_list_view():
            paging = Pages().get_schema_operation_parameters(self.view)
            fields |= {parameter["name"]: serializers.CharField() for parameter in paging}
        return fields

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
