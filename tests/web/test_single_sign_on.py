"""Single sign-on against a real provider."""

import html
import re
import runpy
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import timedelta
from importlib import import_module
from importlib.resources import files
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from click import ClickException
from click.testing import CliRunner
from django.core.exceptions import ImproperlyConfigured, PermissionDenied
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import Client
from django.utils import timezone
from playwright.sync_api import expect, sync_playwright

from shortlist.cli import accounts as commands
from shortlist.platform.models import Identity, Token, User
from shortlist.platform.projects import identities, operator_links, passwords, projects
from tests.fixtures import client_for
from tests.web import provider as real
from tests.web.browsing import chromium, click, sees
from tests.web.conftest import PATIENCE_MS
from tests.web.test_accounts import PASSWORD, is_signed_in
from tests.web.test_passwords import NEW, gets_in
from tests.web.visits import signed_in_as, url

PUBLIC = "https://shortlist.example.org"
VERIFIED = {"email": "ann@example.org", "email_verified": True}


@pytest.fixture(scope="module")
def started(live_server, tmp_path_factory):
    sites = [live_server.url, "http://testserver", PUBLIC]
    with real.running(tmp_path_factory.mktemp("provider"), sites) as provider:
        yield provider


@pytest.fixture
def provider(started, platform, settings):
    settings.OIDC_ISSUER = started.issuer
    settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = real.CLIENT_ID, real.CLIENT_SECRET
    settings.OIDC_ALLOWED = ["*"]
    started.knows("s1", preferred_username="ann", **VERIFIED)
    return started


@pytest.fixture
def ann(platform):
    return User.objects.create_user("Ann", "ann@example.org", PASSWORD)


def way_back(provider, leaving, subject="s1"):
    """The path that the provider sends the browser to, after this answer sent it there."""
    address = leaving.get("Location") or leaving.context["address"]
    back = urlsplit(provider.visit(address, subject))
    return f"{back.path}?{back.query}"


def arrive(provider, subject="s1", **claims):
    """A new browser signs in. Gives its last answer, whose `client` it is."""
    if claims:
        provider.knows(subject, **claims)
    client = Client()
    return client.get(way_back(provider, client.get(url("provider")), subject))


def who(answer):
    return answer.client.get("/").wsgi_request.user


def connect(provider, client, subject="s1"):
    return client.get(way_back(provider, client.post(url("connect")), subject))


def by_link(provider, link, subject="s1"):
    client = Client()
    leaving = client.post(client.get(link)["Location"], {"connect": ""})
    return client.get(way_back(provider, leaving, subject))


def replace_answer(monkeypatch, path, status, body):
    """From now on the provider's endpoint at this path seems to answer so."""
    send = requests.Session.send

    def replaced(session, request, **options):
        response = send(session, request, **options)
        if urlsplit(request.url).path == path:
            response.status_code, response._content = status, body.encode()
        return response

    monkeypatch.setattr(requests.Session, "send", replaced)


def settings_with(monkeypatch, **given):
    for name, value in given.items():
        monkeypatch.setenv(f"SHORTLIST_{name}", value)
    return runpy.run_path(str(files("shortlist") / "settings.py"))


def test_in_a_browser(provider, live_server, ann):
    projects.create_project(ann, "Tickets")
    expect.set_options(timeout=PATIENCE_MS)

    def at_the_provider(subject):
        page.get_by_label("Who").fill(subject)
        click(page, "Let me in")

    def sign_out():
        page.locator(".top summary").click()
        page.get_by_role("button", name="Sign out").click()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        page, blocked = browser.new_page(base_url=live_server.url), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda line: "Security Policy" in line.text and blocked.append(line))

        page.goto("/tokens/")
        click(page, "Continue with single sign-on")
        click(page, "Cancel")
        sees(page, "did not let you in, or you cancelled")
        page.get_by_role("link", name="Try again").dblclick()
        at_the_provider("s1")
        sees(page, "The name ann is taken, so your new account is called ann-2")
        assert page.url == f"{live_server.url}/tokens/"
        page.goto("/")
        expect(page.get_by_role("main")).not_to_contain_text("Tickets")
        sign_out()

        page.get_by_label("Username").fill("ann")
        page.get_by_label("Password").fill(PASSWORD)
        click(page, "Sign in")
        sees(page, "Tickets")
        page.goto("/password/")
        click(page, "Connect")
        page.get_by_label("Who").wait_for()
        page.go_back()
        click(page, "Connect")
        at_the_provider("s1")
        sees(page, "Single sign-on as ann@example.org now opens this account")
        sign_out()
        click(page, "Continue with single sign-on")
        sees(page, "Tickets")
        browser.close()
    assert blocked == []
    assert Identity.objects.get().user == ann
    assert not User.objects.named("ann-2").is_active


