"""Signing in, passwords and API tokens."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash, views
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from shortlist.platform.errors import ConflictError
from shortlist.platform.models.accounts import User, name_key
from shortlist.platform.projects import accounts, passwords
from shortlist.web.forms import Form
from shortlist.web.once import ShownOnce
from shortlist.web.pages import FORM, POST, Request, signed_in


class SignInForm(AuthenticationForm):
    def clean_username(self) -> str:
        """One spelling a name, so that the lockout counts wrong passwords under all of them."""
        typed = self.cleaned_data["username"]
        person = User.objects.named(typed)
        return person.username if person else name_key(typed)


class SetPassword(views.PasswordResetConfirmView):
    template_name = "accounts/set_password.html"
    token_generator = passwords.link_tokens

    def form_valid(self, form: Any) -> HttpResponse:
        token = self.request.session.pop(views.INTERNAL_RESET_SESSION_TOKEN)
        try:
            person = passwords.use_link(form.user, token, form.cleaned_data["new_password1"])
        except ConflictError:
            return self.render_to_response({"validlink": False})
        login(self.request, person, "django.contrib.auth.backends.ModelBackend")
        return redirect("projects")


sign_in = views.LoginView.as_view(template_name="accounts/sign_in.html", form_class=SignInForm)
sign_out = views.LogoutView.as_view(next_page="sign-in")
set_password = SetPassword.as_view()


class TokenForm(Form):
    name = forms.CharField(label="What is it for?", max_length=200)


@signed_in(FORM)
def password(request: Request) -> HttpResponse:
    form = PasswordChangeForm(request.user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        form.save(commit=False).save(update_fields=["password"])
        update_session_auth_hash(request, request.user)
        messages.success(request, "Your password is changed.")
        return redirect("password")
    return render(request, "accounts/password.html", {"form": form})


@signed_in(FORM)
def tokens(request: Request) -> HttpResponse:
    """The secret is in this one response and nowhere else, so there is no redirect."""
    form, secret = TokenForm.of(request), ""
    if form.is_valid():
        _, secret = accounts.create_token(request.user, form.cleaned_data["name"])
        form = TokenForm()
    context = {"form": form, "secret": secret, "tokens": request.user.tokens.all()}
    page = render(request, "accounts/tokens.html", context)
    return ShownOnce(page.content) if secret else page


@signed_in(POST)
def revoke_token(request: Request, pk: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens, pk=pk)
    token.delete()
    messages.success(request, f"The token “{token}” no longer works.")
    return redirect("tokens")


urlpatterns = [
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-out/", sign_out, name="sign-out"),
    path("password/<uidb64>/<token>/", set_password, name="set-password"),
    path("password/", password, name="password"),
    path("tokens/", tokens, name="tokens"),
    path("tokens/<int:pk>/revoke/", revoke_token, name="revoke-token"),
]
