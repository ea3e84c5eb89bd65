from datetime import datetime, timedelta
from typing import Any, ClassVar

from django.conf import settings
from django.contrib.auth.models import AbstractUser, UserManager
from django.core.exceptions import ValidationError
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from shortlist.classifiers.data.texts import normal_form

NAME_TAKEN = "A user with that name already exists. Capital letters make no difference."
# A token without a fixed end works for so long after it was made or renewed.
TOKEN_LIFE = timedelta(days=365)
# The provider is asked only at sign-in. What it said then is relied on for so long.
PROVIDER_TRUST = timedelta(days=30)
EXPIRY_WARNING, SIGN_IN_WARNING = timedelta(days=30), timedelta(days=14)


def name_key(username: str) -> str:
    """Made here, as what PostgreSQL's `lower` does depends on the database's locale."""
    return normal_form("NFKC", username).casefold()


class People(UserManager["User"]):
    def people(self) -> "models.QuerySet[User]":
        return self.filter(is_program=False)

    def named(self, username: str) -> "User | None":
        """A person, in any case. Namesakes are told apart by their exact spelling."""
        found = list(self.people().filter(name_key=name_key(username)))
        if len(found) == 1:
            return found[0]
        return next((user for user in found if user.username == username), None)

    def get_by_natural_key(self, username: str | None) -> "User":
        if user := self.named(username or ""):
            return user
        raise self.model.DoesNotExist


class User(AbstractUser):
    name_key = models.TextField(blank=True, editable=False)
    # Above 0 only in a database from 0.1.0, which allowed names that differ only in case.
    namesake = models.PositiveSmallIntegerField(default=0, editable=False)
    # A program is a member of one project, and acts through tokens alone. It cannot sign in.
    is_program = models.BooleanField(default=False, db_default=False, editable=False)

    objects: ClassVar[People] = People()

    # Not stored. Under a token for one project: its id, and the role there if the user has one.
    only_roles: dict[int, str] | None = None

    class Meta(AbstractUser.Meta):
        constraints = (
            models.UniqueConstraint(fields=["name_key", "namesake"], name="one_user_a_name"),
        )

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.name_key = name_key(self.username)
        super().save(*args, **kwargs)

    def clean(self) -> None:
        super().clean()
        holders = User.objects.filter(name_key=name_key(self.username))
        keeps_name = holders.filter(pk=self.pk, username=self.username).exists()
        if not keeps_name and holders.exclude(pk=self.pk).exists():
            raise ValidationError({"username": NAME_TAKEN})

    @property
    def is_invited(self) -> bool:
        """They have no password, and have never signed in."""
        return not self.has_usable_password() and self.last_login is None

    @property
    def is_connected(self) -> bool:
        return hasattr(self, "identity") and self.identity.issuer == settings.OIDC_ISSUER

    @property
    def uses_password(self) -> bool:
        return settings.PASSWORDS and self.has_usable_password()


class Identity(models.Model):
    """Who a user is at the provider of single sign-on. Only issuer and subject find them."""

    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.CharField(max_length=255)
    known_as = models.CharField(max_length=255)
    # A provider can sign somebody in without saying which groups they are in.
    groups_seen_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_an_identity"),
        )

    def __str__(self) -> str:
        return self.known_as


class PasswordReset(models.Model):
    """A link that sets a password or, without `made_by`, a reset on the command line."""

    user = models.ForeignKey(User, models.CASCADE, related_name="password_resets")
    made_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    is_invitation = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    completed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Password reset {self.pk}"


class Scope(models.TextChoices):
    ALL = "all", "All that you can"
    CLASSIFY = "classify", "Classify and send feedback"


class Token(models.Model):
    """An API token. Only its hash is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=200)
    prefix = models.CharField(max_length=12)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True)
    # None means every project, so a token must go with its own.
    project = models.ForeignKey("Project", models.CASCADE, null=True, related_name="+")
    scope = models.CharField(max_length=20, choices=Scope, default=Scope.ALL)
    expires_at = models.DateTimeField(db_default=Now() + TOKEN_LIFE)
    # Its maker chose when it expires, so it cannot be renewed.
    has_fixed_end = models.BooleanField(default=False)
    # If its user has an identity, it is paused from then on. Each single sign-on moves this.
    vouched_until = models.DateTimeField(db_default=Now() + PROVIDER_TRUST)

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return self.name

    @property
    def is_limited(self) -> bool:
        return self.project_id is not None or self.scope != Scope.ALL

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()

    @property
    def needs_sign_in(self) -> bool:
        """Whether the provider's word for its user runs out before it expires."""
        has_provider = bool(settings.OIDC_ISSUER) and hasattr(self.user, "identity")
        return has_provider and not self.has_expired and self.vouched_until < self.expires_at

    @property
    def works_until(self) -> datetime:
        return self.vouched_until if self.needs_sign_in else self.expires_at

    @property
    def has_stopped(self) -> bool:
        return self.works_until <= timezone.now()

    @property
    def stops_soon(self) -> bool:
        """A token that was made for a short time is warned of only in the last third of it."""
        ahead = SIGN_IN_WARNING if self.needs_sign_in else EXPIRY_WARNING
        if self.has_fixed_end and not self.needs_sign_in:
            ahead = min(ahead, (self.expires_at - self.created_at) / 3)
        return timedelta() < self.works_until - timezone.now() < ahead

    @property
    def remedy(self) -> str:
        """What keeps its program running. This goes into a header, so it holds no names."""
        if self.needs_sign_in:
            return "Its user must sign in to Shortlist through single sign-on."
        if self.has_fixed_end:
            return "Make a new one."
        who = "An owner of its project" if self.user.is_program else "Its user"
        return f"{who} can renew it on the API tokens page."

    @property
    def warning(self) -> str:
        if not self.stops_soon:
            return ""
        days = (self.works_until - timezone.now()).days + 1
        when = f"within {days} day{'s' * (days > 1)}, on {self.works_until:%Y-%m-%d at %H:%M %Z}"
        return f"This token stops {when}. {self.remedy}"


class IdempotencyKey(models.Model):
    """The answer to a POST, kept so that a retry gets it again."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    key = models.CharField(max_length=255)
    # Whose erasures search the answer. Without one, all do.
    project = models.ForeignKey(
        "Project", models.CASCADE, null=True, related_name="+", db_index=False, db_constraint=False
    )
    fingerprint = models.CharField(max_length=64)
    status_code = models.PositiveSmallIntegerField(default=0)
    response = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["user", "key"], name="one_answer_a_key"),)

    def __str__(self) -> str:
        return self.key
