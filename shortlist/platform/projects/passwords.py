"""Links that set a password or connect single sign-on, and the record of them.

Whoever makes a link can use it too. So a link never opens more than its maker can already reach.
"""

import logging
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from shortlist.platform.errors import ConflictError
from shortlist.platform.models import Identity, PasswordReset, Role, User
from shortlist.platform.projects.access import covers, require_staff

logger = logging.getLogger(__name__)
TURNED_OFF = "Passwords are turned off on this server. Use single sign-on."


class LinkTokens(PasswordResetTokenGenerator):
    def check_token(self, user: Any, token: str | None) -> bool:
        return link_holder(user) is not None and super().check_token(user, token)

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        """It names the latest link, so a new one cancels the last."""
        return f"{user.password_resets.first().pk}:{super()._make_hash_value(user, timestamp)}"


link_tokens = LinkTokens()


def objection(maker: User, person: User) -> str:
    """Why `maker` may not make a link for `person`. Empty if they may."""
    if not (maker.is_active and (maker.is_staff or maker.is_superuser)):
        return "Only staff can make a password link."
    if person.is_program:
        return "A program cannot sign in. It has tokens."
    if maker.is_superuser:
        return ""
    if not person.is_invited:
        return "Only a superuser can reset a password."
    if person.is_staff or person.is_superuser:
        return "Only a superuser can make a password link for staff."
    held = {member.project_id: Role(member.role) for member in maker.memberships.all()}
    if not all(covers(held.get(m.project_id), Role(m.role)) for m in person.memberships.all()):
        return f"{person} has a role in a project that you lack, so ask a superuser for this link."
    return ""


def link_holder(person: User) -> User | None:
    """Who made their link, if it works: it is unused, recent, and they could make it again."""
    reset = person.password_resets.first()
    oldest = timezone.now() - timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT)
    if reset is None or reset.made_by is None or reset.completed_at or reset.created_at < oldest:
        return None
    return None if objection(reset.made_by, person) else reset.made_by


@transaction.atomic
def make_link(maker: User, person: User) -> str:
    """The path of a page on which `person` gets a way in. It works once, for three days."""
    require_staff(maker)
    person = _locked(person)
    if reason := objection(maker, person):
        raise PermissionDenied(reason)
    person.password_resets.create(made_by=maker, is_invitation=person.is_invited)
    logger.warning("%s made a password link for %s", maker, person)
    who = urlsafe_base64_encode(str(person.pk).encode())
    return f"/password/{who}/{link_tokens.make_token(person)}/"


@transaction.atomic
def use_link(person: User, token: str, password: str | None) -> User:
    """Ends every way in that they had. Without a password, the caller connects an identity."""
    if password is not None and not settings.PASSWORDS:
        raise ConflictError(TURNED_OFF)
    person = _locked(person)
    if not link_tokens.check_token(person, token):
        raise ConflictError("This link no longer works.")
    # Sessions hold a hash of the password, so they end with it.
    person.set_password(password)
    person.save(update_fields=["password"])
    _complete(person.password_resets.all()[0])
    return person


@transaction.atomic
def record_reset_by_operator(person: User) -> None:
    _complete(person.password_resets.create())


def _complete(reset: PasswordReset) -> None:
    reset.completed_at = timezone.now()
    reset.save(update_fields=["completed_at"])
    reset.user.tokens.all().delete()
    Identity.objects.filter(user=reset.user).delete()
    way = f"with a link from {reset.made_by}" if reset.made_by else "on the command line"
    done = "set" if reset.user.has_usable_password() else "removed"
    logger.warning("The password of %s was %s %s", reset.user, done, way)


def _locked(person: User) -> User:
    return User.objects.select_for_update(no_key=True).get(pk=person.pk)
