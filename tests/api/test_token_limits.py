"""Tokens for one project, for classifying, and with an end."""

import re
from contextlib import nullcontext
from datetime import timedelta

from click.testing import CliRunner
from django.utils import timezone
from rest_framework.test import APIClient

from shortlist.cli import accounts as commands
from shortlist.platform.erasing import deletion
from shortlist.platform.models import Token, User
from shortlist.platform.projects import accounts, projects
from tests.api.test_permissions import CALLS, attempt, expected, ids  # noqa: F401 (a fixture)
from tests.web.visits import refusals, signed_in_as, url

OPEN = {"get projects/", "get me/", "get llms/"}
WAYS_IN = re.compile("(post|delete) (tokens|users)/")
CLASSIFYING = re.compile(r"post \w+/{\w+}/(classify|feedback)/$")


def bearing(secret):
    return APIClient(headers={"Authorization": f"Bearer {secret}"})


def limited(user, **limits):
    return bearing(accounts.create_token(user, "test", **limits)[1])


def test_every_call_with_every_limit(team, owner, project, ids):  # noqa: F811
    """The user is a superuser, so only the token can be what refuses."""
    User.objects.filter(pk=owner.pk).update(is_staff=True, is_superuser=True)
    here = limited(owner, project=project)
    elsewhere = limited(owner, project=projects.create_project(owner, "Elsewhere"))
    classifying = limited(owner, scope="classify")
    expiring = limited(owner, expires_at=accounts.in_days(1))
    done, surprises = expected("user", "owner"), []
    for needs, call, body in CALLS:
        is_outside = needs in ("user", "itself", "staff") and call not in OPEN
        wanted = {
            "here": (here, {403} if is_outside else done),
            "elsewhere": (elsewhere, done if call in OPEN else {403} if is_outside else {404}),
            "classifying": (classifying, done if CLASSIFYING.match(call) else {403}),
        }
        if is_outside:
            wanted["expiring"] = (expiring, {403} if WAYS_IN.match(call) else done)
        surprises += [
            (name, call, status)
            for name, (client, statuses) in wanted.items()
            if (status := attempt(client, call, body, ids)) not in statuses
        ]
    assert surprises == []
    listed = elsewhere.get("/api/v1/projects/").json()["results"]
    assert [each["name"] for each in listed] == ["Elsewhere"]
    assert not here.get("/api/v1/me/").json()["is_staff"]
    opens = [client.get("/metrics").status_code for client in (here, classifying, expiring)]
    assert opens == [401, 401, 200]


def test_a_project_token_follows_the_role_and_goes_with_the_project(team, owner, project):
    address, viewer = f"/api/v1/projects/{project.pk}/", limited(team["viewer"], project=project)
    assert (viewer.get(address).status_code, viewer.delete(address).status_code) == (200, 403)
    team["viewer"].memberships.all().delete()
    assert viewer.get(address).status_code == 404
    deletion.delete_project(owner, project)
    assert viewer.get("/api/v1/projects/").status_code == 401


def test_only_tokens_with_the_same_limits_share_idempotency_keys(api, owner, project):
    def add(client, name):
        address = f"/api/v1/projects/{project.pk}/labels/"
        answer = client.post(address, {"name": name}, HTTP_IDEMPOTENCY_KEY="k")
        return answer.status_code, "Idempotent-Replayed" in answer

    assert add(api, "Cakes") == add(limited(owner, project=project), "Pies") == (201, False)
    assert add(limited(owner, project=project), "Pies") == add(api, "Cakes") == (201, True)
    assert add(limited(owner, scope="classify"), "Cakes") == (403, False)


def test_limits_are_set_over_rest_on_the_page_and_by_command(api, team, project, monkeypatch):
    theirs, page = projects.create_project(team["outsider"], "Theirs"), signed_in_as(team["owner"])
    monkeypatch.setattr(commands, "django_ready", nullcontext)

    def rest(**body):
        return api.post("/api/v1/tokens/", {"name": "x"} | body, format="json").json()

    def form(**body):
        return page.post(url("tokens"), {"name": "x"} | body)

    def command(options):
        return CliRunner().invoke(commands.token, f"owner {options}").output.strip()

    secrets = [
        rest(project=project.pk, scope="classify", expires_at=accounts.in_days(7))["secret"],
        form(project=project.pk, scope="classify", days=7).context["secret"],
        command(f"--project {project.pk} --scope classify --days 7"),
    ]
    for token in map(accounts.find_token, secrets):
        assert (token.project, token.scope) == (project, "classify")
        assert abs(token.expires_at - accounts.in_days(7)) < timedelta(hours=1)
    assert not accounts.find_token(rest(project=None, expires_at=None)["secret"]).is_limited

    assert rest(project=theirs.pk)["fields"] == {"project": ["You have no such project."]}
    assert "has passed" in rest(expires_at="2020-01-01T00:00:00Z")["error"]
    assert "century" in rest(expires_at="9999-12-31T00:00:00Z")["error"]
    assert "scope" in rest(scope="everything")["fields"]
    assert refusals(form(project=theirs.pk))
    assert "has no project" in command(f"--project {theirs.pk}")

    Token.objects.update(expires_at=timezone.now())
    refused = api.get("/api/v1/me/")
    assert (refused.status_code, "expired on" in refused.json()["error"]) == (401, True)
    assert "Expired" in page.get(url("tokens")).text