def test_an_account_is_found_by_issuer_and_subject_alone(provider, ann):
    first = who(arrive(provider))
    assert (first.username, first.is_staff, first.is_invited) == ("ann-2", False, False)
    assert who(arrive(provider, preferred_username="Ann", email="new@example.org")) == first
    assert who(arrive(provider, "S1", preferred_username="ANN", **VERIFIED)).username == "ANN-3"
    Identity.objects.update(issuer="https://earlier.example.org")
    assert who(arrive(provider, preferred_username="ann")).username == "ann-4"

    User.objects.filter(username="ann-4").update(is_active=False)
    refused = arrive(provider)
    assert (refused.status_code, "is deactivated" in refused.text) == (403, True)
    assert not is_signed_in(refused.client)
    assert User.objects.count() == 4


@pytest.mark.parametrize(
    ("said", "name"),
    [
        (VERIFIED, "ann@example.org"),
        ({"email": "boss@example.org", "email_verified": "false", "name": "boss@a.org"}, "boss"),
        (VERIFIED | {"preferred_username": "ann@example.org"}, "ann@example.org"),
        (VERIFIED | {"preferred_username": "boss@example.org"}, "boss"),
        ({"name": "boss\N{FULLWIDTH COMMERCIAL AT}example.org"}, "boss"),
        ({"preferred_username": ["x"], "name": "Zoë <b> O'Neil"}, "Zoë-b-O-Neil"),
        ({"preferred_username": "a\0", "groups": [{}, None]}, "user"),
        ({"preferred_username": "ﬁ" * 500}, "fi" * 50),
    ],
)
def test_any_claims_give_a_valid_name(said, name):
    assert identities.Claims.of({"iss": "i", "sub": "s"} | said).name == name


def test_without_a_list_the_provider_alone_gives_nobody_an_account(provider, settings, ann):
    settings.OIDC_ALLOWED = []
    refused = arrive(provider)
    assert (refused.status_code, "has no account here" in refused.text) == (403, True)
    assert list(User.objects.all()) == [ann]
    connect(provider, signed_in_as(ann))
    assert who(arrive(provider)) == ann
    by_link(provider, passwords.make_link(User.objects.create_superuser("root"), ann), "s2")
    assert who(arrive(provider, "s2")) == ann
    settings.OIDC_STAFF_GROUPS = ["ops"]
    assert arrive(provider, "s3", groups=["sales"]).status_code == 403
    assert who(arrive(provider, "s3", groups=["ops"])).is_staff


def test_a_private_google_account_does_not_count_for_its_address(settings):
    settings.OIDC_ALLOWED = ["@example.org"]
    said = {"iss": identities.GOOGLE, "sub": "s"} | VERIFIED
    assert not identities.Claims.of(said).is_listed
    assert identities.Claims.of(said | {"hd": "example.org"}).is_listed


@pytest.mark.parametrize(
    ("said", "is_admitted"),
    [
        ({"xms_edov": True}, True),
        ({"xms_edov": "1", "idp": "https://sts.windows.net/another-tenant/"}, True),
        ({"preferred_username": "ann@example.org", "upn": "ann@example.org"}, False),
        ({"xms_edov": False}, False),
        ({"xms_edov": True, "email_verified": False}, False),
        ({"xms_edov": True, "idp": "live.com"}, False),
        ({"xms_edov": True, "iss": f"https://x/{identities.PRIVATE_ACCOUNTS[0]}/v2.0"}, False),
    ],
)
def test_entra_id_verifies_an_address_by_a_claim_of_its_own(settings, said, is_admitted):
    settings.OIDC_ALLOWED = ["@example.org"]
    claims = identities.Claims.of({"iss": "i", "sub": "s", "email": "ann@example.org"} | said)
    assert claims.is_listed == is_admitted


def test_the_user_info_verifies_no_other_address_than_its_own():
    token = {"iss": "i", "sub": "s", "email": "ann@example.org"}
    assert identities.Claims.of(token, VERIFIED).address == "ann@example.org"
    assert identities.Claims.of(token, VERIFIED | {"email": "ann@example.com"}).address == ""


