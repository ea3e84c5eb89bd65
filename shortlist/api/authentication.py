from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from shortlist.platform.models import Token, User
from shortlist.platform.projects.accounts import find_token


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = find_token(key)
        if token is None:
            raise AuthenticationFailed("This token is unknown or was revoked.")
        return token.user, token
