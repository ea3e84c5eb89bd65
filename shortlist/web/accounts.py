"""Signing in, passwords and API tokens."""

from functools import cache
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash, views
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import date
from django.urls import path
from django.utils.timezone import localtime
from django.views.decorators.cache import never_cache

from shortlist.platform.errors import ConflictError
from shortlist.platform.models import Project, Role, Scope, Token
from shortlist.platform.models.accounts import User, name_key
from shortlist.platform.projects import access, accounts, operator_links, passwords
from shortlist.web.forms import GONE, Form
from shortlist.web.once import ShownOnce
from shortlist.web.pages import FORM, POST, Request, signed_in
from shortlist.web.single_sign_on import enter, start_connecting

LIFETIMES = {
    "": "Unless renewed",
    "7": "In a week",
    "30": "In 30 days",
    "90": "In 90 days",
    "365": "In a year",
}
HOLDERS = {"": "You"} | {role: f"The project, as {role}" for role in Role.values}


class SignInForm(AuthenticationForm):
    def clean_username(self) -> str:
        """One spelling a name, so that the lockout counts wrong passwords under all of them."""
        typed = self.cleaned_data["username"]
        person = User.objects.named(typed)
        return person.username if person else name_key(typed)

    def clean(self) -> dict[str, Any]:
        if not settings.PASSWORDS:
            raise forms.ValidationError(passwords.TURNED_OFF)
        return super().clean()


class SetPassword(views.PasswordResetConfirmView):
    template_name = "accounts/set_password.html"
    token_generator = passwords.link_tokens

    def post(self, request: HttpRequest, *given: Any, **named: Any) -> HttpResponse:
        if "connect" in request.POST:
            token = request.session[views.INTERNAL_RESET_SESSION_TOKEN]
            return start_connecting(request, user=self.user, link_token=token)
        if not settings.PASSWORDS:
            messages.error(request, passwords.TURNED_OFF)
            return redirect(request.path)
        return super().post(request, *given, **named)

    def form_valid(self, form: Any) -> HttpResponse:
        token = self.request.session.pop(views.INTERNAL_RESET_SESSION_TOKEN)
        try:
            person = passwords.use_link(form.user, token, form.cleaned_data["new_password1"])
        except ConflictError:
            return self.render_to_response({"validlink": False})
        login(self.request, person, settings.PASSWORD_BACKEND)
        return redirect("projects")


sign_in = views.LoginView.as_view(template_name="accounts/sign_in.html", form_class=SignInForm)
sign_out = views.LogoutView.as_view(next_page="sign-in")
set_password = SetPassword.as_view()


@never_cache
def operator_link(request: HttpRequest, pk: int, signature: str) -> HttpResponse:
    """It takes a click, since a terminal or a chat may fetch a link to preview it."""
    if request.method == "POST" and (person := operator_links.use_link(pk, signature)):
        enter(request, person)
    if request.user.pk == pk:
        return redirect("projects")
    context = {"person": operator_links.person_of(pk, signature), "minutes": operator_links.MINUTES}
    return render(request, "accounts/operator_link.html", context)


class TokenForm(Form):
    name = forms.CharField(label="What is it for?", max_length=200)
    project: Any = forms.ModelChoiceField(
        None, required=False, empty_label="All of yours", error_messages={"invalid_choice": GONE}
    )
    scope = forms.ChoiceField(label="It may do", choices=Scope.choices, required=False)
    days = forms.TypedChoiceField(
        label="It expires", choices=LIFETIMES.items(), coerce=int, empty_value=None, required=False
    )
    role = forms.ChoiceField(
        label="It belongs to",
        choices=HOLDERS.items(),
        required=False,
        help_text="Your own tokens stop when you leave. An owner can give a token to the project "
        "instead: its program then becomes a member, and every owner can renew it.",
    )

    def __init__(self, user: User, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.offer("project", access.visible(user, Project).order_by("name", "pk"))


@signed_in(FORM)
def password(request: Request) -> HttpResponse:
    is_sent = request.method == "POST"
    if is_sent and not settings.PASSWORDS:
        raise ConflictError(passwords.TURNED_OFF)
    form = PasswordChangeForm(request.user, request.POST if is_sent else None)
    if form.is_valid():
        form.save(commit=False).save(update_fields=["password"])
        update_session_auth_hash(request, request.user)
        messages.success(request, "Your password is changed.")
        return redirect("password")
    return render(request, "accounts/password.html", {"form": form})


@signed_in(FORM)
def tokens(request: Request) -> HttpResponse:
    """The secret is in this one response and nowhere else, so there is no redirect."""
    form, secret = TokenForm.of(request, user=request.user), ""
    if form.is_valid():
        given = form.cleaned_data
        limits = given["project"], given["scope"] or Scope.ALL, accounts.in_days(given["days"])
        with form.showing_refusals():
            _, secret = accounts.create_token(request.user, given["name"], *limits, given["role"])
            form = TokenForm(request.user)
    context = {"form": form, "secret": secret, "tokens": accounts.tokens_of(request.user)}
    page = render(request, "accounts/tokens.html", context)
    return ShownOnce(page.content) if secret else page


def token_warnings(request: HttpRequest) -> dict[str, Any]:
    """For every template. The database is asked only by those that show the warning."""

    @cache
    def stopping_tokens() -> list[Token]:
        user = getattr(request, "user", None)
        return accounts.tokens_that_stop_soon(user) if isinstance(user, User) else []

    return {"stopping_tokens": stopping_tokens}


@signed_in(POST)
def renew_token(request: Request, pk: int) -> HttpResponse:
    token = get_object_or_404(accounts.tokens_of(request.user), pk=pk)
    until = date(localtime(accounts.renew_token(request.user, token).expires_at), "j M Y")
    messages.success(
        request, f"The token “{token}” now expires on {until}. Its secret is the same."
    )
    return redirect("tokens")


@signed_in(POST)
def revoke_token(request: Request, pk: int) -> HttpResponse:
    token = get_object_or_404(accounts.tokens_of(request.user), pk=pk)
    accounts.revoke_token(request.user, token)
    messages.success(request, f"The token “{token}” no longer works.")
    return redirect("tokens")


urlpatterns = [
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-in/<int:pk>/<signature>/", operator_link, name="operator-link"),
    path("sign-out/", sign_out, name="sign-out"),
    path("password/<uidb64>/<token>/", set_password, name="set-password"),
    path("password/", password, name="password"),
    path("tokens/", tokens, name="tokens"),
    path("tokens/<int:pk>/renew/", renew_token, name="renew-token"),
    path("tokens/<int:pk>/revoke/", revoke_token, name="revoke-token"),
]
