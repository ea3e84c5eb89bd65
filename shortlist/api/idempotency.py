"""`Idempotency-Key`: a POST that is sent again gets its first answer and does nothing more."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, cast

from django.apps import apps
from django.db import transaction
from django.shortcuts import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import IdempotencyKey, Token, User
from shortlist.platform.projects.access import project_id_of

LONGEST_KEY = 255


def answer_once(handler: Callable[..., Response], request: Request, **path: Any) -> Response:
    """The key commits with what the call made. A twin request waits on it; an error frees it."""
    key = request.headers["Idempotency-Key"]
    if len(key) > LONGEST_KEY or not key.isprintable():
        raise InputError(f"An Idempotency-Key takes at most {LONGEST_KEY} printable characters.")
    key, fingerprint = _within_limits(key, cast(Token, request.auth)), _fingerprint(request)
    with transaction.atomic():
        stored, is_new = IdempotencyKey.objects.get_or_create(
            user=cast(User, request.user), key=key, defaults={"fingerprint": fingerprint}
        )
        if is_new:
            stored.project_id = project_id_in(request, path)
            response = handler(request, **path)
            # Secrets are shown once and never stored.
            stored.response = response.data and {
                k: v for k, v in response.data.items() if k != "secret"
            }
            stored.status_code = response.status_code
            stored.save()
            return response
    if stored.fingerprint != fingerprint:
        raise ConflictError("This Idempotency-Key was used for another request. Choose a new one.")
    _require_still_visible(request, path, stored.response)
    return Response(stored.response, stored.status_code, headers={"Idempotent-Replayed": "true"})


def _within_limits(key: str, token: Token) -> str:
    """Only tokens with the same limits share keys. No caller's own key can hold a tab."""
    if not token.is_limited:
        return key
    return f"{token.project_id}\t{token.scope}\t{hashlib.sha256(key.encode()).hexdigest()}"


def _require_still_visible(request: Request, path: dict[str, Any], answer: Any) -> None:
    """The caller must still see what the path names or, if it names nothing, what the call made."""
    view = _view(request)
    for name, pk in (path or {"id": answer["id"]}).items():
        if name == "id":
            get_object_or_404(view.get_queryset(), pk=pk)
        elif name == "run_id":
            view.find_run(pk)
        else:
            view.find(_table(request, name), pk)


def project_id_in(request: Request, path: dict[str, Any]) -> int | None:
    """The project of what the path names, if that lies in one."""
    return next((project_id_of(_table(request, name), pk) for name, pk in path.items()), None)


def _table(request: Request, name: str) -> Any:
    """Of an id in the path."""
    if name == "id":
        return _view(request).table
    return apps.get_model("platform", name.removesuffix("_id"))


def _view(request: Request) -> Any:
    return (request.parser_context or {})["view"]


def _fingerprint(request: Request) -> str:
    """Of the parsed request: a multipart body has another boundary each time it is sent."""
    fields = sorted(request.POST.lists()) if request.FILES or request.POST else request.data
    digest = hashlib.sha256(json.dumps([request.path, fields], sort_keys=True).encode())
    for name in request.FILES:
        file = request.FILES.getlist(name)[-1]
        for chunk in file.chunks():
            digest.update(chunk)
        file.seek(0)
    return digest.hexdigest()
