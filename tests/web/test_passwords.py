"""A password link never gives its maker more than they had."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from shortlist.platform.errors import ConflictError
from shortlist.platform.models import PasswordReset, User
from shortlist.platform.projects import accounts, members, passwords
from tests.fixtures import client_for
from tests.web.test_accounts import PASSWORD, is_signed_in
from tests.web.visits import signed_in_as, url

NEW = {"new_password1": PASSWORD, "new_password2": PASSWORD}


@pytest.fixture
def root(platform):
    return User.objects.create_superuser("root", password="x")


@pytest.fixture
def ann(platform):
    return User.objects.create_user("ann", password="the old one")


@pytest.fixture
def invited(team):
    return accounts.invite_user(team["staff"], "newcomer")


def gets_in(link):
    client = Client()
    client.post(client.get(link).get("Location", link), NEW)
    return is_signed_in(client)


def may_link(maker, person):
    page = signed_in_as(maker).post(url("password-link", person)).status_code
    assert client_for(maker).post(f"/api/v1/users/{person.pk}/password-link/").status_code == page
    is_offered = url("password-link", person) in signed_in_as(maker).get(url("people")).text
    assert (page, is_offered) in [(200, True), (403, False)]
    return is_offered


def test_only_a_superuser_resets_a_password(team, root, ann, invited):
    assert not may_link(team["staff"], ann)
    assert may_link(root, ann)
    assert may_link(team["staff"], invited)


def test_staff_link_an_invited_member_only_if_they_hold_that_role(team, owner, project, invited):
    members.add_member(owner, project, "newcomer", "editor")
    assert not may_link(team["staff"], invited)
    members.add_member(owner, project, "staff", "viewer")
    assert not may_link(team["staff"], invited)
    members.set_member(owner, project, "staff", "editor")
    assert may_link(team["staff"], invited)


def test_nobody_joins_a_project_while_an_outsider_holds_their_link(team, owner, project, invited):
    link = passwords.make_link(team["staff"], invited)
    with pytest.raises(ConflictError, match="once newcomer has signed in"):
        members.set_member(owner, project, "newcomer", "viewer")
    assert gets_in(link)
    assert members.add_member(owner, project, "newcomer", "viewer").user == invited


@pytest.mark.parametrize("change", ["maker leaves", "maker demoted", "person promoted", "too old"])
def test_a_link_ends_when_it_could_not_be_made_again(team, owner, project, invited, change):
    membership = members.add_member(owner, project, "staff", "owner")
    link = passwords.make_link(team["staff"], invited)
    members.add_member(owner, project, "newcomer", "viewer")
    assert Client().get(link).status_code == 302
    match change:
        case "maker leaves":
            members.remove_member(owner, membership)
        case "maker demoted":
            User.objects.update(is_staff=False)
        case "person promoted":
            User.objects.filter(pk=invited.pk).update(is_superuser=True)
        case "too old":
            PasswordReset.objects.update(created_at=timezone.now() - timedelta(days=3, minutes=1))
    assert not gets_in(link)


def test_a_new_link_cancels_the_last_even_once_its_form_is_open(root, ann):
    early = Client()
    form = early.get(passwords.make_link(root, ann))["Location"]
    link = passwords.make_link(root, ann)
    assert "no longer works" in early.post(form, NEW).text
    assert gets_in(link)


def test_a_reset_is_recorded_and_ends_tokens_and_sessions(team, root, ann, caplog):
    browser, program = signed_in_as(ann), client_for(ann)
    link = passwords.make_link(root, ann)
    assert is_signed_in(browser)
    assert program.get("/api/v1/me/").status_code == 200
    assert gets_in(link)
    assert not is_signed_in(browser)
    assert program.get("/api/v1/me/").status_code == 401
    assert caplog.messages == [
        "root made a password link for ann",
        "The password of ann was set with a link from root",
    ]
    (reset,) = signed_in_as(root).get(url("people")).context["resets"]
    assert (reset.user, reset.made_by, reset.is_invitation) == (ann, root, False)
    assert reset.completed_at
    assert not signed_in_as(team["staff"]).get(url("people")).context["resets"]


def test_there_is_no_reset_without_a_record(root, ann, monkeypatch):
    body = {"password1": PASSWORD, "password2": PASSWORD, "usable_password": "true"}
    signed_in_as(root).post(f"/admin/platform/user/{ann.pk}/password/", body)
    assert User.objects.named("ann").check_password("the old one")

    program = client_for(ann)
    monkeypatch.setattr("getpass.getpass", lambda prompt: PASSWORD)
    call_command("changepassword", "Ann")
    assert User.objects.named("ann").check_password(PASSWORD)
    assert program.get("/api/v1/me/").status_code == 401
    assert "The command line" in signed_in_as(root).get(url("people")).text