@pytest.mark.parametrize(
    ("entry", "groups", "is_member"),
    [
        ("support", ["/sales", "/support"], True),
        ("/support", ["/support"], True),
        ("sales/support", ["/sales/support"], True),
        ("support", ["/sales/support", "/support/trainees", "//support"], False),
        ("support", ["Everyone", "/support"], False),
        ("/support", ["support"], False),
    ],
)
def test_keycloaks_path_names_a_group_and_no_namesake(settings, entry, groups, is_member):
    settings.OIDC_STAFF_GROUPS = [entry]
    claims = identities.Claims.of({"iss": "i", "sub": "s", "groups": groups})
    assert (claims.is_listed, claims.is_staff) == (is_member, is_member)


@pytest.mark.parametrize("overage", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_groups_that_are_left_out_give_nothing_and_take_nothing_for_a_month(
    platform, settings, overage
):
    def sign_in(subject, **said):
        return identities.sign_in(identities.Claims.of({"iss": "i", "sub": subject} | said))[0]

    settings.OIDC_ALLOWED, settings.OIDC_STAFF_GROUPS = ["*"], ["ops"]
    sign_in("s1", groups=["ops"])
    assert [sign_in(subject, **overage).is_staff for subject in ("s1", "s2")] == [True, False]
    settings.OIDC_ALLOWED = ["support"]
    with pytest.raises(PermissionDenied, match="over 200"):
        sign_in("s1", **overage)
    settings.OIDC_ALLOWED = ["*"]
    assert sign_in("s1", **overage).is_staff
    Identity.objects.update(groups_seen_at=timezone.now() - timedelta(days=31))
    assert not sign_in("s1", **overage).is_staff
    assert sign_in("s1", groups=["ops"]).is_staff
    assert sign_in("s1", **overage).is_staff


def test_a_refusal_tells_which_claims_came(provider, settings, caplog):
    settings.OIDC_ALLOWED = ["@example.org", "support"]
    refused = arrive(provider, email="ann@example.org", groups=["sales\nERROR"], name="Ann")
    for told in (html.unescape(refused.text), caplog.text):
        assert '"email": "ann@example.org", "groups": ["sales\\nERROR"]' in told
        assert '"name"' in told
        assert "optional claim xms_edov" in told
    assert who(arrive(provider, email="ann@example.org", xms_edov=True)).is_authenticated


def test_tokens_work_while_the_provider_still_admits_their_user(provider, settings):
    settings.OIDC_ALLOWED = ["support"]
    program = client_for(who(arrive(provider, groups=["support"])))

    def works():
        return program.get("/api/v1/me/").status_code == 200

    Token.objects.update(vouched_until=timezone.now())
    assert not works()
    arrive(provider)
    assert works()
    assert (arrive(provider, hasgroups=True).status_code, works()) == (403, True)
    assert (arrive(provider, groups=["sales"]).status_code, works()) == (403, False)


def test_a_scope_that_is_offered_but_refused_is_left_out(provider, settings):
    def asked(answer):
        return parse_qs(urlsplit(answer["Location"]).query)

    def refuse(leaving):
        refusal = {"state": asked(leaving)["state"], "error": "invalid_scope"}
        return client.get(url("provider-return"), refusal)

    settings.OIDC_STAFF_GROUPS, client = ["ops"], Client()
    first = client.get(url("provider"), {"next": "/tokens/", "afresh": 1})
    second = refuse(first)
    assert asked(first)["scope"] == ["openid profile email groups"]
    assert (asked(second)["scope"], asked(second)["prompt"]) == (
        ["openid profile email"],
        ["login"],
    )
    assert client.get(way_back(provider, second))["Location"] == "/tokens/"
    assert "invalid_scope" in refuse(refuse(client.get(url("provider")))).text


@pytest.mark.parametrize(("status", "body"), [(500, "{}"), (200, "<html>"), (200, '{"sub": "s9"}')])
def test_a_failing_user_info_stops_only_those_who_need_it(
    provider, settings, monkeypatch, status, body
):
    """This provider's ID token holds the subject and nothing else of a person."""
    settings.OIDC_STAFF_GROUPS = ["ops"]
    staff = who(arrive(provider, groups=["ops"]))
    replace_answer(monkeypatch, "/me", status, body)
    again = who(arrive(provider))
    assert (again, again.is_staff) == (staff, True)
    assert "user info could not be read" in arrive(provider, "s2").text
    settings.OIDC_ALLOWED = ["support"]
    assert "user info could not be read" in arrive(provider).text
    assert list(User.objects.filter(is_staff=True)) == list(User.objects.all()) == [staff]


@pytest.mark.parametrize("keys", ['{"keys": []}', "{}", "[]", '{"keys": null}', '{"keys": [{}]}'])
def test_a_key_set_without_keys_is_explained(provider, monkeypatch, keys):
    replace_answer(monkeypatch, "/jwks", 200, keys)
    refused = arrive(provider)
    assert (refused.status_code, "key" in refused.context["reason"]) == (502, True)
    assert not User.objects.exists()


def test_a_newcomer_called_admin_gets_no_files_from_the_command_line(provider, monkeypatch):
    assert who(arrive(provider, preferred_username="admin")).username == "admin"
    command = import_module("shortlist.cli.classify")
    monkeypatch.setattr(command, "django_ready", nullcontext)
    monkeypatch.setattr(command, "has_pending_migrations", lambda: False)
    with pytest.raises(ClickException, match="Cannot sign in"), command._local_token():
        pass


def test_two_tabs_make_one_account(platform, settings):
    settings.OIDC_ALLOWED = ["*"]

    def sign_in(_):
        try:
            return identities.sign_in(identities.Claims.of({"iss": "i", "sub": "s"}))[1]
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(sign_in, range(4))) == User.objects.count() == 1


