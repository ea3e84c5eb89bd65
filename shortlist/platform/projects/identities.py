"""Single sign-on: which account a person from the provider gets.

Issuer and subject alone find an account. A name or an address never does, verified or not:
Shortlist has verified none of its own, and a provider may give an old one to somebody new.
"""

import json
import logging
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, count
from typing import Any, Self

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import connection, transaction
from django.utils import timezone

from shortlist.classifiers.data.texts import normal_form
from shortlist.platform.errors import ConflictError
from shortlist.platform.models import Identity, User
from shortlist.platform.models.accounts import PROVIDER_TRUST, name_key
from shortlist.platform.projects import accounts, passwords

logger = logging.getLogger(__name__)
EVERYBODY = "*"
GOOGLE = "https://accounts.google.com"
NAMELESS = "user"
LONGEST_SUBJECT = 255
LONGEST_NAME = 100
LONGEST_SUMMARY = 10_000
# Entra ID names these in `iss` or `idp` for an account that no organisation looks after.
PRIVATE_ACCOUNTS = ("9188040d-6c67-4c5b-b112-36a304b66dad", "live.com", "google.com")
DECIDING_CLAIMS = ("email", "email_verified", "xms_edov", "hd", "idp", "_claim_names", "hasgroups")

NO_USER_INFO = "The provider's user info could not be read, so try again in a moment."
TOO_MANY_GROUPS = (
    "The provider left out the groups, as Entra ID does for somebody with over 200. Whoever runs "
    "this server can have it send only the groups that are assigned to the application."
)
UNVERIFIED = (
    "The provider did not say that the address is verified. Entra ID says so only if the "
    "application asks for the optional claim xms_edov."
)


@dataclass(frozen=True)
class Claims:
    """What the provider says of a person.

    `address` is empty unless it has verified it, and `groups` is None if it did not get to tell.
    """

    issuer: str
    subject: str
    name: str
    address: str
    groups: frozenset[str] | None
    said: Mapping[str, Any]
    lacks_user_info: bool

    @classmethod
    def of(cls, *sources: Mapping[str, Any], lacks_user_info: bool = False) -> Self:
        """`sources` are the ID token and then the user info. The first to have a claim counts."""
        said = dict(ChainMap(*map(dict, sources)))
        subject = _text(said.get("sub"))
        if not 0 < len(subject) <= LONGEST_SUBJECT:
            raise ValueError("The ID token has no usable subject.")
        # Each source vouches only for the address that it gives itself, if it gives one.
        about_it = [x for x in sources if x.get("email", said.get("email")) == said.get("email")]
        is_verified = _vouches_for_address(ChainMap(*map(dict, about_it), {"iss": said["iss"]}))
        address = _text(said.get("email")) if is_verified else ""
        chosen, full = (_as_username(_text(said.get(x))) for x in ("preferred_username", "name"))
        # Anybody can type an address as their name, and an owner would trust it.
        names = (chosen.partition("@")[0], _as_username(address), full.partition("@")[0], NAMELESS)
        name = chosen if address and chosen == address else next(filter(None, names))
        is_untold = lacks_user_info or _has_too_many_groups(said)
        groups = None if is_untold and settings.OIDC_GROUPS_CLAIM not in said else _groups_in(said)
        return cls(said["iss"], subject, name, address, groups, said, lacks_user_info)

    @property
    def is_staff(self) -> bool:
        return not set(settings.OIDC_STAFF_GROUPS).isdisjoint(self.groups or ())

    @property
    def is_listed(self) -> bool:
        domain = "@" + self.address.rpartition("@")[2].lower() if "@" in self.address else None
        entries, groups = settings.OIDC_ALLOWED, self.groups or ()
        named = (e.lower() == domain if e.startswith("@") else e in groups for e in entries)
        return EVERYBODY in entries or self.is_staff or any(named)

    @property
    def gaps(self) -> list[str]:
        """Sentences on what the provider left unsaid, and what might have admitted the person."""
        if self.lacks_user_info:
            return [NO_USER_INFO]
        by_address = any(entry.startswith("@") for entry in settings.OIDC_ALLOWED)
        is_unverified = by_address and not self.address and "email_verified" not in self.said
        return [TOO_MANY_GROUPS] * (self.groups is None) + [UNVERIFIED] * is_unverified

    @property
    def summary(self) -> str:
        """The claims that decide who is admitted, and the names of all others. It is one line."""
        deciding = (*DECIDING_CLAIMS, settings.OIDC_GROUPS_CLAIM)
        shown = {name: self.said[name] for name in deciding if name in self.said}
        others = sorted(self.said.keys() - shown.keys())
        return json.dumps({"other claims": others} | shown)[:LONGEST_SUMMARY]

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
    """Connect an identity to an account whose holder has signed in or used its link."""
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


