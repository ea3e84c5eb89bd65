"""Adding and editing Ollama servers. None of them is called."""

import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured

from shortlist.platform.llm import servers
from shortlist.platform.models import Server
from tests.fixtures import client_for
from tests.web.visits import refusals, signed_in_as, url

ADDRESS, ELSEWHERE = "http://gpu1.invalid:11434", "http://gpu2.invalid:11434"


@pytest.fixture
def server(team):
    return servers.add_server(team["staff"], ADDRESS, 4, "s3cret")


def stored():
    return Server.objects.values_list("url", "slots", "token").get()


def test_adding_a_server_again_erases_nothing(team, server):
    again = signed_in_as(team["staff"]).post(url("staff"), {"url": "gpu1.invalid", "slots": 1})
    assert "Edit" in refusals(again)[0]
    api = client_for(team["staff"])
    assert api.post("/api/v1/servers/", {"url": ADDRESS}).status_code == 201
    assert stored() == (ADDRESS, 4, "s3cret")
    api.post("/api/v1/servers/", {"url": ADDRESS, "slots": 2})
    assert api.post("/api/v1/servers/", {"url": ELSEWHERE, "slots": 0}).status_code == 400
    assert stored() == (ADDRESS, 2, "s3cret")


def test_adding_a_server_from_the_settings_keeps_its_token(team, settings):
    settings.OLLAMA_HOSTS, settings.OLLAMA_TOKEN = ["gpu1.invalid"], "s3cret"
    for address in (ADDRESS, ELSEWHERE):
        servers.add_server(team["staff"], address, 4)
    sent = [(h.slots, h.client._client.headers.get("Authorization")) for h in servers.hosts()]
    assert sent == [(4, "Bearer s3cret"), (4, None)]


def test_the_page_keeps_replaces_and_removes_a_token(team, server):
    client, page = signed_in_as(team["staff"]), url("edit-server", server)

    def edit(**given):
        return refusals(client.post(page, {"slots": 2, "token": ""} | given))

    assert "s3cret" not in client.get(page).text
    assert (edit(), stored()) == ([], (ADDRESS, 2, "s3cret"))
    assert "not both" in edit(token="new", remove_token="on")[0]
    assert (edit(url=ELSEWHERE, token="new"), stored()) == ([], (ADDRESS, 2, "new"))
    assert (edit(remove_token="on"), stored()) == ([], (ADDRESS, 2, ""))


def test_patch_changes_only_what_it_is_given(team, server):
    def patch(**given):
        path = f"/api/v1/servers/{server.pk}/"
        return client_for(team["staff"]).patch(path, given, format="json")

    assert patch(slots=2).json() == {"id": server.pk, "url": ADDRESS, "slots": 2, "has_token": True}
    patch(url=ELSEWHERE)
    assert stored() == (ADDRESS, 2, "s3cret")
    assert patch(token="").json()["has_token"] is False


@pytest.mark.parametrize("address", ["me:s3cret@gpu1.invalid", "https://me:1/s3cret@gpu1.invalid"])
def test_a_password_in_an_address_is_refused_by_name(team, settings, address):
    added = signed_in_as(team["staff"]).post(url("staff"), {"url": address, "slots": 1})
    assert "user:password@" in refusals(added)[0]
    assert not Server.objects.exists()
    settings.OLLAMA_HOSTS = [address]
    with pytest.raises(ImproperlyConfigured, match=r"OLLAMA_HOST .* user:password@") as refusal:
        apps.get_app_config("platform").ready()
    assert "s3cret" not in str(refusal.value)