def test_groups_and_verified_addresses_admit_and_groups_make_staff(provider, settings):
    settings.OIDC_ALLOWED, settings.OIDC_STAFF_GROUPS = ["support", "@Example.org"], ["ops"]
    for stranger in (
        VERIFIED | {"email_verified": False},
        VERIFIED | {"email": "ann@notexample.org", "groups": ["@Example.org", "Support"]},
    ):
        assert arrive(provider, **stranger).status_code == 403
    assert not User.objects.exists()
    assert not who(arrive(provider, **VERIFIED)).is_staff
    staff = arrive(provider, groups="ops")
    assert staff.client.get("/admin/").status_code == 200
    assert staff.client.session.get_expiry_age() <= 12 * 3600
    assert not who(arrive(provider, groups=["support"])).is_staff
    assert staff.client.get(url("staff")).status_code == 403
    assert staff.client.get("/admin/", follow=True).status_code == 403

    User.objects.update(is_staff=True)
    assert arrive(provider, groups=[]).status_code == 403
    assert not User.objects.get().is_staff
    User.objects.update(is_staff=True, is_superuser=True)
    assert who(arrive(provider, groups=["support"])).is_staff


def test_connecting_and_disconnecting(provider, settings, ann):
    newcomer = arrive(provider)
    projects.create_project(who(newcomer), "In use")
    assert "only way in" in newcomer.client.post(url("disconnect"), follow=True).text
    client = signed_in_as(ann)
    assert "which is in use" in connect(provider, client).text

    settings.OIDC_STAFF_GROUPS = ["ops"]
    provider.knows("s2", groups=["ops"])
    assert connect(provider, client, "s2")["Location"] == url("password")
    assert "already connected" in connect(provider, client, "s3").text
    returned = who(arrive(provider, "s2"))
    assert (returned, returned.is_staff) == (ann, True)
    client.post(url("disconnect"))
    assert not User.objects.named("ann").is_staff
    assert who(arrive(provider, "s2")) != ann

    back = way_back(provider, client.post(url("connect")), "s3")
    ann.set_password("changed elsewhere")
    ann.save()
    assert "nothing was connected" in client.get(back).text.lower()
    assert not Identity.objects.filter(user=ann).exists()


def test_a_link_connects_once_and_ends_the_old_ways_in(provider, ann):
    root, program = User.objects.create_superuser("root"), client_for(ann)
    link, late = passwords.make_link(root, ann), Client()
    leaving = late.post(late.get(link)["Location"], {"connect": ""})
    assert who(by_link(provider, link)) == ann
    assert "no longer works" in late.get(way_back(provider, leaving, "s2")).text
    assert not User.objects.named("ann").has_usable_password()
    assert program.get("/api/v1/me/").status_code == 401
    assert "Single sign-on</span>" in signed_in_as(root).get(url("people")).text
    assert "As ann@example" in signed_in_as(root).get(url("admin:platform_user_change", ann)).text
    assert gets_in(passwords.make_link(root, ann))
    assert who(arrive(provider)) != ann


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(provider):
    client = Client()
    back = way_back(provider, client.get(url("provider"), {"next": "/tokens/"}))
    assert "began in another browser" in Client().get(back).text
    assert client.get(back)["Location"] == "/tokens/"
    assert client.get(back)["Location"] == "/"
    client.post(url("sign-out"))
    assert client.get(back).status_code == 400
    for elsewhere in ("//example.org", "https://example.org/", "/\\example.org", "/\nx"):
        leaving = client.get(url("provider"), {"next": elsewhere})
        assert client.get(way_back(provider, leaving))["Location"] == "/"

    for secret, reason in (("nonce", "nonce"), ("code_verifier", "invalid_grant")):
        client = Client()
        back, session = way_back(provider, client.get(url("provider"))), client.session
        (attempt,) = session.values()
        attempt["data"][secret] = "x" * 48
        session.save()
        assert reason in client.get(back).context["reason"]
        assert not is_signed_in(client)


