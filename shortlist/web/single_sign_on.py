"""The pages of single sign-on: going to the provider, and coming back from it."""

import logging
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from shortlist.platform.errors import InputError
from shortlist.platform.models import User
from shortlist.platform.projects import identities
from shortlist.platform.projects.identities import Claims
from shortlist.web import provider
from shortlist.web.pages import POST, Request, signed_in

logger = logging.getLogger(__name__)
# The provider is asked only at sign-in, so this is how long its last word stands.
SESSION_LENGTH = timedelta(hours=12)
STALE = "This sign-in has expired, was used already, or began in another browser."


def ways_in(request: HttpRequest) -> dict[str, Any]:
    """For every template."""
    return {
        "has_provider": bool(settings.OIDC_ISSUER),
        "has_passwords": settings.PASSWORDS,
        "public_url": settings.PUBLIC_URL,
    }


def _with_provider(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @never_cache
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not settings.OIDC_ISSUER:
            return redirect("sign-in")
        try:
            return view(request, **arguments)
        except provider.ProviderError as error:
            return _not_signed_in(request, str(error), error.status)

    return guarded


@require_GET
@_with_provider
def start(request: HttpRequest) -> HttpResponse:
    purpose, afresh = {"next": _next(request)}, "afresh" in request.GET
    return HttpResponseRedirect(provider.begin(request, purpose, afresh=afresh))


@_with_provider
def start_connecting(request: HttpRequest, *, user: User, link_token: str = "") -> HttpResponse:
    """A page leads on, as `form-action` would stop a form's redirect to another site."""
    purpose = {"user": user.pk, "link_token": link_token}
    address = provider.begin(request, purpose, afresh=True)
    return render(request, "accounts/onward.html", {"address": address})


@signed_in(POST)
def connect(request: Request) -> HttpResponse:
    return start_connecting(request, user=request.user)


@signed_in(POST)
def disconnect(request: Request) -> HttpResponse:
    if request.user.is_connected:
        identities.disconnect(request.user)
        messages.success(request, "Single sign-on no longer opens this account.")
    return redirect("password")


@require_GET
@_with_provider
def come_back(request: HttpRequest) -> HttpResponse:
    if (purpose := provider.purpose_of(request)) is None:
        if request.user.is_authenticated:  # Back, or a reload.
            return redirect("projects")
        return _not_signed_in(request, STALE, 400)
    try:
        if address := provider.begin_without_groups(request):
            return HttpResponseRedirect(address)
        claims = provider.finish(request)
    except provider.ProviderError as error:
        # A twin of this request may have signed in, and saving the session that it ended fails.
        request.session.modified = False
        return _not_signed_in(request, str(error), error.status, purpose)
    try:
        if "user" in purpose:
            return _connect(request, claims, purpose["user"], purpose["link_token"])
        _sign_in(request, claims)
        return HttpResponseRedirect(purpose["next"])
    except (PermissionDenied, InputError) as refusal:
        logger.warning("Single sign-on was refused. %s The claims: %s", refusal, claims.summary)
        return _not_signed_in(request, str(refusal), 403, purpose, claims.summary)


def _sign_in(request: HttpRequest, claims: Claims) -> None:
    user, is_new = identities.sign_in(claims)
    enter(request, user)
    if claims.groups is None and (until := identities.staff_until(user)):
        news = f"{user} stays staff until {until:%Y-%m-%d} only. {' '.join(claims.gaps)}"
        logger.warning("%s The claims: %s", news, claims.summary)
        messages.info(request, news)
    if is_new:
        taken = f"The name {claims.name} is taken, so " if str(user) != claims.name else "Welcome: "
        way = "sign in to it and connect it under Sign-in in your menu"
        way = way if settings.PASSWORDS else "ask a superuser for a link to it"
        messages.info(
            request,
            f"{taken}your new account is called {user}. Owners add you to their projects by that "
            f"name. If you had an account already, {way}.",
        )


def _connect(request: HttpRequest, claims: Claims, pk: int, link_token: str) -> HttpResponse:
    if not link_token and request.user.pk != pk:
        raise PermissionDenied("You were signed out meanwhile, so nothing was connected.")
    user = identities.connect(get_object_or_404(User, pk=pk), claims, link_token)
    enter(request, user)
    messages.success(request, f"Single sign-on as {claims.known_as} now opens this account.")
    return redirect("projects" if link_token else "password")


def enter(request: HttpRequest, user: User) -> None:
    """A session that no password opened, and that therefore outlasts turning them off."""
    login(request, user, settings.BACKEND_WITHOUT_PASSWORD)
    request.session.set_expiry(SESSION_LENGTH)


def _next(request: HttpRequest) -> str:
    asked = request.GET.get("next", "")
    is_path = asked.startswith("/") and asked.isprintable()
    return asked if is_path and url_has_allowed_host_and_scheme(asked, None) else "/"


def _not_signed_in(
    request: HttpRequest,
    reason: str,
    status: int,
    purpose: dict[str, Any] | None = None,
    claims: str = "",
) -> HttpResponse:
    """Trying again must not make a new account for somebody who meant to connect theirs."""
    purpose = purpose or {"next": _next(request)}
    context = {
        "reason": reason,
        "claims": claims,
        "was_refused": status == 403,
        "was_connecting": "user" in purpose or request.method == "POST",
        "next": purpose.get("next"),
    }
    return render(request, "accounts/not_signed_in.html", context, status=status)


urlpatterns = [
    path("sign-in/provider/", start, name="provider"),
    path("sign-in/return/", come_back, name="provider-return"),
    path("password/connect/", connect, name="connect"),
    path("password/disconnect/", disconnect, name="disconnect"),
]
