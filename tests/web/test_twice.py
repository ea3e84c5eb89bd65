"""Doing a thing twice, or from two tabs."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from shortlist.platform.audits import audits
from shortlist.platform.erasing import deletion
from shortlist.platform.models import Project
from shortlist.platform.projects import projects
from shortlist.platform.runs import runs
from shortlist.platform.training import training
from tests.fixtures import finish
from tests.web.visits import refusals, signed_in_as, url


def form_on(client, address, **values):
    """The values as a browser would send them from the page at this address."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(address).text)[1]
    return {"csrfmiddlewaretoken": token, **values}


def test_a_form_that_arrives_several_times_at_once_does_its_work_once(owner):
    form = form_on(signed_in_as(owner), url("new-project"), name="Twins")

    def send(client):
        try:
            return client.post(url("new-project"), form)["Location"]
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as threads:
        sent_to = set(threads.map(send, [signed_in_as(owner) for _ in range(4)]))
    assert sent_to == {url("project", Project.objects.get())}


def test_a_new_page_is_a_new_form_and_a_refused_one_may_be_sent_again(owner, project):
    client = signed_in_as(owner)
    for _ in range(2):
        client.post(url("new-project"), form_on(client, url("new-project"), name="Twins"))
    assert Project.objects.filter(name="Twins").count() == 2
    form = form_on(client, url("members", project), username="late", role="viewer")
    assert refusals(client.post(url("members", project), form))
    type(owner).objects.create_user("late")
    client.post(url("members", project), form)
    assert project.members.count() == 2


def test_reloading_makes_no_second_token(owner):
    client = signed_in_as(owner)
    form = form_on(client, url("tokens"), name="CI")
    assert "Copy your token now" in client.post(url("tokens"), form).text
    assert "already been sent" in refusals(client.post(url("tokens"), form))[0]
    assert owner.tokens.count() == 1


def test_two_tabs_draw_one_audit(owner, run):
    run.predictions.update(model_reason="")
    for _ in range(2):
        signed_in_as(owner).post(url("draw-audit", run))
    assert run.audit.checks.count() == audits.FIRST_CHECKS


@pytest.fixture
def promoted(owner, model):
    models = [model, *(finish(training.derive_model(owner, model)) for _ in range(3))]
    for place in (0, 1, 3):
        projects.promote(owner, models[place])
    return models


def test_a_rollback_goes_to_the_model_that_it_names_or_nowhere(owner, project, promoted, api):
    for refused in ([], ["The project already serves Model 2, so nothing was changed."]):
        sent = signed_in_as(owner).post(url("roll-back", project), {"to": promoted[1].pk})
        assert refusals(sent) == refused
    address = f"/api/v1/projects/{project.pk}/rollback/"
    assert api.post(address, {"to": promoted[2].pk}).status_code == 409
    assert project.promoted_model == promoted[1]
    assert api.post(address).json()["promoted_model"] == promoted[0].pk


def test_a_number_is_not_given_twice(owner, project, model, unseen, run):
    deletion.delete_run(owner, run)
    assert runs.create_run(owner, project, model, unseen).number == 2
    deletion.delete_model(owner, finish(training.derive_model(owner, model)))
    assert training.derive_model(owner, model).number == 3


@pytest.mark.parametrize("route", ["train", "new-experiment"])
def test_the_chosen_llm_is_kept_while_its_server_is_down(
    owner, project, dataset, stand_in, settings, route
):
    llm, settings.DEFAULT_LLM = settings.DEFAULT_LLM, ""
    stand_in.stop()
    client = signed_in_as(owner)
    page = client.get(url(route, project)).text
    assert "An LLM server is down" in page
    assert "is set up" not in page
    model = {
        "datasets": dataset.pk,
        "target_accuracy": 95,
        "preset": "cicle",
        "seed": 1,
        "llm": llm,
    }
    experiment = {"train": dataset.pk, "methods": "icl", "seeds": "1", "llms": llm, "start": ""}
    experiment |= {"test_subset": "stratified", "calibrations": "standard", "learning_rows": 9}
    client.post(url(route, project), model if route == "train" else experiment)
    work = finish(project.models.first() or project.experiments.get(), "waiting")
    assert llm in (work.llm_name if route == "train" else work.grid["llms"])
