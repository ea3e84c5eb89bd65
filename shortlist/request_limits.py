"""Refuses a request that is too large before any of its body is read."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse

from shortlist.api.errors import error_body
from shortlist.platform.datasets.intake.options import RAISE_IT, in_units

FORM_OVERHEAD_BYTES = 2**16


def limit_size(
    respond: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        if "chunked" in request.headers.get("Transfer-Encoding", "").lower():
            # Django would read such a body as empty.
            return _refuse(request, 411, "length_required", "Send the body with a Content-Length.")
        if request.content_type == "multipart/form-data":
            limit, what, spare = settings.MAX_FILE_BYTES, "a file", FORM_OVERHEAD_BYTES
        else:
            limit, what, spare = settings.DATA_UPLOAD_MAX_MEMORY_SIZE, "a request", 0
        if length.isdecimal() and int(length) > limit + spare:
            cause = f"This is larger than the limit of {in_units(limit)} {what}."
            return _refuse(request, 413, "too_large", f"{cause} Split it, {RAISE_IT}")
        return respond(request)

    return middleware


def _refuse(request: HttpRequest, status: int, code: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse(error_body(code, message), status=status)
    return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
