"""Users, the links that let them set a password, and their API tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from shortlist.platform.access import require_staff
from shortlist.platform.errors import InputError
from shortlist.platform.models import Token, User


def invite_user(staff: User, username: str, *, is_staff: bool = False) -> User:
    """A user without a password; hand them `password_path`."""
    require_staff(staff)
    if is_staff and not staff.is_superuser:
        raise PermissionDenied("Only a superuser can invite staff.")
    user = User(username=username, is_staff=is_staff)
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise InputError(" ".join(error.messages), "username") from error
    user.save()
    return user


def password_path(staff: User, user: User) -> str:
    """The path of a page on which `user` sets a password. It works once, for three days."""
    require_staff(staff)
    if (user.is_staff or user.is_superuser) and not staff.is_superuser:
        raise PermissionDenied("Only a superuser can reset the password of staff.")
    who = urlsafe_base64_encode(str(user.pk).encode())
    return f"/password/{who}/{default_token_generator.make_token(user)}/"


def create_token(user: User, name: str) -> tuple[Token, str]:
    """The token's row, and its secret, which cannot be had again."""
    secret = f"sl_{secrets.token_urlsafe(32)}"
    return user.tokens.create(name=name, prefix=secret[:8], digest=_digest(secret)), secret


def find_token(secret: str) -> Token | None:
    token = (
        Token.objects.filter(digest=_digest(secret), user__is_active=True)
        .select_related("user")
        .first()
    )
    if token and (token.used_at is None or timezone.now() - token.used_at > timedelta(minutes=5)):
        Token.objects.filter(pk=token.pk).update(used_at=timezone.now())
    return token


def _digest(secret: str) -> str:
    # The secret is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
