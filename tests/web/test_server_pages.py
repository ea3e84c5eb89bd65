"""Adding, editing and watching LLM servers. Only stand-ins are called."""

import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured

from shortlist.classifiers.llm import network
from shortlist.platform.llm import servers
from shortlist.platform.models import Server
from shortlist.platform.projects import projects
from shortlist.platform.runs import runs
from shortlist.platform.training import training
from tests.fixtures import client_for, finish
from tests.stand_in import STAND_IN_EMBEDDER, STAND_IN_LLM, CompatibleStandIn, StandIn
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


def test_a_compatible_server_outside_needs_the_permission_for_the_cloud(
    team, settings, monkeypatch
):
    monkeypatch.setattr(network, "resolve", lambda _: ["203.0.113.7"])

    def add(address):
        return client_for(team["staff"]).post("/api/v1/servers/", {"url": address})

    assert "SHORTLIST_ALLOW_CLOUD_LLMS" in add(f"{ADDRESS}/v1").text
    assert not Server.objects.exists()
    assert add(ADDRESS).status_code == 201  # An Ollama server may be anywhere.
    settings.ALLOW_CLOUD_LLMS = True
    assert add(f"{ADDRESS}/v1").status_code == 201


def test_staff_see_the_share_on_the_gpu_and_what_identifies_an_llm(team, stand_in):
    stand_in.loaded[STAND_IN_LLM] = {"name": STAND_IN_LLM, "size": 1000, "size_vram": 620}
    api = client_for(team["staff"])
    with CompatibleStandIn() as other:
        other.models = {"qwen": "Qwen/Qwen3-8B"}
        servers.add_server(team["staff"], other.url)
        page = signed_in_as(team["staff"]).get(url("servers")).text
        states = api.get("/api/v1/system/").json()["servers"]
        pull = api.post("/api/v1/pulls/", {"server_url": other.url, "name": "x"})
    assert "62% on the GPU" in page
    assert "its name, source Qwen/Qwen3-8B" in page
    assert (page.count(">Pull<"), pull.status_code) == (1, 400)
    assert [(state["kind"], state["on_gpu"]) for state in states] == [
        ("Ollama", {STAND_IN_LLM: 0.62}),
        ("OpenAI-compatible", {}),
    ]


def test_removing_a_server_asks_first_and_says_what_needs_it(
    team, owner, project, dataset, stand_in, settings
):
    server = servers.add_server(team["staff"], stand_in.url)
    client, page = signed_in_as(team["staff"]), url("remove-server", server)
    model = finish(training.create_model(owner, project, [dataset], preset="cicle"))
    assert "also in <code>OLLAMA_HOST" in client.get(page).text
    settings.OLLAMA_HOSTS = []

    def uses():
        shown = client.get(page).context["uses"]
        return [(x.project, x.lost, x.ready_models, x.is_promoted, x.under_way) for x in shown]

    assert uses() == [(project, {STAND_IN_LLM}, {model}, False, set())]
    projects.promote(owner, model)
    model.store(report=model.report | {"encoder": f"ollama:{STAND_IN_EMBEDDER}"})
    run = runs.create_run(owner, project, model, dataset)
    needed = [(project, {STAND_IN_LLM, f"ollama:{STAND_IN_EMBEDDER}"}, {model}, True, {run})]
    assert uses() == needed
    with StandIn() as twin:
        settings.OLLAMA_HOSTS = [twin.url]
        assert uses() == []
    stand_in.stop()
    assert uses() == needed

    assert "Tickets" in refusals(client.post(page))[0]
    api, path = client_for(team["staff"]), f"/api/v1/servers/{server.pk}/"
    refused = api.delete(path)
    assert (refused.status_code, list(refused.json()["fields"])) == (409, ["in_use"])
    assert api.delete(f"{path}?in_use=true").status_code == 204
    server = servers.add_server(team["staff"], stand_in.url)
    client.post(url("remove-server", server), {"in_use": ""})
    assert not Server.objects.exists()
