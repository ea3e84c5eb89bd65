"""What staff look after: workers and queues, LLM servers, people, and where webhooks may go."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import prefetch_related_objects
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from shortlist.jobs import control, health
from shortlist.platform.llm import server_removal, servers
from shortlist.platform.models import PasswordReset, Pull, Server, User, WebhookOrigin
from shortlist.platform.projects import access, accounts, passwords, webhooks
from shortlist.web.forms import Form
from shortlist.web.once import ShownOnce
from shortlist.web.pages import FORM, GET, POST, Request, View, signed_in
from shortlist.web.paging import page_of

RESETS_SHOWN = 50


class ServerForm(Form):
    url = forms.CharField(
        label="Address",
        max_length=255,
        widget=forms.TextInput({"placeholder": "http://gpu-host:11434"}),
        help_text="End it in /v1 for llama.cpp, vLLM or LM Studio.",
    )
    slots = forms.IntegerField(
        label="Requests at once", initial=1, help_text="As many as it works on in parallel."
    )
    token = forms.CharField(
        label="Bearer token (optional)",
        required=False,
        max_length=255,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


class ServerChangeForm(ServerForm):
    remove_token = forms.BooleanField(label="Remove the stored token", required=False)

    def __init__(self, server: Server, **arguments: Any) -> None:
        super().__init__(initial={"slots": server.slots}, **arguments)
        del self.fields["url"]
        if server.token:
            self.fields["token"].help_text = "A token is stored. Leave this empty to keep it."
        else:
            del self.fields["remove_token"]

    def clean(self) -> None:
        given = self.cleaned_data
        removes = given.pop("remove_token", False)
        if removes and given.get("token"):
            self.add_error("token", "Give a new token or remove the stored one, not both.")
        elif not removes and not given.get("token"):
            given["token"] = None


class PullForm(Form):
    server_url = forms.CharField(label="Server", max_length=255)
    name = forms.CharField(label="LLM", max_length=255)


class InviteForm(Form):
    username = forms.CharField(max_length=150)
    is_staff = forms.BooleanField(label="Make them staff", required=False)


class OriginForm(Form):
    origin = forms.CharField(
        max_length=2000, widget=forms.TextInput({"placeholder": "https://hooks.example.org"})
    )


def for_staff(methods: tuple[str, ...] = GET) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @signed_in(methods)
        @wraps(view)
        def checked(request: Request, **arguments: Any) -> HttpResponseBase:
            access.require_staff(request.user)
            return view(request, **arguments)

        return checked

    return decorate


@for_staff(FORM)
def system(request: Request) -> HttpResponse:
    form = ServerForm.of(request)
    if form.is_valid():
        with form.showing_refusals():
            servers.add_server(request.user, **form.cleaned_data)
            return redirect("staff")
    context = {
        "form": form,
        "queues": health.queue_states(),
        "workers": health.live_workers(),
        "unattended": health.unattended_queues(),
        "pulls": Pull.objects.all()[:5],
    }
    return render(request, "staff/queues.html" if request.htmx else "staff/system.html", context)


@for_staff()
def server_states(request: Request) -> HttpResponse:
    """Loaded after its page, as a server that hangs takes seconds to give up on."""
    context = {"hosts": servers.host_states(in_detail=True), "default_llm": settings.DEFAULT_LLM}
    return render(request, "staff/servers.html", context)


@for_staff(FORM)
def edit_server(request: Request, pk: int) -> HttpResponse:
    server = get_object_or_404(Server, pk=pk)
    form = ServerChangeForm.of(request, server=server)
    if form.is_valid():
        with form.showing_refusals():
            server = servers.change_server(request.user, server, **form.cleaned_data)
            messages.success(request, f"{server} is saved.")
            return redirect("staff")
    return render(request, "staff/server.html", {"form": form, "server": server})


@for_staff(FORM)
def remove_server(request: Request, pk: int) -> HttpResponse:
    """If the page showed no use, consent does not cover one that has begun since."""
    server = get_object_or_404(Server, pk=pk)
    if request.method == "POST":
        server_removal.remove_server(request.user, server, in_use="in_use" in request.POST)
        messages.success(request, f"{server} is removed.")
        return redirect("staff")
    context = {
        "server": server,
        "uses": server_removal.uses_of(server),
        "is_set_at_start": server_removal.is_set_at_start(server),
    }
    return render(request, "staff/remove_server.html", context)


@for_staff(POST)
def pull(request: Request) -> HttpResponse:
    control.start(servers.create_pull(request.user, **PullForm.of(request).checked()))
    return redirect("staff")


@for_staff(FORM)
def people(request: Request) -> HttpResponse:
    form = InviteForm.of(request)
    if form.is_valid():
        with form.showing_refusals():
            return _show_link(request, accounts.invite_user(request.user, **form.cleaned_data))
    page = page_of(request, User.objects.people().select_related("identity"), "id")
    prefetch_related_objects([request.user, *page.rows], "memberships")
    resets = PasswordReset.objects.select_related("user", "made_by")[:RESETS_SHOWN]
    context = {
        "form": form,
        "page": page,
        "linkable": [each for each in page.rows if not passwords.objection(request.user, each)],
        "resets": resets if request.user.is_superuser else [],
    }
    return render(request, "staff/people.html", context)


@for_staff(POST)
def password_link(request: Request, pk: int) -> HttpResponse:
    return _show_link(request, get_object_or_404(User, pk=pk))


def _show_link(request: Request, person: User) -> HttpResponse:
    link = request.build_absolute_uri(passwords.make_link(request.user, person))
    return ShownOnce(render(request, "staff/link.html", {"person": person, "link": link}).content)


@for_staff(FORM)
def origins(request: Request) -> HttpResponse:
    form = OriginForm.of(request)
    if form.is_valid():
        with form.showing_refusals():
            webhooks.allow_origin(request.user, form.cleaned_data["origin"])
            return redirect("origins")
    context = {"form": form, "origins": WebhookOrigin.objects.all()}
    return render(request, "staff/origins.html", context)


@for_staff(FORM)
def forbid_origin(request: Request, pk: int) -> HttpResponse:
    """Consent covers the webhooks that the page showed, and none that were added since."""
    origin = get_object_or_404(WebhookOrigin, pk=pk)
    shown = " ".join(str(webhook.pk) for webhook in origin.webhooks.all())
    if request.method == "POST":
        webhooks.forbid_origin(request.user, origin, request.POST.get("shown") == shown)
        messages.success(request, f"Webhooks to {origin} are no longer allowed.")
        return redirect("origins")
    context = {"origin": origin, "uses": webhooks.uses_of(origin), "shown": shown}
    return render(request, "staff/forbid_origin.html", context)


urlpatterns = [
    path("staff/", system, name="staff"),
    path("staff/servers/", server_states, name="servers"),
    path("staff/servers/<int:pk>/", edit_server, name="edit-server"),
    path("staff/servers/<int:pk>/remove/", remove_server, name="remove-server"),
    path("staff/pulls/", pull, name="pull"),
    path("staff/people/", people, name="people"),
    path("staff/people/<int:pk>/link/", password_link, name="password-link"),
    path("staff/origins/", origins, name="origins"),
    path("staff/origins/<int:pk>/remove/", forbid_origin, name="forbid-origin"),
]
