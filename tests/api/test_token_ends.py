"""Tokens end, say so in time and can be renewed, and a project's program outlasts its maker."""

from contextlib import nullcontext
from datetime import timedelta
from importlib import import_module

import pytest
from click.testing import CliRunner
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from shortlist import Client
from shortlist.cli import accounts as commands
from shortlist.platform.models import Identity, Token, User
from shortlist.platform.projects import accounts, members, passwords
from tests.api.test_token_limits import bearing
from tests.fixtures import client_for, csv_file, sample
from tests.web.visits import refusals, signed_in_as, url

WARNING = "Shortlist-Token-Warning"


def days_left(moment):
    return round((moment - timezone.now()) / timedelta(days=1))


def age(token, days):
    """As if so many days had passed since it was made."""
    times = ("created_at", "expires_at", "vouched_until")
    token.refresh_from_db()
    earlier = {name: getattr(token, name) - timedelta(days=days) for name in times}
    Token.objects.filter(pk=token.pk).update(**earlier)


@pytest.fixture
def makers(team, monkeypatch):
    """Functions that give the secret of a new token of the owner's, or else the refusal."""
    monkeypatch.setattr(commands, "django_ready", nullcontext)

    def rest(user=team["owner"], **body):
        answer = client_for(user).post("/api/v1/tokens/", {"name": "desk"} | body).json()
        return answer.get("secret") or answer["error"]

    def form(user=team["owner"], **body):
        page = signed_in_as(user).post(url("tokens"), {"name": "desk"} | body)
        return page.context.get("secret") or " ".join(refusals(page)) or page.text

    def command(user=team["owner"], **body):
        options = [f"--{name}={value}" for name, value in body.items()]
        return (
            CliRunner().invoke(commands.token, [str(user), "--for=desk", *options]).output.strip()
        )

    return rest, form, command


def test_a_new_token_lasts_a_year_and_can_do_all_that_its_user_can(makers):
    for make in makers:
        secret = make()
        assert days_left(accounts.find_token(secret).expires_at) == 365
        assert bearing(secret).post("/api/v1/tokens/", {"name": "next"}).status_code == 201


def test_the_upgrade_gives_stored_tokens_ample_time(owner):
    before = ("platform", "0018_refits_that_wait")
    change = import_module("shortlist.platform.migrations.0019_tokens").Migration("", "platform")
    state = MigrationExecutor(connection).loader.project_state(before)
    with connection.schema_editor() as editor:
        change.unapply(state.clone(), editor)
    stored = state.apps.get_model("platform", "Token").objects
    stored.create(user_id=owner.pk, digest="endless", expires_at=None)
    stored.create(user_id=owner.pk, digest="fixed", expires_at=accounts.in_days(500))
    with connection.schema_editor() as editor:
        change.apply(state, editor)
    assert [
        (days_left(token.expires_at), token.has_fixed_end, days_left(token.vouched_until))
        for token in Token.objects.order_by("pk")
    ] == [(365, False, 90), (500, True, 90)]


def test_programs_people_and_the_log_are_warned_until_it_is_renewed(team, owner, project, caplog):
    root, editor = User.objects.create_superuser("root"), team["editor"]
    token, secret = accounts.create_token(editor, "helpdesk", project)
    program, pages = bearing(secret), {user: signed_in_as(user) for user in (root, *team.values())}

    def warned():
        return {user for user, page in pages.items() if "will stop" in page.get("/").text}

    age(token, 340)
    assert warned() == set()  # Nobody is bothered with a token that nothing uses.
    for path in ("me/", "projects/0/"):
        assert "stops within 25 days" in program.get(f"/api/v1/{path}")[WARNING]
    assert caplog.text.count("'helpdesk'. This token stops") == 1
    assert warned() == {editor, owner, root}
    assert "“helpdesk” of editor stops on" in pages[owner].get(url("tokens")).text
    assert program.post(f"/api/v1/tokens/{token.pk}/renew/").status_code == 403

    age(token, 26)
    assert "can renew it" in program.get("/api/v1/me/").json()["error"]
    pages[editor].post(url("renew-token", token))
    answer = program.get("/api/v1/me/")
    assert (answer.status_code, WARNING in answer, warned()) == (200, False, set())
    assert answer["Shortlist-Token-Works-Until"].startswith(f"{accounts.in_days(365):%Y-%m-%d}")


