"""Single sign-on: which account a person from the provider gets.

Issuer and subject alone find an account. A name or an address never does, verified or not:
Shortlist has verified none of its own, and a provider may give an old one to somebody new.
"""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, Self

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import connection, transaction
from django.utils import timezone

from shortlist.classifiers.texts import normal_form
from shortlist.platform.errors import ConflictError
from shortlist.platform.models import Identity, User
from shortlist.platform.models.accounts import name_key
from shortlist.platform.projects import accounts, passwords

logger = logging.getLogger(__name__)
EVERYBODY = "*"
GOOGLE = "https://accounts.google.com"
LONGEST_SUBJECT = 255
LONGEST_NAME = 100


@dataclass(frozen=True)
class Claims:
    """What the provider says of a person. `address` is empty unless it has verified it."""

    issuer: str
    subject: str
    name: str
    address: str
    groups: frozenset[str]

    @classmethod
    def of(cls, said: Mapping[str, Any]) -> Self:
        subject = _text(said.get("sub"))
        if not 0 < len(subject) <= LONGEST_SUBJECT:
            raise ValueError("The ID token has no usable subject.")
        address = _text(said.get("email")) if _vouches_for_address(said) else ""
        chosen, full = (_as_username(_text(said.get(x))) for x in ("preferred_username", "name"))
        # Anybody can type an address as their name, and an owner would trust it.
        names = (chosen.partition("@")[0], _as_username(address), full.partition("@")[0], "user")
        name = chosen if address and chosen == address else next(filter(None, names))
        groups = said.get(settings.OIDC_GROUPS_CLAIM)
        groups = groups if isinstance(groups, list) else [groups]
        return cls(said["iss"], subject, name, address, frozenset(map(_text, groups)))

    @property
    def is_staff(self) -> bool:
        return not self.groups.isdisjoint(settings.OIDC_STAFF_GROUPS)

    @property
    def is_listed(self) -> bool:
        domain = "@" + self.address.rpartition("@")[2].lower() if "@" in self.address else None
        entries = settings.OIDC_ALLOWED
        named = (e.lower() == domain if e.startswith("@") else e in self.groups for e in entries)
        return EVERYBODY in entries or self.is_staff or any(named)

    @property
    def known_as(self) -> str:
        return self.address[:LONGEST_NAME] or self.name


def sign_in(claims: Claims) -> tuple[User, bool]:
    """The account of this identity, and whether it was made just now."""
    _admit(claims)
    with transaction.atomic():
        _take_turns()
        holder = _holder(claims)
        return _tie(holder or _new_user(claims), claims), holder is None


def connect(user: User, claims: Claims, link_token: str = "") -> User:
    """For somebody who has shown that the account is theirs: signed in, or by its link."""
    _admit(claims)
    with transaction.atomic():
        _take_turns()
        if link_token:
            user = passwords.use_link(user, link_token, None)
        elif user.is_connected and user.identity.subject != claims.subject:
            raise ConflictError(f"{user} is already connected to {user.identity}.")
        if (holder := _holder(claims)) and holder != user:
            _give_way(holder, claims)
        user = _tie(user, claims)
    logger.warning("%s was connected to %s of single sign-on", user, claims.known_as)
    return user


@transaction.atomic
def disconnect(user: User) -> None:
    if not user.uses_password:
        raise ConflictError("Single sign-on is your only way in, so it cannot be disconnected.")
    Identity.objects.filter(user=user).delete()
    _follow_groups(user, is_staff=False)
    logger.warning("%s was disconnected from single sign-on", user)


def _admit(claims: Claims) -> None:
    """Outside any transaction: somebody who is turned away must still stop being staff."""
    if holder := _holder(claims):
        _require_active(holder)
        _follow_groups(holder, is_staff=claims.is_staff)
    if settings.OIDC_ALLOWED and not claims.is_listed:
        raise PermissionDenied(
            f"{claims.known_as} is not among those who may use this server. Whoever runs it "
            "admits people by their group or by their verified address."
        )


def _require_active(user: User) -> None:
    if not user.is_active:
        raise PermissionDenied(f"The account {user} is deactivated. A superuser can change that.")


def _holder(claims: Claims) -> User | None:
    tied = User.objects.filter(identity__issuer=claims.issuer, identity__subject=claims.subject)
    return tied.first()


def _new_user(claims: Claims) -> User:
    if not claims.is_listed:  # At a public provider, anybody can sign in.
        raise PermissionDenied(
            f"{claims.known_as} has no account here. Ask staff for an invitation, or connect the "
            "account that you have. Whoever runs this server can admit people without one, with "
            "SHORTLIST_OIDC_ALLOWED."
        )
    names = chain([claims.name], (f"{claims.name}-{number}" for number in count(2)))
    alike = User.objects.filter(name_key__startswith=name_key(claims.name))
    taken = set(alike.values_list("name_key", flat=True))
    user = User(username=next(name for name in names if name_key(name) not in taken))
    user.set_unusable_password()
    return accounts.add_user(user)


def _tie(user: User, claims: Claims) -> User:
    _require_active(user)
    said = {"issuer": claims.issuer, "subject": claims.subject, "known_as": claims.known_as}
    user.identity, _ = Identity.objects.update_or_create(user=user, defaults=said)
    # They would otherwise count as invited for a moment, and staff may make links for those.
    user.last_login = timezone.now()
    user.save(update_fields=["last_login"])
    _follow_groups(user, is_staff=claims.is_staff)
    return user


def _follow_groups(user: User, *, is_staff: bool) -> None:
    if settings.OIDC_STAFF_GROUPS and not user.is_superuser and user.is_staff != is_staff:
        user.is_staff = is_staff
        user.save(update_fields=["is_staff"])
        logger.warning("By their groups, %s is %s staff", user, "now" if user.is_staff else "not")


def _give_way(holder: User, claims: Claims) -> None:
    """Somebody who tried single sign-on before connecting has a second, empty account."""
    if holder.is_superuser or holder.has_usable_password() or holder.memberships.exists():
        raise ConflictError(
            f"{claims.known_as} is connected to the account {holder}, which is in use. "
            "Nothing was changed."
        )
    Identity.objects.filter(user=holder).delete()
    holder.is_active = False
    holder.save(update_fields=["is_active"])


def _take_turns() -> None:
    """Two tabs must not make two accounts. Readers are not held up."""
    with connection.cursor() as cursor:
        cursor.execute(f"LOCK TABLE {Identity._meta.db_table} IN SHARE ROW EXCLUSIVE MODE")


def _vouches_for_address(said: Mapping[str, Any]) -> bool:
    """Google also verifies a work address on a private account, which outlasts the job."""
    is_private = said["iss"] == GOOGLE and not said.get("hd")
    return said.get("email_verified") in (True, "true") and not is_private


def _text(claim: Any) -> str:
    return claim if isinstance(claim, str) and claim.isprintable() else ""


def _as_username(name: str) -> str:
    plain = re.sub(r"[^\w.@+-]+", "-", normal_form("NFKC", name))
    return plain[:LONGEST_NAME].strip("-")