def staff_until(user: User) -> datetime | None:
    """When the groups that make them staff have gone unseen for too long, if any do."""
    if not (settings.OIDC_STAFF_GROUPS and user.is_staff) or user.is_superuser:
        return None
    return user.identity.groups_seen_at + PROVIDER_TRUST


def _admit(claims: Claims) -> None:
    """Outside any transaction: somebody who is turned away must still lose what they had."""
    if holder := _holder(claims):
        _require_active(holder)
        _follow_groups(holder, is_staff=_is_staff(holder, claims))
    if settings.OIDC_ALLOWED and not claims.is_listed:
        if holder and claims.groups is not None and not claims.lacks_user_info:
            now = timezone.now()
            holder.tokens.filter(vouched_until__gt=now).update(vouched_until=now)
        raise _refusal(
            claims,
            f"{claims.known_as} is not among those who may use this server. Whoever runs it "
            "admits people by their group or by their verified address.",
        )


def _refusal(claims: Claims, reason: str) -> PermissionDenied:
    return PermissionDenied(" ".join([reason, *claims.gaps]))


def _is_staff(user: User, claims: Claims) -> bool:
    """Groups that were left out make nobody staff, and take it away only after a while."""
    if claims.groups is not None:
        return claims.is_staff
    until = staff_until(user)
    return until is not None and timezone.now() < until


def _require_active(user: User) -> None:
    if not user.is_active:
        raise PermissionDenied(f"The account {user} is deactivated. A superuser can change that.")


def _holder(claims: Claims) -> User | None:
    tied = User.objects.filter(identity__issuer=claims.issuer, identity__subject=claims.subject)
    return tied.first()


def _new_user(claims: Claims) -> User:
    if not claims.is_listed:  # At a public provider, anybody can sign in.
        raise _refusal(
            claims,
            f"{claims.known_as} has no account here. Ask staff for an invitation, or connect the "
            "account that you have. Whoever runs this server can admit people without one, with "
            "SHORTLIST_OIDC_ALLOWED.",
        )
    if claims.lacks_user_info and claims.name == NAMELESS:
        raise _refusal(claims, "A new account needs a name.")
    names = chain([claims.name], (f"{claims.name}-{number}" for number in count(2)))
    alike = User.objects.filter(name_key__startswith=name_key(claims.name))
    taken = set(alike.values_list("name_key", flat=True))
    user = User(username=next(name for name in names if name_key(name) not in taken))
    user.set_unusable_password()
    return accounts.add_user(user)


def _tie(user: User, claims: Claims) -> User:
    _require_active(user)
    said = {"issuer": claims.issuer, "subject": claims.subject, "known_as": claims.known_as}
    seen = {} if claims.groups is None else {"groups_seen_at": timezone.now()}
    user.identity, _ = Identity.objects.update_or_create(user=user, defaults=said | seen)
    until = timezone.now() + PROVIDER_TRUST
    user.tokens.filter(vouched_until__lt=until).update(vouched_until=until)
    # They would otherwise count as invited for a moment, and staff may make links for those.
    user.last_login = timezone.now()
    user.save(update_fields=["last_login"])
    _follow_groups(user, is_staff=_is_staff(user, claims))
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
    """Google and Entra ID also verify a work address on a private account, which outlasts the job.

    Entra ID never sends `email_verified`. Its `email` can be anything, unless `xms_edov` is true.
    """
    if "email_verified" in said:
        is_private = said["iss"] == GOOGLE and not said.get("hd")
        return said["email_verified"] in (True, "true") and not is_private
    home = f"{said['iss']} {_text(said.get('idp'))}"
    is_private = any(mark in home for mark in PRIVATE_ACCOUNTS)
    return said.get("xms_edov") in (True, "true", "1") and not is_private


def _has_too_many_groups(said: Mapping[str, Any]) -> bool:
    """Entra ID then says only where they can be fetched, or that there are some."""
    elsewhere, claim = said.get("_claim_names"), settings.OIDC_GROUPS_CLAIM
    is_elsewhere = isinstance(elsewhere, dict) and claim in elsewhere
    return is_elsewhere or (claim == "groups" and bool(said.get("hasgroups")))


def _groups_in(said: Mapping[str, Any]) -> frozenset[str]:
    """Keycloak gives each group as its path, such as `/support` or `/sales/support`.

    The first slash may be left out, but nothing more, or any subgroup could pass for the group.
    """
    claim = said.get(settings.OIDC_GROUPS_CLAIM)
    groups = frozenset(map(_text, claim if isinstance(claim, list) else [claim]))
    are_paths = all(group.startswith("/") for group in groups)
    return groups | {group[1:] for group in groups if are_paths}


def _text(claim: Any) -> str:
    return claim if isinstance(claim, str) and claim.isprintable() else ""


def _as_username(name: str) -> str:
    plain = re.sub(r"[^\w.@+-]+", "-", normal_form("NFKC", name))
    return plain[:LONGEST_NAME].strip("-")
