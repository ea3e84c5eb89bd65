"""The caller's tokens, and the users whom staff look after."""

from typing import cast

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from shortlist.api.base import Input, Reference, Resource
from shortlist.platform.models import Project, Role, Scope, Token, User
from shortlist.platform.projects import accounts, passwords
from shortlist.platform.projects.access import require_staff


class TokenSerializer(serializers.ModelSerializer[Token]):
    secret = serializers.CharField(read_only=True, help_text="Given once, when the token is made.")
    username = serializers.CharField(source="user.username", help_text="You, or a program.")
    works_until = serializers.DateTimeField(
        help_text="When it expires, or when it is paused unless its user signs in."
    )
    warning = serializers.CharField(help_text="Empty unless it stops soon.")

    class Meta:
        model = Token
        fields = (
            "id", "name", "prefix", "secret", "project", "scope", "expires_at", "created_at",
            "used_at", "username", "has_fixed_end", "works_until", "warning",
        )  # fmt: skip


class NewTokenSerializer(Input):
    name = serializers.CharField(max_length=200)
    project = Reference(
        Project, required=False, allow_null=True, help_text="The only project that it reaches."
    )
    scope = serializers.ChoiceField(Scope.choices, required=False)
    expires_at = serializers.DateTimeField(
        required=False,
        allow_null=True,
        help_text="A fixed end. Without one, it expires after a year unless it is renewed.",
    )
    role = serializers.ChoiceField(
        Role.choices,
        required=False,
        help_text="Gives it to the project's program called `name`, which has this role.",
    )


class Tokens(Resource):
    table = Token
    serializer_class = TokenSerializer

    def rows(self) -> QuerySet[Token]:
        return accounts.tokens_of(self.user)

    @extend_schema(request=NewTokenSerializer)
    def create(self, request: Request) -> Response:
        """A token that is limited or has a fixed end cannot make one."""
        given, caller = self.read(NewTokenSerializer), cast(Token, request.auth)
        token, secret = accounts.create_token(self.user, **given, by_token=caller)
        return Response({**TokenSerializer(token).data, "secret": secret}, 201)

    @extend_schema(request=None)
    def renew(self, request: Request, **path: int) -> Response:
        """Let it work for a year from now, with the same secret."""
        return self.answer(accounts.renew_token(self.user, self.get_object()))

    def destroy(self, request: Request, **path: int) -> Response:
        accounts.revoke_token(self.user, self.get_object())
        return Response(status=204)


class UserSerializer(Input):
    id = serializers.IntegerField(read_only=True)
    username = serializers.CharField(max_length=150)
    is_staff = serializers.BooleanField(required=False)
    secret = serializers.CharField(read_only=True, help_text="A link that lets them in.")


class Users(Resource):
    table = User
    serializer_class = UserSerializer

    def rows(self) -> QuerySet[User]:
        require_staff(self.user)
        return User.objects.people()

    def me(self, request: Request) -> Response:
        return self.answer(self.user)

    def create(self, request: Request) -> Response:
        """Invite a user."""
        return self._with_link(accounts.invite_user(self.user, **self.read(UserSerializer)), 201)

    @extend_schema(request=None)
    def password_link(self, request: Request, **path: int) -> Response:
        """Cancels the last link. Only a superuser can reset an existing password."""
        return self._with_link(self.get_object(), 200)

    def _with_link(self, user: User, status: int) -> Response:
        link = self.request.build_absolute_uri(passwords.make_link(self.user, user))
        return Response({**UserSerializer(user).data, "secret": link}, status)
