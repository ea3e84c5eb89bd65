"""Who is calling, and which calls their token may make. A limited one has only those named here.

What it sees within a call is settled by `find_token`, which confines its user.
"""

import re

from django.http import Http404
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.request import Request

from shortlist.platform.models import Scope, Token, User
from shortlist.platform.projects.access import lies_in_projects
from shortlist.platform.projects.accounts import find_token, why_refused

CLASSIFYING = {
    "POST models/{id}/classify/",
    "POST projects/{id}/classify/",
    "POST projects/{id}/feedback/",
}
# A project's token may make these besides the calls that name something in its project.
NAMING_NOTHING = {"GET projects/", "GET me/", "GET llms/"}
# Changing these gives or takes a way in, which would outlast the token.
WAYS_IN = (Token, User)


class BearerAuthentication(TokenAuthentication):
    """The limits are checked here, because a view can replace its permission classes."""

    keyword = "Bearer"

    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        found = super().authenticate(request)
        if found:
            view = (request.parser_context or {})["view"]
            view.headers.update(_headers_about(found[1]))  # The view adds them to any answer.
            _keep_to_limits(found[1], request)
        return found

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = find_token(key)
        if token is None:
            raise AuthenticationFailed(why_refused(key))
        return token.user, token


def _headers_about(token: Token) -> dict[str, str]:
    headers = {"Shortlist-Token-Works-Until": f"{token.works_until:%Y-%m-%dT%H:%M:%SZ}"}
    return headers | ({"Shortlist-Token-Warning": token.warning} if token.stops_soon else {})


def _keep_to_limits(token: Token, request: Request) -> None:
    if not (token.is_limited or token.has_fixed_end):
        return
    call, view = _call_of(request), (request.parser_context or {})["view"]
    table = getattr(view, "table", None)
    if token.scope != Scope.ALL and call not in CLASSIFYING:
        raise PermissionDenied("This token can only classify and send feedback.")
    if table in WAYS_IN and not call.startswith("GET "):
        raise PermissionDenied(
            "A token that is limited or has a fixed end cannot make, renew or revoke tokens, "
            "nor make links."
        )
    if token.project_id is None or call in NAMING_NOTHING:
        return
    if "project_id" in view.kwargs:
        if view.kwargs["project_id"] != token.project_id:
            raise Http404
    elif not (view.kwargs and table and lies_in_projects(table)):
        raise PermissionDenied(f"This token works only within project {token.project_id}.")


def _call_of(request: Request) -> str:
    """As the docs write it."""
    route = request.resolver_match.route if request.resolver_match else ""
    method = "GET" if request.method == "HEAD" else request.method
    return f"{method} {re.sub('<.*?>', '{id}', route.removeprefix('api/v1/'))}"