def test_faults_of_the_provider_and_its_settings_are_explained(provider, settings):
    settings.PUBLIC_URL, client = PUBLIC, Client()
    assert f'href="{PUBLIC}/sign-in/provider/' in client.get(url("sign-in")).text
    leaving = client.get(url("provider"))
    asked = parse_qs(urlsplit(leaving["Location"]).query)
    assert asked["redirect_uri"] == [f"{PUBLIC}/sign-in/return/"]
    assert asked["scope"] == ["openid profile email"]
    back = way_back(provider, leaving)

    settings.OIDC_CLIENT_SECRET = "wrong"
    assert "invalid_client" in client.get(back).text
    settings.OIDC_ISSUER += "/"
    assert f"'{provider.issuer}'" in html.unescape(client.get(url("provider")).text)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings.OIDC_ISSUER = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for page in (client.get(url("provider")), client.get(back)):
            assert (page.status_code, "does not answer" in page.text) == (503, True)


def test_no_password_works_or_is_set_once_they_are_off(provider, settings):
    root = User.objects.create_superuser("root", password=PASSWORD)
    inside, client = signed_in_as(root), Client()
    settings.PASSWORDS = False
    for route in ("sign-in", "admin:login"):
        page = client.post(url(route), {"username": "root", "password": PASSWORD}, follow=True)
        assert 'type="password"' not in page.text
        assert not is_signed_in(client)
    other = dict.fromkeys(NEW, "another unusual phrase") | {"old_password": PASSWORD}
    for route in ("password", "admin:password_change"):
        inside.post(url(route), other)
        assert 'type="password"' not in inside.get(url(route), follow=True).text
    with pytest.raises(CommandError, match="turned off"):
        call_command("changepassword", "root")
    assert User.objects.get().check_password(PASSWORD)

    link = client_for(root).post("/api/v1/users/", {"username": "bob"}).json()["secret"]
    assert 'type="password"' not in client.get(link, follow=True).text
    assert not gets_in(link)
    assert who(by_link(provider, link)).username == "bob"


def test_turning_passwords_off_ends_the_sessions_they_opened(provider, settings, ann, monkeypatch):
    typed, linked = Client(), Client()
    linked.post(operator_links.make_link(ann))
    typed.post(url("sign-in"), {"username": "ann", "password": PASSWORD})
    clients = typed, linked, arrive(provider).client
    assert all(map(is_signed_in, clients))
    later = settings_with(monkeypatch, PASSWORDS="false", OIDC_ISSUER=PUBLIC, OIDC_CLIENT_ID="x")
    settings.AUTHENTICATION_BACKENDS = later["AUTHENTICATION_BACKENDS"]
    assert list(map(is_signed_in, clients)) == [False, True, True]


def test_an_operator_gets_in_without_a_password_or_the_provider(provider, settings, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(commands.user, arguments).output.strip()

    settings.PASSWORDS = False
    monkeypatch.setattr(commands, "django_ready", nullcontext)
    assert commands.ensure_admin() is None
    assert "without a password" in run("add", "bob")
    assert not any(user.has_usable_password() for user in User.objects.all())

    link, client = urlsplit(run("sign-in", "Admin")).path, Client()
    assert "Sign in as admin" in client.get(link).text
    as_bob = re.sub(r"\d+", str(User.objects.named("bob").pk), link, count=1)
    assert "no longer works" in client.post(as_bob).text
    with monkeypatch.context() as later:
        later.setattr(operator_links, "MINUTES", -1)
        assert "no longer works" in client.post(link).text
    assert not is_signed_in(client)
    client.post(link)
    assert "no longer works" in Client().post(link).text
    connect(provider, client)
    assert who(arrive(provider)).is_superuser


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"PASSWORDS": "false"}, "nobody could sign in"),
        ({"PASSWORDS": "flase"}, "true or false"),
        ({"OIDC_ISSUER": "https://id.example.org"}, "OIDC_CLIENT_ID"),
        ({"OIDC_ISSUER": "http://localhost.example.org", "OIDC_CLIENT_ID": "x"}, "may use http"),
    ],
)
def test_bad_settings_stop_the_start(monkeypatch, given, named):
    with pytest.raises(ImproperlyConfigured, match=named):
        settings_with(monkeypatch, **given)
