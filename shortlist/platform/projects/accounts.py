"""Users and their API tokens."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Project, Role, Scope, Token, User
from shortlist.platform.models.accounts import NAME_TAKEN
from shortlist.platform.projects.access import confine, require, require_staff

MOST_DAYS = 36525


def invite_user(staff: User, username: str, *, is_staff: bool = False) -> User:
    """A user without a password; hand them a link from `passwords.make_link`."""
    require_staff(staff)
    if is_staff and not staff.is_superuser:
        raise PermissionDenied("Only a superuser can invite staff.")
    user = User(username=username, is_staff=is_staff)
    user.set_unusable_password()
    return add_user(user)


def add_user(user: User) -> User:
    try:
        user.full_clean()
        with transaction.atomic():
            user.save()
    except ValidationError as error:
        raise InputError(" ".join(error.messages), "username") from error
    except IntegrityError as error:
        raise InputError(NAME_TAKEN, "username") from error
    return user


def keep_a_superuser(changed: User) -> None:
    """Call in the transaction that saves `changed`. Two such changes then take turns."""
    superusers = User.objects.filter(is_superuser=True, is_active=True)
    before = list(superusers.order_by("pk").select_for_update(no_key=True))
    after = [changed if user == changed else user for user in before]
    if changed in before and not any(map(_can_manage_people, after)):
        raise ConflictError(
            "Shortlist needs an active superuser who is staff and can sign in. "
            "Make somebody else one first."
        )


def _can_manage_people(user: User) -> bool:
    can_sign_in = user.uses_password or user.is_connected
    return user.is_active and user.is_superuser and user.is_staff and can_sign_in


def create_token(
    user: User,
    name: str,
    project: Project | None = None,
    scope: str = Scope.ALL,
    expires_at: datetime | None = None,
) -> tuple[Token, str]:
    """The token's row, and its secret, which cannot be had again."""
    if project:
        require(user, project, Role.VIEWER)
    secret = f"sl_{secrets.token_urlsafe(32)}"
    token = Token(user=user, name=name, project=project, scope=scope, expires_at=expires_at)
    if token.has_expired:
        raise InputError("That time has passed. Choose a later one, or none.", "expires_at")
    # The year 9999, which some write for "never", cannot be read back in every time zone.
    if expires_at and expires_at > timezone.now() + timedelta(days=MOST_DAYS):
        raise InputError("That is over a century away. Give no time instead.", "expires_at")
    token.prefix, token.digest = secret[:8], _digest(secret)
    token.save()
    return token, secret


def in_days(days: int | None) -> datetime | None:
    return timezone.now() + timedelta(days=days) if days else None


def find_token(secret: str) -> Token | None:
    """If it works. Its `user` then has only the projects and the standing that it leaves them."""
    token = _stored_token(secret)
    if token is None or token.has_expired:
        return None
    if token.used_at is None or timezone.now() - token.used_at > timedelta(minutes=5):
        Token.objects.filter(pk=token.pk).update(used_at=timezone.now())
    if token.project:
        confine(token.user, token.project)
    if token.is_limited:
        token.user.is_staff = False
    return token


def why_refused(secret: str) -> str:
    token = _stored_token(secret)
    if token and token.expires_at:
        return f"This token expired on {token.expires_at:%Y-%m-%d at %H:%M %Z}. Make a new one."
    return "This token is unknown or was revoked."


def _stored_token(secret: str) -> Token | None:
    tokens = Token.objects.filter(digest=_digest(secret), user__is_active=True)
    return tokens.select_related("user", "project").first()


def _digest(secret: str) -> str:
    # The secret is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
