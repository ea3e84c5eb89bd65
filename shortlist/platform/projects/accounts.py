"""Users and their API tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from shortlist.platform.errors import ConflictError, InputError
from shortlist.platform.models import Token, User
from shortlist.platform.models.accounts import NAME_TAKEN
from shortlist.platform.projects.access import require_staff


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
            "Shortlist needs an active superuser who is staff and has a password. "
            "Make somebody else one first."
        )


def _can_manage_people(user: User) -> bool:
    return user.is_active and user.is_superuser and user.is_staff and not user.is_invited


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
