import re

import pytest
from django.db import IntegrityError
from django.test import Client

from shortlist.platform.models.accounts import NAME_TAKEN, User
from shortlist.platform.projects import accounts
from tests.fixtures import client_for
from tests.web.visits import refusals, signed_in_as, url

PASSWORD = "a long and unusual phrase"


def is_signed_in(client):
    return client.get("/").status_code == 200


@pytest.mark.parametrize("route", ["sign-in", "admin:login"])
def test_five_wrong_passwords_in_any_case_pause_signing_in_for_that_name(platform, route):
    for name in ("Ann", "bob"):
        User.objects.create_user(name, password=PASSWORD, is_staff=True)
    client = Client()
    for name in ("ann", "Ann", "ANN", "aNn", "anN"):
        client.post(url(route), {"username": name, "password": "a guess"})
    response = client.post(url(route), {"username": "Ann", "password": PASSWORD})
    assert response.status_code == 429
    assert "paused for 15 min" in response.text
    assert not is_signed_in(client)
    client.post(url(route), {"username": "BOB", "password": PASSWORD})
    assert is_signed_in(client)


def test_an_invitation_works_once(team):
    invited = signed_in_as(team["staff"]).post(url("people"), {"username": "newcomer"})
    link, client = invited.context["link"], Client()
    form = client.get(link)["Location"]
    assert refusals(client.post(form, {"new_password1": "1234", "new_password2": "1234"}))
    client.post(form, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert is_signed_in(client)
    assert "no longer works" in Client().get(link, follow=True).text


def test_staff_cannot_take_over_a_superuser_or_make_staff(team):
    root = User.objects.create_superuser("root")
    client = signed_in_as(team["staff"])
    assert client.post(url("password-link", root)).status_code == 403
    assert client.post(url("people"), {"username": "friend", "is_staff": "on"}).status_code == 403
    assert client.get(url("admin:platform_user_change", root)).status_code == 403


def test_changing_a_password_takes_the_old_one_and_ends_other_sessions(platform):
    user = User.objects.create_user("ann", password="the old one")
    here, elsewhere = signed_in_as(user), signed_in_as(user)
    new = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    assert refusals(here.post(url("password"), new | {"old_password": "a guess"}))
    assert is_signed_in(elsewhere)
    here.post(url("password"), new | {"old_password": "the old one"})
    assert is_signed_in(here)
    assert not is_signed_in(elsewhere)


def test_a_token_is_shown_once_and_works_until_revoked(owner):
    client = signed_in_as(owner)
    secret = re.search(r'id="secret">(\S+?)<', client.post(url("tokens"), {"name": "CI"}).text)[1]
    assert secret not in client.get(url("tokens")).text
    client.post(url("revoke-token", accounts.find_token(secret)))
    assert accounts.find_token(secret) is None


def test_a_part_of_a_page_is_never_swapped_for_the_sign_in_form(project):
    response = Client().get(url("estimate", project), headers={"HX-Request": "true"})
    assert response["HX-Refresh"] == "true"


@pytest.mark.parametrize(("name", "twin"), [("Ann", "aNN"), ("Élodie", "éLODIE"), ("ann", "ann")])
def test_a_name_is_taken_in_every_case(team, name, twin):
    User.objects.create_user(name)
    root = signed_in_as(User.objects.create_superuser("root"))
    rename = url("admin:platform_user_change", team["viewer"])
    assert refusals(root.post(url("people"), {"username": twin})) == [NAME_TAKEN]
    assert NAME_TAKEN in root.post(rename, {"username": twin}).text
    with pytest.raises(IntegrityError):
        User.objects.create_user(twin)


def test_adding_a_member_never_changes_a_role(team, project):
    client, member = signed_in_as(team["owner"]), team["editor"].memberships.get()

    def add(name):
        return refusals(client.post(url("members", project), {"username": name, "role": "viewer"}))

    assert "already a member, as editor" in add("Editor")[0]
    assert team["editor"].memberships.get().role == "editor"
    assert add("OUTSIDER") == []
    assert team["outsider"].memberships.get().role == "viewer"
    client.post(url("change-role", member), {"role": "reviewer"})
    assert team["editor"].memberships.get().role == "reviewer"
    body = {"username": "EDITOR", "role": "owner"}
    client_for(team["owner"]).post(f"/api/v1/projects/{project.pk}/members/", body)
    assert team["editor"].memberships.get().role == "owner"
