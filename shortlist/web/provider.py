"""OpenID Connect's code flow, by Authlib, with discovery, PKCE, state and nonce.

Authlib is imported late, so that a server without a provider never loads it.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from shortlist.platform import lanes
from shortlist.platform.projects.identities import EVERYBODY, Claims

logger = logging.getLogger(__name__)
TIMEOUT_SECONDS = 10


class ProviderError(Exception):
    """The message is for the user, and `status` for their page."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def begin(request: HttpRequest, purpose: dict[str, Any], *, afresh: bool) -> str:
    """Where to send the browser. With `afresh`, the provider asks again who is there."""
    return _begin(request, purpose, afresh=afresh, may_ask_for_groups=True)


def begin_without_groups(request: HttpRequest) -> str | None:
    """Where to send the browser once more, if the provider has refused the scope `groups`.

    Keycloak offers every scope of its realm, also those that this client may not ask for.
    """
    attempt = _attempt(request)
    if not (attempt and attempt.get("asks_for_groups")):
        return None
    if request.GET.get("error") != "invalid_scope":
        return None
    return _begin(request, attempt["purpose"], afresh=attempt["afresh"], may_ask_for_groups=False)


def purpose_of(request: HttpRequest) -> dict[str, Any] | None:
    """What `begin` was given, if this browser began the attempt and has not finished it."""
    attempt = _attempt(request)
    return attempt and attempt["purpose"]


def finish(request: HttpRequest) -> Claims:
    client = _client()
    with _asking():
        token = client.authorize_access_token(request)
        if "id_token" not in token:
            raise ValueError("It holds no ID token.")
        more = _user_info(client, token)
        return Claims.of(token["userinfo"], more or {}, lacks_user_info=more is None)


def _begin(
    request: HttpRequest, purpose: dict[str, Any], *, afresh: bool, may_ask_for_groups: bool
) -> str:
    client, path = _client(), reverse("provider-return")
    back = settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
    with _asking():
        asks = _wants_groups(client.load_server_metadata()) and may_ask_for_groups
        scope = "openid profile email groups" if asks else "openid profile email"
        prompt = {"prompt": "login"} if afresh else {}
        attempt = client.create_authorization_url(back, scope=scope, **prompt)
    kept = {"purpose": purpose, "afresh": afresh, "asks_for_groups": asks}
    client.save_authorize_data(request, redirect_uri=back, **kept, **attempt)
    return attempt["url"]


def _attempt(request: HttpRequest) -> dict[str, Any] | None:
    return _client().framework.get_state_data(request.session, request.GET.get("state"))


def _user_info(client: Any, token: dict[str, Any]) -> Mapping[str, Any] | None:
    """Many providers keep names and groups out of the ID token. Returns None if asking fails."""
    from authlib.common.errors import AuthlibBaseError
    from requests import RequestException

    try:
        return client.userinfo(token=token) if "userinfo_endpoint" in client.server_metadata else {}
    except (RequestException, AuthlibBaseError, ValueError, TypeError) as error:
        logger.warning("The provider's user info could not be read: %r", str(error)[:400])
        return None


def _client() -> Any:
    """A new one each time. Its discovery then shows that the provider is up, and has new keys."""
    from authlib.integrations.django_client import OAuth

    return OAuth().register(
        "provider",
        issuer=settings.OIDC_ISSUER,
        server_metadata_url=f"{settings.OIDC_ISSUER.rstrip('/')}/.well-known/openid-configuration",
        client_id=settings.OIDC_CLIENT_ID,
        client_secret=settings.OIDC_CLIENT_SECRET or None,
        client_kwargs={"code_challenge_method": "S256", "default_timeout": TIMEOUT_SECONDS},
    )


def _wants_groups(metadata: dict[str, Any]) -> bool:
    """Some providers give groups only to that scope, and others refuse one that they lack."""
    by_group = [x for x in settings.OIDC_ALLOWED if x != EVERYBODY and not x.startswith("@")]
    is_offered = "groups" in metadata.get("scopes_supported", ())
    return is_offered and bool(by_group or settings.OIDC_STAFF_GROUPS)


@contextmanager
def _asking() -> Iterator[None]:
    from authlib.common.errors import AuthlibBaseError
    from joserfc.errors import JoseError
    from requests import RequestException

    try:
        with lanes.aside():
            yield
    except RequestException as error:
        logger.error("The provider of single sign-on does not answer: %r", error)
        raise ProviderError(
            f"The provider at {settings.OIDC_ISSUER} does not answer as it should. "
            "Try again in a moment. If this lasts, tell whoever runs Shortlist.",
            503,
        ) from error
    except (AuthlibBaseError, JoseError, ValueError, RuntimeError, KeyError, TypeError) as error:
        if getattr(error, "error", "") == "access_denied":
            raise ProviderError(
                "The provider did not let you in, or you cancelled.", 403
            ) from error
        # The libraries take the shape of a key set or of a discovery document on trust.
        is_malformed = isinstance(error, KeyError | TypeError)
        reason = f"Its key set or discovery is malformed ({error!r})." if is_malformed else error
        logger.error("Single sign-on failed: %r", str(reason))
        raise ProviderError(
            "The provider's answer was not accepted. If this lasts, tell whoever runs Shortlist "
            f"the reason: {str(reason)[:400]}",
            502,
        ) from error
