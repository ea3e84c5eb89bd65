"""Every error as one JSON shape: `error` for people, `code` and `fields` for programs."""

import logging
from collections.abc import Iterator
from typing import Any

from django.core import exceptions as django_exceptions
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, JsonResponse, UnreadablePostError
from django.views.decorators.csrf import csrf_exempt
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response

from shortlist.platform.errors import DISK_FULL, ConflictError, InputError, is_disk_full
from shortlist.platform.work import WaitingError

logger = logging.getLogger(__name__)
NOT_FOUND = "There is no such thing in your projects."


def error_body(
    code: str, message: str, fields: dict[str, list[str]] | None = None
) -> dict[str, Any]:
    return {"error": message, "code": code, "fields": fields or {}}


def respond_to(error: Exception, context: dict[str, Any]) -> Response:
    # Imported here: DRF's views load the settings that name this function.
    from rest_framework.views import exception_handler

    if isinstance(error, ValidationError):
        fields: dict[str, list[str]] = {}
        for path, message in _flat(error.detail):
            fields.setdefault(path, []).append(message)
        summary = " ".join(f"{path}: {messages[0]}" for path, messages in list(fields.items())[:5])
        return Response(error_body("invalid", summary, fields), 400)
    if isinstance(error, InputError):
        code, status = ("conflict", 409) if isinstance(error, ConflictError) else ("invalid", 400)
        return Response(
            error_body(code, str(error), {error.field: [str(error)]} if error.field else {}), status
        )
    if isinstance(error, Http404):
        return Response(error_body("not_found", NOT_FOUND), 404)
    if isinstance(error, RecursionError):
        return Response(error_body("invalid", "The request's JSON is nested too deeply."), 400)
    if isinstance(error, UnreadablePostError) and not is_disk_full(error):
        return Response(error_body("invalid", "The request's body did not arrive whole."), 400)
    if isinstance(error, django_exceptions.SuspiciousOperation):
        return Response(
            error_body("invalid", "The request has too many parts, or too large a part."), 400
        )
    if response := exception_handler(error, context):
        response.data = error_body(response.data["detail"].code, str(response.data["detail"]))
        return response
    if is_disk_full(error):
        return Response(error_body("disk_full", DISK_FULL), 507)
    if isinstance(error, WaitingError | OperationalError | InterfaceError):
        message = str(error) if isinstance(error, WaitingError) else "The database does not answer."
        return Response(error_body("unavailable", message), 503, headers={"Retry-After": "5"})
    logger.error("%s raised an error", type(context["view"]).__name__, exc_info=error)
    return Response(
        error_body("server_error", "Shortlist met an unexpected error. Its log says where."), 500
    )


@csrf_exempt
def unknown_path(request: HttpRequest) -> JsonResponse:
    message = "There is no such call. Mind the final slash; /api/v1/docs/ lists the calls."
    return JsonResponse(error_body("not_found", message), status=404)


def _flat(detail: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict | list):
        for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
            nested = isinstance(detail, dict) or not isinstance(inner, str)
            yield from _flat(inner, f"{path}.{key}".lstrip(".") if nested else path)
    else:
        yield path, str(detail)
