"""A form that arrives twice does its work once, however its browser came to send it again.

Django masks the CSRF token anew for each page that it serves. So two posts with the same address,
token and values are one form sent twice, and no template has to ask for this protection.
"""

import hashlib
import json
import time
from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from shortlist.platform import lanes
from shortlist.platform.errors import ConflictError
from shortlist.platform.models import IdempotencyKey, User

PATIENCE_SECONDS = 30
SENT_BEFORE = "That form had already been sent, so it was not carried out a second time."


class ShownOnce(HttpResponse):
    """The answer to a form that did its work but cannot redirect, because it shows a secret."""


def act_once(
    request: HttpRequest, user: User, act: Callable[[], HttpResponseBase]
) -> HttpResponseBase:
    """A form that did its work redirects. After any other answer, it may be sent again."""
    if "csrfmiddlewaretoken" not in request.POST:
        return act()
    key, deadline = _key(request), time.monotonic() + PATIENCE_SECONDS
    while True:
        sent, is_first = IdempotencyKey.objects.get_or_create(user=user, key=key)
        if is_first:
            return _remembered(sent, act)
        if sent.status_code:
            if not sent.response:
                raise ConflictError(SENT_BEFORE)
            messages.info(request, SENT_BEFORE)
            return redirect(sent.response)
        if time.monotonic() > deadline:
            raise ConflictError("That form had already been sent. Look here for its result.")
        with lanes.aside():
            time.sleep(0.05)


def _remembered(sent: IdempotencyKey, act: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    try:
        response = act()
    except BaseException:
        sent.delete()
        raise
    if response.has_header("Location") or isinstance(response, ShownOnce):
        sent.status_code, sent.response = response.status_code, response.get("Location")
        sent.save(update_fields=["status_code", "response"])
    else:
        sent.delete()
    return response


def _key(request: HttpRequest) -> str:
    files = [(file.name, file.size) for file in request.FILES.values()]  # type: ignore[union-attr]
    form = [request.get_full_path(), sorted(request.POST.lists()), files]
    return f"form {hashlib.sha256(json.dumps(form).encode()).hexdigest()}"
