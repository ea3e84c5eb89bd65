"""The caller's tokens, and the users whom staff look after."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from shortlist.api.base import Input, Reference, Resource
from shortlist.platform.models import Project, Scope, Token, User
from shortlist.platform.projects import accounts, passwords
from shortlist.platform.projects.access import require_staff


class TokenSerializer(serializers.ModelSerializer[Token]):
    secret = serializers.CharField(read_only=True, help_text="Given once, when the token is made.")

    class Meta:
        model = Token
        fields = (
            "id", "name", "prefix", "secret", "project", "scope", "expires_at", "created_at",
            "used_at",
        )  # fmt: skip


class NewTokenSerializer(Input):
    name = serializers.CharField(max_length=200)
    project = Reference(
        Project, required=False, allow_null=True, help_text="The only project that it reaches."
    )
    scope = serializers.ChoiceField(Scope.choices, required=False)
    expires_at = serializers.DateTimeField(required=False, allow_null=True)


class Tokens(Resource):
    table = Token
    serializer_class = TokenSerializer

    def rows(self) -> QuerySet[Token]:
        return self.user.tokens.all()

    @extend_schema(request=NewTokenSerializer)
    def create(self, request: Request) -> Response:
        """A token that is limited or expires cannot make one."""
        token, secret = accounts.create_token(self.user, **self.read(NewTokenSerializer))
        return Response({**TokenSerializer(token).data, "secret": secret}, 201)

    def destroy(self, request: Request, **path: int) -> Response:
        self.get_object().delete()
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
        return User.objects.all()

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