def test_a_fixed_end_is_warned_of_late_and_never_moves(api, owner):
    token, secret = accounts.create_token(owner, "trial", expires_at=accounts.in_days(9))
    assert WARNING not in bearing(secret).get("/api/v1/me/")
    age(token, 7)
    assert "Make a new one" in bearing(secret).get("/api/v1/me/")[WARNING]
    assert api.post(f"/api/v1/tokens/{token.pk}/renew/").status_code == 409


def test_the_python_client_passes_the_warning_on(owner, live_server):
    token, secret = accounts.create_token(owner, "notebook")
    age(token, 360)
    with Client(live_server.url, secret) as client, pytest.warns(UserWarning, match="5 days"):
        client.get("me/")


def test_no_call_lets_a_token_outlast_the_providers_word(owner, settings):
    settings.OIDC_ISSUER = "https://id.example.org"
    Identity.objects.create(user=owner, issuer=settings.OIDC_ISSUER, subject="s")
    token, secret = accounts.create_token(owner, "script")
    age(token, 20)
    script = bearing(secret)
    assert "through single sign-on" in script.get("/api/v1/me/")[WARNING]
    script.post(f"/api/v1/tokens/{token.pk}/renew/")
    script.post("/api/v1/tokens/", {"name": "heir"})
    assert [days_left(each.works_until) for each in Token.objects.all()] == [10, 10]
    age(token, 11)
    assert "was paused" in script.get("/api/v1/me/").json()["error"]


def test_a_program_of_the_project_outlasts_its_maker(makers, team, owner, project):
    programs = [bearing(make(project=project.pk, role="editor")) for make in makers]
    members.set_member(owner, project, "viewer", "owner")
    members.remove_member(owner, project.members.get(user=owner))
    passwords.record_reset_by_operator(owner)
    User.objects.filter(pk=owner.pk).update(is_active=False)

    path, name = f"/api/v1/projects/{project.pk}/", f"desk (project {project.pk})"
    for program in programs:
        assert (
            program.post(f"{path}datasets/", {"file": csv_file(sample("new"))}).status_code == 202
        )
        assert program.delete(path).status_code == 403
        assert program.post("/api/v1/tokens/", {"name": "x"}).status_code == 403
    assert str(project.activity.first()).startswith(f"{name} uploaded")

    heir, editor = client_for(team["viewer"]), client_for(team["editor"])
    first, *_ = held = Token.objects.filter(user__username=name).order_by("pk")
    renewals = [x.post(f"/api/v1/tokens/{first.pk}/renew/").status_code for x in (editor, heir)]
    assert renewals == [404, 200]
    heir.delete(f"/api/v1/tokens/{first.pk}/")
    assert [program.get(path).status_code for program in programs] == [401, 200, 200]
    assert heir.post(f"{path}members/", {"username": name, "role": "viewer"}).status_code == 201
    members.remove_member(team["viewer"], project.members.get(user__username=name))
    assert not held.all()


def test_only_an_owner_adds_a_program_and_no_token_changes_its_role(makers, team, owner, project):
    members.add_program(owner, project, "Desk", "viewer")
    for make in makers:
        assert "takes the owner role" in make(team["editor"], project=project.pk, role="viewer")
        assert "has the viewer role" in make(project=project.pk, role="owner")
        assert "project" in make(role="viewer")
    assert not Token.objects.filter(user__is_program=True)


def test_a_program_is_no_person_and_gets_no_way_to_sign_in(owner, project):
    program = members.add_program(owner, project, "desk", "owner")
    root = User.objects.create_superuser("root")
    page, api = signed_in_as(root), client_for(root)
    assert User.objects.named(program.username) is None
    for listing in (url("people"), url("admin:platform_user_changelist")):
        assert "desk" not in page.get(listing).text
    assert page.post(url("password-link", program)).status_code == 403
    assert api.post(f"/api/v1/users/{program.pk}/password-link/").status_code == 404
