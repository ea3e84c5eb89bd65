"""Links from the command line that sign a user in, when no password or provider will."""

import logging

from django.core import signing
from django.db import transaction
from django.utils import timezone

from shortlist.platform.models import User

logger = logging.getLogger(__name__)
MINUTES = 10


def make_link(person: User) -> str:
    return f"/sign-in/{person.pk}/{_signer(person).sign('')}/"


def person_of(pk: int, signature: str) -> User | None:
    """Whom the link signs in, while it works."""
    person = User.objects.filter(pk=pk, is_active=True).first()
    try:
        if person:
            _signer(person).unsign(signature, max_age=60 * MINUTES)
    except signing.BadSignature:
        return None
    return person


@transaction.atomic
def use_link(pk: int, signature: str) -> User | None:
    User.objects.select_for_update(no_key=True).filter(pk=pk).first()
    if person := person_of(pk, signature):
        User.objects.filter(pk=pk).update(last_login=timezone.now())
        logger.warning("%s signed in with a link from the command line", person)
    return person


def _signer(person: User) -> signing.TimestampSigner:
    """Any sign-in ends the link. The password's hash keeps the secret key alone from making one."""
    salt = f"sign-in {person.pk} {person.password} {person.last_login}"
    return signing.TimestampSigner(salt=salt, sep=".")
